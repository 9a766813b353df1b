"""Tools whose arguments are hard to show or to edit."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agui_hitl import Approval, Tool, tool

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
ACCOUNT = "^[0-9]{4}$"


class Line(BaseModel):
    account: Annotated[str, Field(pattern=ACCOUNT)]
    qty: Annotated[int, Field(ge=1)]


class Address(BaseModel):
    street: str
    city: str


class Buyer(BaseModel):
    name: str
    address: Address


LINE_SCHEMA = {
    "type": "object",
    "properties": {
        "account": {"type": "string", "pattern": ACCOUNT},
        "qty": {"type": "integer", "minimum": 1},
    },
    "required": ["account", "qty"],
}


async def start(office):
    """Starts the office, with the tools of this module beside its own."""
    await office.start()

    async def convert(rate: Decimal | None = None, fees: list[Decimal] = (), share: float = 1):
        office.ran.append((rate, list(fees), share))
        return "Converted"

    async def label(code: str, size: Literal["S", "S "] = "S") -> str:
        office.ran.append((code, size))
        return "Labelled"

    async def order(lines: list[Line], buyer: Buyer | None = None) -> str:
        """Order goods from a supplier, who ships them at once."""
        office.ran.append([line.model_dump() for line in lines])
        return "Ordered"

    async def order_by_schema(lines):
        office.ran.append(lines)
        return "Ordered"

    async def publish(text: str) -> str:
        office.ran.append(text)
        return "Published"

    def published(proposal):
        return {"before": office.published, "after": proposal.args["text"]}

    office.published = ""
    item = {"anyOf": [LINE_SCHEMA, {"type": "null"}]}
    schema = {
        "properties": {"lines": {"type": "array", "items": item}},
        "required": ["lines"],
    }
    for each in (
        tool(approval=True)(convert),
        tool(approval=True)(label),
        tool(approval=True)(order),
        Tool.from_schema("order_by_schema", schema, order_by_schema, approval=True),
        tool(approval=Approval(description="Publish the terms", preview=published))(publish),
    ):
        office.agent.tools[each.name] = each
