"""A tool, a toolset, and the ways to declare them."""

import copy
import functools
import inspect
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, cast, overload

from agui_hitl.approvals.rules import Approval, Predicate, check_parameters, names
from agui_hitl.core.calls import Kind
from agui_hitl.core.values import CONFIRM_TOOL, NAME, Duration, ToolSpec, as_text, seconds
from agui_hitl.tools import callables
from agui_hitl.tools.context import RunContext
from agui_hitl.tools.docstrings import split_docstring
from agui_hitl.tools.parameters import Parameters
from agui_hitl.tools.signature import SignatureParameters

P = ParamSpec("P")
R = TypeVar("R")

Enabled = Callable[[RunContext], bool | Awaitable[bool]]
"""A function, sync or async, that says whether a tool may be offered to the model, and run."""

DEFAULT_TIMEOUT = 60.0


class Tool(Generic[P, R]):
    """Something that the model can call: a name, parameters, approval rules and a function.

    Make one from a Python function with `@tool`, or from a JSON Schema with `Tool.from_schema`.
    Calling the object yourself calls the function, with no approval.

    Attributes:
        name: What the model calls it.
        spec: Its name, description and JSON Schema, as the model sees them.
        approval: When its calls need approval, and from whom.
        idempotent: Whether a call is run again after a crash.
        parallel: Whether neighbouring calls that need no approval may run at the same time.
        timeout: How many seconds a call may run, or None.
        enabled: Whether the tool may be offered and run, or the function that says so.
        sensitive: The parameters whose values the audit trail and notifications leave out.
        predict: For keys of the shared state, the argument to show there while it is written.
    """

    kind: Kind = "server"
    parallel = False
    _method: Any = None
    """What Python would bind, if the tool were not in its place in a class."""
    _is_unbound = False

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        approval: bool | Predicate | Approval = False,
        idempotent: bool = False,
        parallel: bool = False,
        timeout: Duration | None = DEFAULT_TIMEOUT,
        enabled: bool | Enabled = True,
        sensitive: Collection[str] = (),
        predict: Mapping[str, str] | None = None,
    ) -> None:
        given: Any = function
        if isinstance(given, classmethod | staticmethod):
            function = cast("Callable[P, R]", given.__func__)
        _check_function(function)
        if isinstance(function, type):
            raise TypeError(f"{function.__name__} is a class. Make a tool of an instance of it.")
        # An object's attributes are its own, and must not become the tool's.
        copied = functools.WRAPPER_UPDATES if inspect.isroutine(function) else ()
        functools.update_wrapper(self, function, updated=copied)
        if not isinstance(given, staticmethod):
            self._method = given if inspect.isroutine(given) and not _is_bound(given) else None
            self._is_unbound = isinstance(given, classmethod) or callables.lacks_its_object(given)
        prose, described = split_docstring(
            callables.docstring_of(function), callables.parameter_names(function)
        )
        parameters = SignatureParameters(function, described, self._is_unbound)
        spec = ToolSpec(name or callables.name_of(function), prose, parameters.schema)
        self._declare(
            callables.by_keyword(function),
            spec,
            parameters,
            approval,
            idempotent,
            timeout,
            enabled,
            sensitive,
        )
        self._declare_predictions(predict)
        self._declare_parallel(parallel)

    @staticmethod
    def from_schema(
        name: str,
        json_schema: Mapping[str, Any],
        function: Callable[..., R],
        *,
        description: str = "",
        approval: bool | Predicate | Approval = False,
        idempotent: bool = False,
        parallel: bool = False,
        timeout: Duration | None = DEFAULT_TIMEOUT,
        enabled: bool | Enabled = True,
        sensitive: Collection[str] = (),
        predict: Mapping[str, str] | None = None,
    ) -> "Tool[..., R]":
        """Make a tool whose parameters are a JSON Schema, such as one from another server.

        Args:
            name: What the model calls it.
            json_schema: Describes an object, whose keys are the arguments. Arguments and edits
                are validated against it before anyone is asked.
            function: Runs a call, sync or async. It gets the validated arguments by keyword, and
                a `ToolContext` if it has a parameter of that type.
            description: Tells the model what the tool does.
            approval: True, a predicate on the arguments and the caller, or an `Approval`.
            idempotent: Whether to run a call again, with the same key, after a crash.
            parallel: Whether neighbouring calls that need no approval may run at the same time.
            timeout: How long a call may run, in seconds or as a `timedelta`. None has no limit.
            enabled: A function of the `RunContext` that says whether the tool exists for a run.
            sensitive: The parameters whose values the audit trail and notifications leave out.
            predict: For keys of the shared state, the argument to show there while it is written.
        """
        from agui_hitl.tools.schema import SchemaParameters  # jsonschema is slow to import.

        _check_function(function)
        parameters = SchemaParameters(json_schema, function)
        spec = ToolSpec(name, as_text(description or ""), parameters.schema)
        made: Tool[..., R] = Tool.__new__(Tool)
        made._declare(function, spec, parameters, approval, idempotent, timeout, enabled, sensitive)
        made._declare_predictions(predict)
        made._declare_parallel(parallel)
        return made

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind a decorated method to its object, or a class method to its class."""
        if self._method is None or self.kind != "server":
            return self
        if instance is None and not isinstance(self._method, classmethod):
            return self
        method = self._method.__get__(instance, owner)
        if self._is_unbound:
            # The annotations are not read again, since their scope may be gone by now.
            bound = copy.copy(self)
            vars(bound).update(__wrapped__=method, _method=None, _is_unbound=False)
            bound.function = callables.by_keyword(method)
            return bound
        return Tool(
            method,
            name=self.name,
            approval=self.approval,
            idempotent=self.idempotent,
            parallel=self.parallel,
            timeout=self.timeout,
            enabled=self.enabled,
            sensitive=self.sensitive,
            predict=self.predict,
        )

    def _declare(
        self,
        function: Callable[P, R],
        spec: ToolSpec,
        parameters: Parameters,
        approval: bool | Predicate | Approval,
        idempotent: bool,
        timeout: Duration | None,
        enabled: bool | Enabled,
        sensitive: Collection[str],
    ) -> None:
        if not NAME.fullmatch(spec.name) or spec.name == CONFIRM_TOOL:
            raise ValueError(
                f"{spec.name!r} cannot name a tool: use up to 64 letters, digits, _ and -, "
                f"and not {CONFIRM_TOOL}."
            )
        if timeout is not None and not seconds(timeout) > 0:
            raise ValueError(f"{spec.name}: timeout takes seconds, or None, not {timeout!r}.")
        if not (isinstance(enabled, bool) or callable(enabled)):
            raise TypeError(f"{spec.name}: enabled takes a function or a bool, not {enabled!r}.")
        check_parameters(f"{spec.name}: enabled", enabled, "context")
        self.enabled = enabled
        self.sensitive = names(f"{spec.name}: sensitive", sensitive)
        if unknown := set(self.sensitive).difference(spec.parameters.get("properties", ())):
            raise ValueError(f"{spec.name}: sensitive names no parameter: {min(unknown)!r}.")
        self.function: Callable[P, R] = function
        self.name: str = spec.name
        self.spec = spec
        self.parameters = parameters
        self.approval = approval if isinstance(approval, Approval) else Approval(when=approval)
        self.idempotent = idempotent
        self.timeout = None if timeout is None else seconds(timeout)
        self._check_description()

    def _declare_predictions(self, predict: Mapping[str, str] | None) -> None:
        if not isinstance(predict, Mapping | None):
            raise TypeError(f'{self.name}: predict takes {{"state_key": "argument"}}.')
        self.predict = dict(predict or {})
        names(f"{self.name}: predict", [*self.predict, *self.predict.values()])
        for argument in self.predict.values():
            if argument not in self.spec.parameters.get("properties", ()):
                raise ValueError(f"{self.name}: predict names no parameter: {argument!r}.")

    def _declare_parallel(self, parallel: bool) -> None:
        if not isinstance(parallel, bool):
            raise TypeError(f"{self.name}: parallel takes True or False, not {parallel!r}.")
        self.parallel = parallel

    def _check_description(self) -> None:
        if not isinstance(self.approval.description, str):
            return
        for _, field, _, _ in string.Formatter().parse(self.approval.description):
            argument = re.split(r"[.\[]", field)[0] if field is not None else None
            if argument is not None and argument not in self.spec.parameters.get("properties", ()):
                raise ValueError(f"{self.name}: the description names no argument: {{{field}}}.")


class Toolset(ABC):
    """Tools that are listed while the service runs, such as those of another server.

    Subclass it, and put an instance among an agent's `tools`.

    Attributes:
        name: Is stored with each call, so that no other toolset's tool can run it. It defaults to
            the name of the class. Set it if an agent has two toolsets of one class.
    """

    name: str = ""

    @abstractmethod
    async def list_tools(self, context: RunContext) -> Iterable[Tool[..., Any]]:
        """Return the tools that exist now. This is called often, so cache what is slow.

        A tool that is left out is gone, and its waiting calls cannot be approved. Raising any
        exception means that the tools are unreachable for now: the model is offered the agent's
        other tools, and an approved call waits until they are back.
        """

    async def aclose(self) -> None:  # noqa: B027
        """Release connections when the service stops. The toolset may be used again later."""


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...


@overload
def tool(
    *,
    name: str | None = None,
    approval: bool | Predicate | Approval = False,
    idempotent: bool = False,
    parallel: bool = False,
    timeout: Duration | None = DEFAULT_TIMEOUT,
    enabled: bool | Enabled = True,
    sensitive: Collection[str] = (),
    predict: Mapping[str, str] | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...


def tool(function: Callable[P, R] | None = None, /, **options: Any) -> Any:
    """Declare a function as a tool, with a schema from its signature and docstring.

    Args:
        name: What the model calls it, if not the function's name.
        approval: True, a predicate on the arguments and the caller, or an `Approval`.
        idempotent: Whether to run a call again, with the same key, after a crash.
        parallel: Whether neighbouring calls that need no approval may run at the same time.
        timeout: How long a call may run, in seconds or as a `timedelta`. None has no limit.
        enabled: A function of the `RunContext` that says whether the tool exists for a run.
        sensitive: The parameters whose values the audit trail and notifications leave out.
        predict: For keys of the shared state, the argument to show there while it is written.
    """
    if function is None:
        return lambda decorated: Tool(decorated, **options)
    return Tool(function, **options)


def as_tool(given: Callable[..., Any]) -> Tool[..., Any]:
    """Make a tool that can run of one of an agent's `tools`."""
    if inspect.ismethod(given) and isinstance(given.__func__, Tool):
        # From Python 3.13 on, this is what @classmethod above @tool gives.
        given = given.__func__.__get__(given.__self__)
    declared = given if isinstance(given, Tool) else Tool(given)
    if declared._is_unbound:
        raise TypeError(f"{declared.name} is a method. Take it from an object, not from its class.")
    return declared


def _is_bound(function: Any) -> bool:
    is_descriptor = hasattr(type(function), "__get__")
    return not is_descriptor or isinstance(function, MethodType | functools.partial)


def _check_function(function: Callable[..., Any]) -> None:
    if not callable(function):
        raise TypeError(f"A tool is a function, a method or another callable, not {function!r}.")
    name = callables.name_of(function)
    for layer in callables.layers(function):
        is_its_call = inspect.ismethod(layer) and isinstance(layer.__self__, Tool)
        if isinstance(layer, Tool) or is_its_call:
            raise TypeError(
                f"{name} wraps a tool, which would then run without its approval. "
                "Use @tool once, above any other decorator or functools.partial."
            )
    for held in callables.held_by(function):
        if isinstance(held, Tool) and held.approval.when and not held._is_unbound:
            raise TypeError(
                f"{name} holds the tool {held.name}, which would then run without its approval. "
                "Give it that tool's `function`, and declare the approval on the outer tool."
            )
    if callables.yields(function):
        raise TypeError(f"{name} yields, but a tool must return its result.")
