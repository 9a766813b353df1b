"""A function's parameters as a JSON Schema, and the validation of arguments against them."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_type_hints

import msgspec
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.values import explain
from agui_hitl.tools.context import ToolContext

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Arguments:
    json: str
    """With defaults filled in and values coerced: what the card shows."""
    values: dict[str, Any]
    """The same, as the function gets it."""


class Parameters:
    def __init__(self, function: Callable[..., Any], descriptions: dict[str, str]) -> None:
        self.context_name: str | None = None
        # Fields get neutral names, so that a parameter may be called `json`, `_id` or `model_x`.
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        hints = get_type_hints(function, include_extras=True)
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"A tool's parameters must be passable by name: {parameter}.")
            hint = hints.get(name, Any)
            if ToolContext in (hint, *get_args(hint)):
                self.context_name = name
                continue
            field = f"p{len(fields)}"
            self._names[field] = name
            fields[field] = _field(name, hint, parameter.default, descriptions.get(name))
        self._model: type[BaseModel] = create_model("Arguments", __config__=_CONFIG, **fields)
        self.schema = self._model.model_json_schema(schema_generator=_WithoutFieldTitles)
        del self.schema["title"]
        shape = msgspec.json.encode(_without_prose(self.schema), order="sorted")
        self.signature = hashlib.sha256(shape).hexdigest()[:16]

    def validate(self, text: str) -> Arguments:
        """Check a JSON object, or raise InvalidInput with each field that is wrong."""
        try:
            model = self._model.model_validate_json(text)
            canonical = model.model_dump_json(by_alias=True, round_trip=True)
            # What runs is read back from `canonical`, perhaps days later on another worker.
            stable = self._model.model_validate_json(canonical) == model
        except ValidationError as error:
            raise InvalidInput(explain(error), code="invalid_arguments") from None
        except Exception as error:
            problem = f"a validator raised {type(error).__name__}: {error}"
            raise InvalidInput(problem, code="invalid_arguments") from None
        if not stable:
            raise InvalidInput(
                "the tool's types change these values each time they are validated, so a card "
                "could not show what would run",
                code="invalid_arguments",
            )
        jsontext.loads(canonical, "The arguments")
        return Arguments(canonical, {name: getattr(model, f) for f, name in self._names.items()})


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field(name: str, hint: Any, default: Any, description: str | None) -> Any:
    named = Field(alias=name, description=description) if description else Field(alias=name)
    if isinstance(default, FieldInfo):
        return Annotated[hint, default, named]
    return Annotated[hint, named], ... if default is inspect.Parameter.empty else default


def _without_prose(schema: Any) -> Any:
    """Rewording a docstring must not void the approvals that are waiting."""
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_prose(value)
        for key, value in schema.items()
        if not (key in ("description", "title") and isinstance(value, str))
    }
