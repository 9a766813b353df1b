"""Makes the saved data of a stored format: `python -m tests.storage.generator FORMAT`.

Format 1 is written by the released code, and format 2 by this checkout. Once a format is released,
run this only on that release's code, and only to cover more. Never edit the output to make a test
pass: deployed stores hold the same.
"""

import argparse
import asyncio
import sys
from importlib import import_module

from tests.support.released import released_folder

parser = argparse.ArgumentParser("python -m tests.storage.generator", description=__doc__)
parser.add_argument("format", type=int, choices=(1, 2))
format = parser.parse_args().format
if format == 1:
    sys.path.insert(0, str(released_folder()))
    assert import_module("agui_hitl").__file__.startswith(sys.path[0])
asyncio.run(import_module(f"tests.storage.generator.format_{format}.save").main())
