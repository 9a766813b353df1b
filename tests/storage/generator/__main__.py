"""Makes the saved data of format 1 with the released code: `python -m tests.storage.generator`.

Run it only to cover more. Never edit its output to make a test pass: deployed stores hold the same.
"""

import asyncio
import sys
from importlib import import_module

from tests.support.released import released_folder

sys.path.insert(0, str(released_folder()))
assert import_module("agui_hitl").__file__.startswith(sys.path[0])
asyncio.run(import_module("tests.storage.generator.save").main())
