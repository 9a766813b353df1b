"""Parameters that are read from a Python function's signature, and validated by Pydantic."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, get_args, get_type_hints, is_typeddict

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import ExactNumber
from agui_hitl.core.values import as_text, explain
from agui_hitl.tools.context import RunContext
from agui_hitl.tools.parameters import Arguments, Parameters, invalid_arguments, is_context

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)

# By package and name, so that none of these has to be installed.
_INJECTION_MARKERS = {
    ("fastapi", "Depends"),
    ("fastapi", "Header"),
    ("fastapi", "Cookie"),
    ("fast_depends", "Depends"),
    ("fast_depends", "Dependant"),
    ("langchain_core", "InjectedToolArg"),
    ("dependency_injector", "Provide"),
}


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
            _refuse_injection(name, hint, parameter.default)
            field = f"p{len(fields)}"
            self._names[field] = name
            fields[field] = _field(name, hint, parameter.default, descriptions.get(name))
        self._model: type[BaseModel] = create_model("Arguments", __config__=_CONFIG, **fields)
        schema = self._model.model_json_schema(schema_generator=_WithoutFieldTitles)
        del schema["title"]
        super().__init__(schema, context_name)

    def validate(self, text: str) -> Arguments:
        arguments = self._validate(text)
        if arguments.json == text:
            return arguments
        # Pydantic reads a JSON number through a float, but a string digit for digit.
        given = jsontext.loads(text, "The arguments", exact=True)
        quoted = _quote_rounded(given, jsontext.loads(arguments.json, "The arguments"))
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


def _quote_rounded(given: Any, read: Any) -> Any:
    """Turn into strings the numbers that were read as a Decimal or an int and lost digits."""
    if isinstance(given, dict) and isinstance(read, dict):
        return {key: _quote_rounded(value, read.get(key)) for key, value in given.items()}
    if isinstance(given, list) and isinstance(read, list) and read:
        # A set may have dropped items.
        return [_quote_rounded(item, read[min(i, len(read) - 1)]) for i, item in enumerate(given)]
    if not isinstance(given, ExactNumber):
        return given
    if type(read) is int:
        return given if Decimal(given.text) == read else format(Decimal(given.text), "f")
    return given.text if isinstance(read, str) and _is_decimal(read) else given


def _is_decimal(text: str) -> bool:
    try:
        return Decimal(text).is_finite()
    except InvalidOperation:
        return False


def _refuse_injection(name: str, hint: Any, default: Any) -> None:
    """Here the model would choose a value that the author meant to come from the server."""
    for part in (default, *_parts_of(hint, {})):
        kind = part if isinstance(part, type) else type(part)
        names = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
        if issubclass(kind, RunContext) or not names.isdisjoint(_INJECTION_MARKERS):
            raise TypeError(
                f"The parameter {name} uses {kind.__name__}, which is not injected there: the "
                "model would choose its value. Give the tool a parameter `ctx: ToolContext` of "
                "its own, and look the value up by `ctx.caller`."
            )


def _parts_of(hint: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """An annotation and everything in it, down to the fields of its models."""
    if id(hint) in seen:
        return
    seen[id(hint)] = hint
    yield hint
    inner = list(get_args(hint))
    if type(hint).__name__ == "TypeAliasType":
        inner.append(hint.__value__)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        for field in hint.model_fields.values():
            inner += (field.annotation, field.default, *field.metadata)
    elif isinstance(hint, type) and (dataclasses.is_dataclass(hint) or is_typeddict(hint)):
        inner += _field_hints(hint)
    for part in inner:
        yield from _parts_of(part, seen)


def _field_hints(kind: type) -> list[Any]:
    try:
        return list(get_type_hints(kind, include_extras=True).values())
    except NameError:
        return []  # Pydantic resolves more names than this, and reports the ones that it cannot.
