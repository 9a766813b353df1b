"""Looking through partials, decorators, methods and callable objects to the function inside."""

import functools
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

_MOST_LAYERS = 100
_NO_OBJECTS = (str, int, float, bool, "str", "int", "float", "bool")
"""A `self` with such an annotation is an argument, even in a class."""


def layers(function: Any) -> Iterator[Any]:
    """The callable, and then each one that it passes its calls on to."""
    for _ in range(_MOST_LAYERS):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif is_object(function):
            function = function.__call__
        else:
            return


def is_object(function: Any) -> bool:
    """Whether this is an instance of a class with a `__call__`."""
    return callable(function) and not (
        isinstance(function, type | functools.partial) or inspect.isroutine(function)
    )


def signature_of(function: Any) -> inspect.Signature:
    """The parameters that are still open. Python's own signature keeps a partial's keywords."""
    for layer in layers(function):
        if isinstance(layer, functools.partial):
            inner = signature_of(layer.func)
            bound = inner.bind_partial(*layer.args).arguments.keys() | layer.keywords.keys()
            given = inner.parameters.values()
            return inner.replace(parameters=[p for p in given if p.name not in bound or is_rest(p)])
        if inspect.ismethod(layer) or hasattr(layer, "__signature__"):
            break
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        signature = inspect.signature(function)
    bound = bound_keywords(function)
    return signature.replace(
        parameters=[p for p in signature.parameters.values() if p.name not in bound]
    )


def is_rest(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def bound_keywords(function: Any) -> set[str]:
    partials = (each for each in layers(function) if isinstance(each, functools.partial))
    return {name for each in partials for name in each.keywords}


def parameter_names(function: Any) -> set[str]:
    """The names of all parameters, also of those that have been bound."""
    return {*signature_of(function).parameters, *signature_of([*layers(function)][-1]).parameters}


def lacks_its_object(function: Any) -> bool:
    """Whether this is a method as its class holds it, which has yet to be given `self`."""
    scope = getattr(function, "__qualname__", "").rpartition(".")[0]
    if not scope or scope.endswith("<locals>") or inspect.ismethod(function):
        return False
    first = next(iter(signature_of(function).parameters.values()), None)
    if first is None or _is_static([*layers(function)][-1]):
        return False
    if first.annotation is first.empty:
        return first.name in ("self", "cls")
    return first.name == "self" and first.annotation not in _NO_OBJECTS


def _is_static(function: Any) -> bool:
    """Only the source tells: a decorator may run before `staticmethod`, and before its class is."""
    if not inspect.isfunction(function):
        return False
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)[code.co_firstlineno - 1 :]
    above = takewhile(
        lambda line: not line.startswith(("def ", "async def ")), map(str.strip, lines)
    )
    return any(line.startswith("@staticmethod") for line in above)


def name_of(function: Any) -> str:
    for layer in layers(function):
        if isinstance(name := getattr(layer, "__name__", None), str):
            return name
        if is_object(layer):
            break
    return type(layer).__name__


def docstring_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        own = vars(function).get("__doc__")
        return inspect.cleandoc(own) if own else docstring_of(function.func)
    if is_object(function) and not hasattr(function, "__wrapped__"):
        call = function.__call__
        texts = (function.__doc__, call.__doc__ if inspect.ismethod(call) else None)
        return "\n\n".join(inspect.cleandoc(text) for text in texts if text)
    if function.__doc__ == functools.partial.__doc__:  # Copied by a decorator around a partial.
        return docstring_of(function.__wrapped__)
    return inspect.getdoc(function) or ""


def yields(function: Any) -> bool:
    if isinstance(function, functools.partial):
        return yields(function.func)
    called = function.__call__ if is_object(function) else function
    return inspect.isgeneratorfunction(called) or inspect.isasyncgenfunction(called)


def held_by(function: Any) -> Iterator[Any]:
    """The values that a partial has bound or that a callable object keeps, a few levels deep."""
    level = [each for each in layers(function) if not inspect.isroutine(each)]
    seen: dict[int, Any] = {}
    for _ in range(4):
        found = {id(part): part for each in level for part in _parts(each) if id(part) not in seen}
        seen |= found
        level = list(found.values())
        yield from level


def _parts(value: Any) -> list[Any]:
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, dict):
        return list(dict.values(value))
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if inspect.isroutine(value):
        return list(layers(value))
    if not is_object(value):
        return []
    shared = {k: v for base in reversed(type(value).__mro__) for k, v in vars(base).items()}
    slots = [getattr(value, k, None) for k, v in shared.items() if inspect.ismemberdescriptor(v)]
    return [*getattr(value, "__dict__", {}).values(), *slots, *filter(callable, shared.values())]


def by_keyword(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let positional-only parameters be passed by name, as every argument of a call is."""
    parameters = signature_of(function).parameters.values()
    positional = [each for each in parameters if each.kind is each.POSITIONAL_ONLY]
    if not positional:
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        moved = [kwargs.pop(each.name, each.default) for each in positional[len(args) :]]
        while moved and moved[-1] is inspect.Parameter.empty:
            moved.pop()  # So that Python names the missing argument.
        return function(*args, *moved, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    is_async = inspect.iscoroutinefunction(function.__call__ if is_object(function) else function)  # type: ignore[operator]
    wrapper = functools.wraps(function, updated=())(call_async if is_async else call)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
