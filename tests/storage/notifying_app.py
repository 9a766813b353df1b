"""For a released worker: its hook writes each event's arguments to the file `TOLD`."""

import os
from pathlib import Path

from agui_hitl.testing import ScriptedModel
from tests.storage.office import Office


def tell(event):
    with Path(os.environ["TOLD"]).open("a") as told:
        print(event.approval.args, file=told)


service = Office().service(ScriptedModel("Done."), on_approval=tell)
