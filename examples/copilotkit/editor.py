"""The agent of the second page, which writes a document before the user's eyes."""

import asyncio
import re

from agui_hitl import Agent, Approval, ToolContext, policy, tool
from agui_hitl.models import Model, ModelCall, ModelRequest
from agui_hitl.testing import call
from agui_hitl.types import Call, Turn

INSTRUCTIONS = """You write and revise one plain-text document for a coffee shop. Be brief.
To change it, call write_document with the whole new text, and keep what was not asked about.
Never repeat the text in the chat or ask for confirmation: the user sees it, and confirms it."""
LONG_SENTENCE_WORDS = 25
SECONDS_PER_PARAGRAPH = 0.5


def before_and_after(proposal: policy.Proposal) -> dict[str, str]:
    return {"before": proposal.state.get("confirmed", ""), "after": proposal.args["text"]}


@tool(
    predict={"document": "text"},
    approval=Approval(description="Keep this version of the document", preview=before_and_after),
)
def write_document(text: str, ctx: ToolContext) -> str:
    """Replace the document with a new text."""
    # `document` holds a draft from its first word on, so the page compares it with `confirmed`.
    ctx.state["confirmed"] = text
    return f"Saved {len(text.split())} words."


async def proofread(ctx: ToolContext) -> str:
    """Look for sentences in the document that are too long."""
    paragraphs = [each for each in ctx.state.get("confirmed", "").split("\n\n") if each.strip()]
    long = []
    for number, paragraph in enumerate(paragraphs, 1):
        await ctx.progress(f"Reading paragraph {number} of {len(paragraphs)}")
        long += await long_sentences(paragraph)
    return "\n".join(f"Too long: {each}" for each in long) or "No sentence is too long."


async def long_sentences(paragraph: str) -> list[str]:
    await asyncio.sleep(SECONDS_PER_PARAGRAPH)  # A real checker would take its time.
    sentences = re.split(r"(?<=[.!?])\s+", paragraph)
    return [each for each in sentences if len(each.split()) > LONG_SENTENCE_WORDS]


def create_agent(model: str | Model) -> Agent:
    return Agent(
        model,
        name="editor",
        description="Writes and revises a document.",
        instructions=INSTRUCTIONS,
        tools=[write_document, proofread],
        stream_arguments=True,
        show_state=["confirmed"],
    )


# What follows stands in for the model, so that the page needs no key.

LETTER = """Dear customer,

We are sorry that your grinder arrived with a cracked lid. It left us in a box that was too small, \
and that was our mistake.

A new one is on its way, and you do not have to send the old one back, although we would be glad \
of a photo of the box if you still have it and can spare a minute.

Thank you for your patience,
The coffee shop"""
SHORTER = (
    (" It left us in a box that was too small, and that was our mistake.", ""),
    (re.findall(r", although .* minute", LETTER)[0], ""),
    ("you do not have to send the old one back", "you can keep the old one"),
)
VOUCHER = "\n\nP.S. Your next bag of beans is on us."
HELP = """I am a script, not a model. Ask me to **write** an apology, make it **shorter**, \
add a **voucher**, **proofread** it, or **highlight** some words."""


def reply(request: ModelRequest) -> list[str | ModelCall]:
    last = request.history[-1]
    if isinstance(last, Turn):
        return [" ".join(map(report, last.calls))]
    said, text = last.text.lower(), confirmed_text(request)
    if words := re.match(r"highlight (.+)", last.text, re.IGNORECASE):
        return [call("highlight", words=words[1])]
    if "write" in said:
        return [call("write_document", text=LETTER)]
    if not any(word in said for word in ("shorter", "voucher", "proofread")):
        return [HELP]
    if not text:
        return ["There is no document yet. Ask me to **write** an apology."]
    if "proofread" in said:
        return [call("proofread")]
    for old, new in SHORTER if "shorter" in said else ():
        text = text.replace(old, new)
    if "voucher" in said:
        text = text.removesuffix(VOUCHER) + VOUCHER
    return [call("write_document", text=text)]


def confirmed_text(request: ModelRequest) -> str:
    calls = [made for turn in request.history if isinstance(turn, Turn) for made in turn.calls]
    kept = [made for made in calls if (made.name, made.status) == ("write_document", "done")]
    return kept[-1].args["text"] if kept else ""


def report(made: Call) -> str:
    if made.name != "write_document":
        return made.told
    return (
        "The new version is saved." if made.status == "done" else "I left the document as it was."
    )
