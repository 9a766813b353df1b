"""The process behind `agui-hitl` and `python -m agui_hitl`."""

import gc

from agui_hitl.cli import main


def run() -> None:
    # What has been imported stays to the end, so no collection need walk it, not even at exit.
    gc.freeze()
    main(prog_name="agui-hitl")


if __name__ == "__main__":
    run()
