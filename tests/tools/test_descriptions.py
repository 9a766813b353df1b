"""What an author wrote about a tool reaches the model."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc, TypedDict

from agui_hitl import tool

Cents = Annotated[int, "In cents."]
FIELD = Field(1, description="D.")


@pytest.mark.parametrize(
    ("docstring", "prose"),
    [
        ("Purge.\n\nArgs:\n    days: How old,\n        at least.\n\nNever live.", None),
        (
            "Purge.\n\nArgs:\n    days (int, optional):\n        How old,\n"
            "        at least.\n\nNever live.",
            None,
        ),
        (
            "Purge.\n\nParameters\n----------\ndays : int\n    How old,\n"
            "    at least.\n\nNever live.",
            None,
        ),
        (
            "Purge.\n\n:param int days: How old,\n    at least.\n:type days: int\n\nNever live.",
            None,
        ),
        ("\n    Args:\n        days: How old,\n            at least.\n    ", ""),
        ("Args:\n        days: How old,\n            at least.\n    ", ""),
        (
            "Args:\n  days: How old,\n    at least.\n\nReturns:\n  days: Left.\n",
            "Returns:\n  days: Left.",
        ),
    ],
)
def test_a_docstring_loses_nothing(docstring, prose):
    def purge(days: int): ...

    purge.__doc__ = docstring
    spec = tool(purge).spec
    assert spec.description == ("Purge.\n\nNever live." if prose is None else prose)
    assert spec.parameters["properties"]["days"]["description"] == "How old,\nat least."


def test_annotations_describe_parameters_beside_the_docstring():
    def pay(a: Cents, b: Cents | None, c: Annotated[int, Doc("C.")], d=FIELD):
        """Pay.

        Args:
            d: Also this.
        """

    texts = [each["description"] for each in tool(pay).spec.parameters["properties"].values()]
    assert texts == ["In cents.", "In cents.", "C.", "Also this.\nD."]


@pytest.mark.parametrize("base", [BaseModel, TypedDict, None])
def test_annotations_describe_fields(base):
    class Line(*filter(None, [base])):
        amount: Cents

    kind = Line if base else dataclass(Line)

    def pay(line: kind): ...

    amount = tool(pay).spec.parameters["$defs"]["Line"]["properties"]["amount"]
    assert amount["description"] == "In cents."
