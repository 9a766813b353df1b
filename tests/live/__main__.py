"""Check pause, approve and replay against the provider that the environment names."""

import argparse
import asyncio
import os
import sys

SETTINGS = {
    "OPENAI_BASE_URL": "the provider's address, such as https://api.openai.com/v1",
    "OPENAI_API_KEY": "your key, or any text if the provider needs none",
    "OPENAI_MODEL": "the name of a model that can call tools",
}
APIS = {"chat": "Chat Completions", "responses": "Responses"}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.live", description=__doc__)
    parser.add_argument("--api", choices=APIS, help="check only this API")
    only = parser.parse_args().api
    # Even the address has no default, so that a key left in the shell never costs money.
    if missing := [name for name in SETTINGS if not os.environ.get(name, "").strip()]:
        print("Nothing was checked. Name a provider by setting:", file=sys.stderr)
        for name in missing:
            print(f"  {name:<16} {SETTINGS[name]}", file=sys.stderr)
        return 2
    model = os.environ["OPENAI_MODEL"]
    apis = [only] if only else list(APIS)
    failed = [APIS[api] for api in apis if not asyncio.run(report(model, api))]
    print(f"Failed on {' and '.join(failed)}." if failed else "Every step passed.")
    return 1 if failed else 0


async def report(model, api):
    """Print each step's verdict as it comes, and tell whether all of them passed."""
    from tests.live.steps import verdicts  # Slow to import, and not needed for the advice above.

    print(f"{APIS[api]}, {model}", flush=True)
    passed = True
    async for step, verdict, detail in verdicts(model, api):
        print(f"  {verdict:<7} {step:<14} {detail}", flush=True)
        passed &= verdict == "PASS"
    return passed


if __name__ == "__main__":
    sys.exit(main())
