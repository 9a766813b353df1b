"""Parameters that are read from a Python function's signature, and validated by Pydantic."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.values import as_text, explain
from agui_hitl.tools import digits
from agui_hitl.tools.injection import refuse_injection
from agui_hitl.tools.parameters import Arguments, Parameters, invalid_arguments, is_context

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class SignatureParameters(Parameters):
    """The parameters of an ordinary Python function."""

    def __init__(self, function: Callable[..., Any], descriptions: dict[str, str]) -> None:
        context_name = None
        # Fields get neutral names, so that a parameter may be called `json`, `_id` or `model_x`.
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        hints = get_type_hints(function, include_extras=True)
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"A tool's parameters must be passable by name: {parameter}.")
            hint = hints.get(name, Any)
            if is_context(hint):
                context_name = name
                continue
            refuse_injection(name, hint, parameter.default)
            field = f"p{len(fields)}"
            self._names[field] = name
            fields[field] = _field(name, hint, parameter.default, descriptions.get(name))
        self._model: type[BaseModel] = create_model("Arguments", __config__=_CONFIG, **fields)
        schema = self._model.model_json_schema(schema_generator=_WithoutFieldTitles)
        del schema["title"]
        super().__init__(schema, context_name)

    def validate(self, text: str) -> Arguments:
        # Pydantic reads a JSON number through a float, but a string digit for digit. So a number
        # that turns out to be meant for a Decimal is validated again, as a string.
        try:
            arguments = self._validate(text)
        except InvalidInput:
            given = jsontext.loads_object(text, exact=True)
            if (quoted := digits.quote_all_rounded(given)) == given:
                raise
            return self._validate(jsontext.dumps(quoted))
        if arguments.json == text:
            return arguments
        given = jsontext.loads_object(text, exact=True)
        quoted = digits.quote_decimals(given, arguments)
        return arguments if quoted == given else self._validate(jsontext.dumps(quoted))

    def _validate(self, text: str) -> Arguments:
        try:
            model = self._model.model_validate_json(text)
            canonical = model.model_dump_json(by_alias=True, round_trip=True)
            # What runs is read back from `canonical`, perhaps days later on another worker.
            stable = self._model.model_validate_json(canonical) == model
        except ValidationError as error:
            raise invalid_arguments(explain(error)) from None
        except BaseException as error:
            problem = f"a validator raised {type(error).__name__}: {as_text(error)}"
            raise invalid_arguments(problem) from None
        if not stable:
            raise invalid_arguments(
                "the tool's types change these values each time they are validated, so a card "
                "could not show what would run"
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
