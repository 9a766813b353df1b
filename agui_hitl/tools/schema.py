"""Parameters that are given as a JSON Schema, and validated by the jsonschema library."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.tools import digits, stringified
from agui_hitl.tools.callables import bound_keywords, is_rest, signature_of
from agui_hitl.tools.hints import hint_of
from agui_hitl.tools.injection import refuse_injection
from agui_hitl.tools.parameters import Arguments, Parameters, invalid_arguments, is_context

_ADMITS_OTHER_KEYS = {
    *("additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas"),
    *("$ref", "allOf", "anyOf", "oneOf", "if"),
}


class SchemaParameters(Parameters):
    """The parameters of a tool that was made with `Tool.from_schema`."""

    def __init__(self, json_schema: Mapping[str, Any], function: Callable[..., Any]) -> None:
        schema = _checked(json_schema)
        kind = _exact(validators.validator_for(schema, Draft202012Validator))
        # An empty registry, or else a `$ref` to a URL would be fetched.
        self._validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
        self._strict = _without_whole_floats(kind)(schema, registry=Registry())
        self._properties: Json = schema.get("properties", {})
        # JSON Schema allows unknown keys by default, which would let a misspelt edit pass.
        self._is_closed = "properties" in schema and _ADMITS_OTHER_KEYS.isdisjoint(schema)
        self._defaults = {
            name: jsontext.copy(described["default"])
            for name, described in self._properties.items()
            if isinstance(described, dict) and "default" in described
            if self._validator.evolve(schema=described).is_valid(described["default"])
        }
        self._settle_numbers(self._defaults)
        super().__init__(schema, _context_name(function))
        self._signature = _signature(function)
        self._reserved = self._servers_own(function)
        """The function's parameters that the model must not set, even if the schema is open."""
        if clash := sorted(self._reserved & self._properties.keys()):
            raise ValueError(
                f"{clash[0]} names both an argument and a value that the server gives. Rename the "
                "function's parameter, or make it positional-only."
            )
        self._check_function()

    def validate(self, text: str) -> Arguments:
        given = jsontext.loads(text, "The arguments", exact=True)
        if not isinstance(given, dict):
            raise invalid_arguments("value: Input should be an object")
        if next(self._problems(given), None):
            stringified.unpack(given, self._misplaced)
        self._settle_numbers(given)
        values = jsontext.loads(jsontext.dumps(given), "The arguments")
        if problems := list(islice(self._problems(values), 10)):
            raise invalid_arguments("; ".join(problems))
        filled = values | {
            k: jsontext.copy(v) for k, v in self._defaults.items() if k not in values
        }
        # Defaults can break a rule over several arguments, such as oneOf.
        if len(filled) > len(values) and self._validator.is_valid(filled):
            values = filled
        if mismatch := self._mismatch(values):
            raise invalid_arguments(mismatch)
        return Arguments(jsontext.dumps(values), values)

    def _problems(self, values: Json) -> Iterator[str]:
        for key in values:
            if key in self._reserved or (self._is_closed and key not in self._properties):
                yield f"{key[:64]}: Extra inputs are not permitted"
        try:
            yield from map(_explain, _causes(self._validator.iter_errors(values)))
        except (RecursionError, Unresolvable):
            yield "value: the schema's references cannot be followed for these arguments"

    def _settle_numbers(self, given: Json) -> None:
        """Make an int, in place, of 5.0 where an integer belongs, and let no number be rounded."""
        numbers = list(digits.numbers_in(given))
        mistyped = _mistyped(self._strict, given, "integer") if numbers else ()
        integers = {tuple(path) for path, _ in mistyped}
        for path, number in numbers:
            is_integer = path in integers and digits.whole(number) is not None
            if is_integer or not digits.fits_a_float(number):
                digits.keep_whole(given, path, number)

    def _misplaced(self, values: Json) -> stringified.Misplaced:
        return _mistyped(self._validator, values, "array", "object")

    def _servers_own(self, function: Callable[..., Any]) -> set[str]:
        own = bound_keywords(function) | _bound_by_position(function)
        own |= set(filter(None, [self.context_name]))
        declared = _argument_names(self.schema, self.schema)
        for name, parameter in self._signature.parameters.items() if self._signature else ():
            if name not in own and not is_rest(parameter):
                # What the model is to set must be known not to be meant for injection.
                hint = (hint_of if name in declared else _hint_if_any)(function, parameter)
                refuse_injection(name, hint, parameter.default)
                own |= {name} - declared
        return own

    def _check_function(self) -> None:
        required = [*self.schema.get("required", ()), *self._defaults]
        mismatch = self._mismatch(self._properties, partial=True)
        if mismatch := mismatch or self._mismatch(required, partial=not self._is_closed):
            raise TypeError(f"{mismatch}. It gets the schema's properties by keyword.")

    def _mismatch(self, names: Iterable[str], partial: bool = False) -> str | None:
        """Say why the function cannot be called with these arguments, if it cannot."""
        if self._signature is None:
            return None
        bind = self._signature.bind_partial if partial else self._signature.bind
        try:
            bind(**dict.fromkeys([*names, *filter(None, [self.context_name])]))
        except TypeError as error:
            return f"The tool's function does not fit its arguments: {str(error)[:200]}"
        return None


def _checked(json_schema: Mapping[str, Any]) -> Json:
    """Copy a schema, or raise ValueError if it cannot describe a tool's arguments."""
    if not isinstance(json_schema, Mapping):
        raise TypeError(f"json_schema takes a dict, not {type(json_schema).__name__}.")
    try:
        schema: Json = {"type": "object"} | jsontext.plain(dict(json_schema), "json_schema")
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except InvalidInput as error:
        raise ValueError(str(error)) from None
    except SchemaError as error:
        raise ValueError(f"json_schema is not a valid JSON Schema: {_explain(error)}") from None
    if schema["type"] != "object":
        raise ValueError("json_schema must describe an object, whose keys are the arguments.")
    root = Resource.from_contents(schema, DRAFT202012)
    _check_references(root, Registry().resolver_with_root(root))
    return schema


def _argument_names(schema: Any, root: Json, followed: frozenset[str] = frozenset()) -> set[str]:
    """The keys that a schema declares for the arguments themselves, and not for a nested object."""
    if not isinstance(schema, dict):
        return set()
    parts = [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    parts += [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    if (reference := schema.get("$ref")) and reference not in followed:
        resolver = Registry().resolver_with_root(Resource.from_contents(root, DRAFT202012))
        with suppress(Unresolvable):
            parts.append(resolver.lookup(reference).contents)
        followed |= {reference}
    inner = (_argument_names(part, root, followed) for part in parts)
    return set(schema.get("properties", ())).union(*inner)


def _bound_by_position(function: Callable[..., Any]) -> set[str]:
    """The names of the parameters that a partial has filled, which a keyword would collide with."""
    if not isinstance(function, functools.partial) or not (inner := _signature(function.func)):
        return set()
    filled = islice(inner.parameters.values(), len(function.args))
    return {each.name for each in filled if each.kind is each.POSITIONAL_OR_KEYWORD}


@functools.cache
def _exact(kind: Any) -> Any:
    return validators.extend(kind, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


@functools.cache
def _without_whole_floats(kind: Any) -> Any:
    """JSON Schema takes 5.0 for an integer. A validator that does not shows where those are."""
    checker = kind.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    return validators.extend(kind, type_checker=checker)  # type: ignore[no-untyped-call]


def _mistyped(validator: Any, values: Json, *types: str) -> stringified.Misplaced:
    """The path and the value of everything that stands where one of these types belongs."""
    with suppress(RecursionError, Unresolvable):
        errors = list(islice(validator.iter_errors(values), 5_000))
        for error in errors:
            errors += error.context or ()  # The members of an anyOf.
            wanted = str(error.validator_value) if error.validator == "type" else ""
            if any(each in wanted for each in types):
                yield error.absolute_path, error.instance


def _multiple_of(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            message = f"json_schema refers to {reference!r}, which it does not hold. Inline that."
            raise ValueError(message) from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def _causes(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Where only one member of a union has the value's type, blame what that member refuses."""
    for error in errors:
        inner = error.context or []
        mistyped = {e.schema_path[0] for e in inner if e.validator == "type" and not e.path}
        # A member that is just `false` has no path.
        fitting = [e for e in inner if e.schema_path and e.schema_path[0] not in mistyped]
        if len({each.schema_path[0] for each in fitting}) == 1:
            yield from _causes(fitting)
        else:
            yield error


def _explain(error: ValidationError | SchemaError) -> str:
    return f"{'.'.join(map(str, error.absolute_path)) or 'value'}: {error.message[:200]}"


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return signature_of(function)
    except ValueError:
        return None  # Some built-in functions have none.


def _context_name(function: Callable[..., Any]) -> str | None:
    signature = _signature(function)
    for name, parameter in signature.parameters.items() if signature else ():
        if is_context(_hint_if_any(function, parameter)):
            return name
    return None


def _hint_if_any(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    try:
        return hint_of(function, parameter)
    except TypeError:
        return None
