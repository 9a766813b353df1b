"""For a released worker: it proposes one payment for each message."""

from agui_hitl.testing import ScriptedModel, call
from tests.storage.office import Office


def reply(request):
    return "Done." if getattr(request.history[-1], "calls", None) else call("pay", amount=7)


class Signed(Office):
    async def work(self, context, name, argument):
        return f"{name} {argument}, by the release"


service = Signed().service(ScriptedModel(reply))
