"""Parameters that are read from a Python function's signature, and validated by Pydantic."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import as_text, explain
from agui_hitl.tools import digits, stringified
from agui_hitl.tools.callables import is_rest, signature_of
from agui_hitl.tools.canonical import Canonical, problems_of
from agui_hitl.tools.fields import field_for, model_of, without_infinities
from agui_hitl.tools.hints import hint_of
from agui_hitl.tools.injection import refuse_injection
from agui_hitl.tools.parameters import Arguments, Parameters, invalid_arguments, is_context

_WANTS_A_CONTAINER = {
    *("list_type", "tuple_type", "set_type", "frozen_set_type", "deque_type", "sequence_str"),
    *("dict_type", "mapping_type", "model_type", "model_attributes_type", "dataclass_type"),
    *("arguments_type", "named_tuple_type"),
}


class SignatureParameters(Parameters):
    """The parameters of an ordinary Python function.

    Args:
        is_unbound: The first parameter is a method's `self` or `cls`, which Python will give.
    """

    def __init__(
        self, function: Callable[..., Any], descriptions: dict[str, str], is_unbound: bool = False
    ) -> None:
        context = None
        fields: dict[str, Any] = {}
        for name, parameter in list(signature_of(function).parameters.items())[is_unbound:]:
            if is_rest(parameter):
                raise TypeError(
                    f"A tool's parameters must be passable by name: {parameter}. Name each one, "
                    "use functools.wraps in a decorator, or use Tool.from_schema."
                )
            hint = hint_of(function, parameter)
            if not is_context(hint):
                refuse_injection(name, hint, parameter.default)
                fields[name] = field_for(name, hint, parameter.default, descriptions.get(name))
            elif context and context.default is context.empty:
                raise TypeError(f"{context.name} and {name} both take the context. Keep one.")
            else:
                context = parameter
        model, schema, by_name = model_of(fields)
        self._canonical = Canonical(model, by_name)
        super().__init__(schema, context.name if context else None)
        # Only now, because stored calls and grants hold the hash of the schema as it was.
        self.schema = without_infinities(schema)

    def validate(self, text: str) -> Arguments:
        try:
            return self._with_every_digit(text)
        except InvalidInput:
            given = jsontext.loads_object(text, exact=True)
            if given is None or not stringified.unpack(given, self._misplaced):
                raise
        return self._with_every_digit(jsontext.dumps(given))

    def _misplaced(self, given: Json) -> stringified.Misplaced:
        try:
            self._canonical.read(jsontext.dumps(given))
        except BaseException as error:
            problems = problems_of(error) if isinstance(error, ValidationError) else []
            return [(p["loc"], p["input"]) for p in problems if p["type"] in _WANTS_A_CONTAINER]
        return []

    def _with_every_digit(self, text: str) -> Arguments:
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
        rounded = digits.rounded_without_a_type(quoted, self.schema)
        for path, number in rounded:
            digits.keep_whole(quoted, path, number)
        if quoted == given and not rounded:
            return arguments
        return self._validate(jsontext.dumps(quoted))

    def _validate(self, text: str) -> Arguments:
        try:
            arguments = self._canonical.arguments(text)
        except ValidationError as error:
            raise invalid_arguments(explain(error)) from None
        except BaseException as error:
            problem = f"a validator raised {type(error).__name__}: {as_text(error)}"
            raise invalid_arguments(problem) from None
        if arguments is None:
            raise invalid_arguments(
                "the tool's types change these values each time they are validated, so a card "
                "could not show what would run"
            )
        jsontext.loads(arguments.json, "The arguments")
        return arguments
