"""`ask_user`: tools whose result is a person's answer, so that their functions never run."""

import functools
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import BaseModel

from agui_hitl.approvals.rules import Approval
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.tools.parameters import Parameters
from agui_hitl.tools.tool import P, R, Tool

_ASKING = Approval(description="{question}", decisions=("approve", "reject"))
_NEVER_RUNS = "ask_user is answered by a person. List it in an Agent's tools."


class Question(Tool[P, R]):
    """The type of `ask_user`."""

    kind = "question"
    answer_schema: Json | None = None

    @staticmethod
    def with_schema(
        schema: type[BaseModel] | Mapping[str, Any],
        *,
        name: str = "ask_user",
        description: str | None = None,
    ) -> Tool[..., str]:
        """Make a question whose answer is an object, which the model gets as JSON.

        Example:
            pick_time = ask_user.with_schema(Meeting, name="pick_time")

        Args:
            schema: A Pydantic model, or the JSON Schema of an object. Answers are validated
                against the JSON Schema alone, so a model's own validators do not run.
            name: What the model calls the tool.
            description: Tells the model when to use it. The default names the answer's fields.
        """
        is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
        given: Any = schema
        made = Question(_ask_for_a_form, name=name, approval=_ASKING)
        made.answer_schema = _fields(given.model_json_schema() if is_model else given).schema
        if description is None:
            fields = ", ".join(made.answer_schema.get("properties", ())) or "any"
            description = f"{made.spec.description} The form has these fields: {fields}."
        made.spec = replace(made.spec, description=description)
        return made


@functools.partial(Question, approval=_ASKING)
def ask_user(question: str, choices: list[str] | None = None) -> str:
    """Ask the user a question and wait for the answer.

    Args:
        question: What to ask, in one or two sentences.
        choices: The only answers allowed. Leave it out to take free text.
    """
    raise TypeError(_NEVER_RUNS)


def _ask_for_a_form(question: str) -> str:
    """Ask the user to fill in a form, and wait for the answer.

    Args:
        question: What to ask, in one or two sentences.
    """
    raise TypeError(_NEVER_RUNS)


def checked_answer(schema: Json, text: str) -> str:
    """Give an answer as compact JSON, with any defaults, or raise InvalidInput."""
    if jsontext.loads_object(text) is None:
        raise InvalidInput("answer: this question takes a JSON object that fits its schema.")
    try:
        return _fields(schema).validate(text).json
    except InvalidInput as error:
        raise InvalidInput(f"answer: {error}", code=error.code) from None


def _fields(schema: Mapping[str, Any]) -> Parameters:
    from agui_hitl.tools.schema import SchemaParameters  # jsonschema is slow to import.

    return SchemaParameters(schema, lambda **_: None)
