"""The Slack channel of these tests, and who its users are."""

from agui_hitl import Caller
from agui_hitl.notify import Slack
from tests.notify.payments import CLERK, CONTROLLER, TREASURER, request
from tests.notify.workspace import SIGNING_SECRET, TOKEN, words
from tests.support.serving import eventually

PEOPLE = {
    ("U0CLERK", "T0HOME"): CLERK,
    ("U0CONTROLLER", "T0HOME"): CONTROLLER,
    ("U0TREASURER", "T0HOME"): TREASURER,
    ("U0INTERN", "T0HOME"): Caller("intern"),
    ("U0ACME", "T0HOME"): Caller("controller", ["finance"], "acme"),
    ("U0LOCAL", "T0HOME"): Caller("local"),
    ("U0PROGRAM", "T0HOME"): Caller("local:program", ["finance"]),
    ("U0ODD", "T0HOME"): "controller",
}


def slack_at(url, **settings):
    usual = {"token": TOKEN, "signing_secret": SIGNING_SECRET, "base_url": f"{url}/api/"}
    usual |= {"channel": "C0FINANCE", "caller": lambda user, team: PEOPLE.get((user, team))}
    return Slack(**usual | settings)


async def posted(workspace, service, *arguments):
    """Make a request, and give its id and its message."""
    before = len(workspace.messages)
    approval = await request(service, *arguments)
    await eventually(lambda: len(workspace.messages) > before)
    return approval, workspace.messages[before]


async def showing(workspace, text, index=0):
    await eventually(
        lambda: workspace.messages[index:] and text in words(workspace.messages[index])
    )
    return workspace.messages[index]
