"""A function that the model can call."""

import functools
import inspect
import re
import string
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

import docstring_parser

from agui_hitl.approvals.rules import Approval, Predicate
from agui_hitl.core.calls import Kind
from agui_hitl.core.values import CONFIRM_TOOL, ToolSpec
from agui_hitl.tools.parameters import Parameters

P = ParamSpec("P")
R = TypeVar("R")

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
DEFAULT_TIMEOUT = 60.0


class Tool(Generic[P, R]):
    """Made by `@tool`. Calling it calls the function, with no approval."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        approval: bool | Predicate | Approval = False,
        idempotent: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        if isinstance(inspect.unwrap(function, stop=lambda inner: isinstance(inner, Tool)), Tool):
            raise TypeError(
                f"{function.__name__} wraps a tool, which would then run without its approval. "
                "Use @tool once, above any other decorator."
            )
        if not inspect.isroutine(function):
            raise TypeError(f"A tool is a function or a bound method, not {function!r}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} yields, but a tool must return its result.")
        functools.update_wrapper(self, function)
        self.function: Callable[P, R] = function
        self.name: str = name or function.__name__
        if not TOOL_NAME.fullmatch(self.name) or self.name == CONFIRM_TOOL:
            raise ValueError(
                f"{self.name!r} cannot name a tool: use up to 64 letters, digits, _ and -, "
                f"and not {CONFIRM_TOOL}."
            )
        if timeout is not None and not timeout > 0:
            raise ValueError(f"{self.name}: timeout takes seconds, or None, not {timeout!r}.")
        self.kind: Kind = "server"
        self.approval = approval if isinstance(approval, Approval) else Approval(when=approval)
        self.idempotent = idempotent
        self.timeout = timeout
        docs = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {param.arg_name: param.description or "" for param in docs.params}
        self.parameters = Parameters(function, described)
        self.spec = ToolSpec(self.name, (docs.description or "").strip(), self.parameters.schema)
        self._check_description()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind a decorated method to its object."""
        if instance is None:
            return self
        return Tool(
            self.function.__get__(instance, owner),
            name=self.name,
            approval=self.approval,
            idempotent=self.idempotent,
            timeout=self.timeout,
        )

    def _check_description(self) -> None:
        if not isinstance(self.approval.description, str):
            return
        for _, field, _, _ in string.Formatter().parse(self.approval.description):
            argument = re.split(r"[.\[]", field)[0] if field is not None else None
            if argument is not None and argument not in self.spec.parameters["properties"]:
                raise ValueError(f"{self.name}: the description names no argument: {{{field}}}.")


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...


@overload
def tool(
    *,
    name: str | None = None,
    approval: bool | Predicate | Approval = False,
    idempotent: bool = False,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...


def tool(function: Callable[P, R] | None = None, /, **options: Any) -> Any:
    """Declare a tool, with a schema from its signature and docstring.

    Args:
        name: What the model calls it, if not the function's name.
        approval: True, a predicate on the arguments and the caller, or an `Approval`.
        idempotent: Whether to run it again, with the same key, after a crash in mid-call.
        timeout: Seconds that it may run.
    """
    if function is None:
        return lambda decorated: Tool(decorated, **options)
    return Tool(function, **options)


@tool(approval=Approval(description="{question}", decisions=("approve", "reject")))
def ask_user(question: str, choices: list[str] | None = None) -> str:
    """Ask the user a question and wait for the answer.

    Args:
        question: What to ask, in one or two sentences.
        choices: The only answers allowed. Leave it out to take free text.
    """
    raise TypeError("ask_user is answered by a person. List it in an Agent's tools.")


ask_user.kind = "question"
