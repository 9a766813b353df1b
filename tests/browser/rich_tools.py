"""Tools for rigged_server.py that the example has no use for, and the words that call them."""

import base64
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from agui_hitl import Approval, ToolContext, ToolOutput, ask_user, tool
from agui_hitl.testing import call

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
STEPS = [{"description": name, "minutes": 5} for name in ("Sweep", "Sweep", "Lock up")]
CALLS = {
    "Make a plan": call("close_shop", steps=STEPS),
    "Book a pickup": call("book_pickup", question="When shall we come?"),
    "Write a report": call("report"),
    "Rewrite the books": call("rewrite_books", books={"1042": "7.00"}),
}


class Step(BaseModel):
    description: str
    minutes: int


class Pickup(BaseModel):
    day: date
    slot: Literal["morning", "afternoon"]
    parcels: int = Field(ge=1, description="Each up to 20 kg.")
    bring: list[Literal["tape", "boxes"]]
    note: str | None = None


def part(kind, origin, value, mime_type=None, filename=None):
    source = {"type": origin, "value": value, "mimeType": mime_type}
    return {"type": kind, "source": source, "metadata": filename and {"filename": filename}}


def rich_tools(record, wait_while):
    @tool(approval=Approval(description="Close the shop"))
    def close_shop(steps: list[Step]) -> str:
        record(*(step.description for step in steps))
        return "The shop is closed."

    @tool
    async def report(ctx: ToolContext) -> ToolOutput:
        await ctx.progress("Read <b>2</b> of 4 orders")
        await wait_while("hold_tool")
        drawing = base64.b64encode(b"<svg/>").decode()
        return ToolOutput(
            [
                "Here is the report.",
                part("image", "data", PIXEL, "image/png", "chart.png"),
                part("image", "data", drawing, "image/svg+xml", "drawing.svg"),
                part("image", "url", "https://charts.invalid/1.png"),
                part("document", "url", "javascript:void(0)"),
            ]
        )

    @tool(approval=True, predict={"refunded": "books"})
    def rewrite_books(books: dict[str, str]) -> str:
        return "The books are rewritten."

    return [close_shop, report, rewrite_books, ask_user.with_schema(Pickup, name="book_pickup")]
