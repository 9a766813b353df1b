"""A tool, a toolset, and the ways to declare them."""

import functools
import inspect
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, ParamSpec, TypeVar, overload

import docstring_parser

from agui_hitl.approvals.rules import Approval, Predicate
from agui_hitl.core.calls import Kind
from agui_hitl.core.values import CONFIRM_TOOL, NAME, Duration, ToolSpec, as_text, seconds
from agui_hitl.tools.context import RunContext
from agui_hitl.tools.parameters import Parameters
from agui_hitl.tools.signature import SignatureParameters

P = ParamSpec("P")
R = TypeVar("R")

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
        timeout: How many seconds a call may run, or None.
    """

    kind: Kind = "server"

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        approval: bool | Predicate | Approval = False,
        idempotent: bool = False,
        timeout: Duration | None = DEFAULT_TIMEOUT,
    ) -> None:
        _check_function(function)
        if not inspect.isroutine(function):
            raise TypeError(f"A tool is a function or a bound method, not {function!r}.")
        functools.update_wrapper(self, function)
        docs = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {param.arg_name: param.description or "" for param in docs.params}
        parameters = SignatureParameters(function, described)
        spec = ToolSpec(
            name or function.__name__, (docs.description or "").strip(), parameters.schema
        )
        self._declare(function, spec, parameters, approval, idempotent, timeout)

    @staticmethod
    def from_schema(
        name: str,
        json_schema: Mapping[str, Any],
        function: Callable[..., R],
        *,
        description: str = "",
        approval: bool | Predicate | Approval = False,
        idempotent: bool = False,
        timeout: Duration | None = DEFAULT_TIMEOUT,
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
            timeout: How long a call may run, in seconds or as a `timedelta`. None has no limit.
        """
        from agui_hitl.tools.schema import SchemaParameters  # jsonschema is slow to import.

        _check_function(function)
        parameters = SchemaParameters(json_schema, function)
        spec = ToolSpec(name, as_text(description or ""), parameters.schema)
        made: Tool[..., R] = Tool.__new__(Tool)
        made._declare(function, spec, parameters, approval, idempotent, timeout)
        return made

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind a decorated method to its object."""
        is_method = self.kind == "server" and isinstance(self.parameters, SignatureParameters)
        if instance is None or not is_method:
            return self
        return Tool(
            self.function.__get__(instance, owner),
            name=self.name,
            approval=self.approval,
            idempotent=self.idempotent,
            timeout=self.timeout,
        )

    def _declare(
        self,
        function: Callable[P, R],
        spec: ToolSpec,
        parameters: Parameters,
        approval: bool | Predicate | Approval,
        idempotent: bool,
        timeout: Duration | None,
    ) -> None:
        if not NAME.fullmatch(spec.name) or spec.name == CONFIRM_TOOL:
            raise ValueError(
                f"{spec.name!r} cannot name a tool: use up to 64 letters, digits, _ and -, "
                f"and not {CONFIRM_TOOL}."
            )
        if timeout is not None and not seconds(timeout) > 0:
            raise ValueError(f"{spec.name}: timeout takes seconds, or None, not {timeout!r}.")
        self.function: Callable[P, R] = function
        self.name: str = spec.name
        self.spec = spec
        self.parameters = parameters
        self.approval = approval if isinstance(approval, Approval) else Approval(when=approval)
        self.idempotent = idempotent
        self.timeout = None if timeout is None else seconds(timeout)
        self._check_description()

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
    timeout: Duration | None = DEFAULT_TIMEOUT,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...


def tool(function: Callable[P, R] | None = None, /, **options: Any) -> Any:
    """Declare a function as a tool, with a schema from its signature and docstring.

    Args:
        name: What the model calls it, if not the function's name.
        approval: True, a predicate on the arguments and the caller, or an `Approval`.
        idempotent: Whether to run a call again, with the same key, after a crash.
        timeout: How long a call may run, in seconds or as a `timedelta`. None has no limit.
    """
    if function is None:
        return lambda decorated: Tool(decorated, **options)
    return Tool(function, **options)


def _check_function(function: Callable[..., Any]) -> None:
    if not callable(function):
        raise TypeError(f"A tool is a function or a bound method, not {function!r}.")
    name = getattr(function, "__name__", "The function")
    inner = function.func if isinstance(function, functools.partial) else function
    if isinstance(inspect.unwrap(inner, stop=lambda each: isinstance(each, Tool)), Tool):
        raise TypeError(
            f"{name} wraps a tool, which would then run without its approval. "
            "Use @tool once, above any other decorator."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{name} yields, but a tool must return its result.")


class _Question(Tool[P, R]):
    """A tool whose result is a person's answer, so that its function never runs."""

    kind = "question"


@functools.partial(
    _Question, approval=Approval(description="{question}", decisions=("approve", "reject"))
)
def ask_user(question: str, choices: list[str] | None = None) -> str:
    """Ask the user a question and wait for the answer.

    Args:
        question: What to ask, in one or two sentences.
        choices: The only answers allowed. Leave it out to take free text.
    """
    raise TypeError("ask_user is answered by a person. List it in an Agent's tools.")
