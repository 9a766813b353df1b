"""Evaluating annotations, also postponed ones and those that exist only for type checkers."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, get_type_hints

from agui_hitl.tools.callables import bound_keywords, layers, signature_of
from agui_hitl.tools.context import RunContext, ToolContext
from agui_hitl.tools.injection import refuse_injection
from agui_hitl.tools.parameters import is_context


def hint_of(function: Any, parameter: inspect.Parameter) -> Any:
    """Evaluate one annotation alone, since the others need not be importable.

    Raises TypeError if that fails. To guess could hand the model what was meant to be injected.
    """
    chain = list(layers(function))
    annotation = parameter.annotation
    # A decorator may have given its function annotations that differ from its signature's.
    is_plain = inspect.isroutine(function) and not bound_keywords(function)
    own = _own_annotations(function) if is_plain else {parameter.name: annotation}
    annotation = own.get(parameter.name, annotation)
    if annotation is parameter.empty:
        return Any
    try:
        hint = _evaluated(annotation, chain)
    except Exception as error:
        raise TypeError(
            f"The annotation of the parameter {parameter.name} cannot be evaluated ({error}). "
            "Import or define its types before the tool is declared, outside `if TYPE_CHECKING`."
        ) from error
    if parameter.name in own or is_context(hint):
        return hint
    refuse_injection(parameter.name, hint, parameter.default)
    return Any  # Stored calls and grants hold the hash of a schema without this type.


def _own_annotations(function: Any) -> dict[str, Any]:
    try:
        return dict(getattr(function, "__annotations__", {}))
    except NameError:  # From Python 3.14 on, reading them evaluates them all.
        return {name: each.annotation for name, each in signature_of(function).parameters.items()}


def _evaluated(annotation: Any, chain: list[Any]) -> Any:
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    module = getattr(chain[-1], "__globals__", {})
    found: dict[str, Any] = {}
    while True:
        try:
            return get_type_hints(holder, module, found, include_extras=True)["hint"]
        except NameError as error:
            name = error.name
            if name is None or name in found:
                raise
            scope = next((each for each in _scopes(name, chain, module) if name in each), None)
            if scope is None:
                raise
            found[name] = scope[name]


def _scopes(name: str, chain: list[Any], module: dict[str, Any]) -> Iterator[Any]:
    """Where a name may be, if it is not among the module's globals."""
    function = chain[-1]
    yield {each.__name__: each for each in getattr(function, "__type_params__", ())}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        encloses = getattr(function, "__qualname__", "").startswith(f"{frame.f_code.co_qualname}.")
        if encloses and frame.f_globals is module:
            yield frame.f_locals
    for method in filter(inspect.ismethod, chain):
        owner = method.__self__ if isinstance(method.__self__, type) else type(method.__self__)
        for base in owner.__mro__:
            yield {k: v for k, v in vars(base).items() if isinstance(v, type)} | {
                base.__name__: base
            }
    if inspect.isfunction(function):
        yield inspect.getclosurevars(function).nonlocals
    yield _imported_for_type_checkers(name, module)
    # The source may be missing, as in a frozen program.
    yield {
        "ToolContext": ToolContext,
        "RunContext": RunContext,
        "agui_hitl": sys.modules["agui_hitl"],
    }


def _imported_for_type_checkers(name: str, module: dict[str, Any]) -> dict[str, Any]:
    """Carry out the import of this one name that the module has under `if TYPE_CHECKING`."""
    source = "".join(linecache.getlines(module.get("__file__") or "", module))
    scope = {key: module.get(key) for key in ("__name__", "__package__", "__spec__")}
    for block in ast.walk(ast.parse(source)):
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            for node in block.body:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    node.names = [
                        each
                        for each in node.names
                        if (each.asname or each.name).split(".")[0] == name
                    ]
                    if node.names:
                        exec(ast.unparse(node), scope)
    return scope
