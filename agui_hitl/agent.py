"""An agent: a model, its instructions, its tools and its policies."""

import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any

from agui_hitl.approvals.rules import check_parameters, names
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import Options
from agui_hitl.core.values import NAME
from agui_hitl.models import Model, OpenAIModel
from agui_hitl.policy import Policy, unmatched_patterns
from agui_hitl.tools import RunContext, Tool, Toolset
from agui_hitl.tools.tool import as_tool

Instructions = Callable[[RunContext], str | Awaitable[str]]
"""A function, sync or async, that writes the system prompt before each turn of the model."""


class Agent:
    """A model together with its instructions, its tools and the policies that judge its calls.

    Example:
        agent = Agent("gpt-4.1", instructions="You handle refunds.", tools=[look_up, refund])

    Args:
        model: A model's name at an OpenAI-compatible provider, or a `Model`. Without one, the
            agent cannot chat, and its tools are reached by keyed calls and over MCP.
        instructions: The system prompt, or a function of the `RunContext` that returns it.
        tools: Plain functions, `Tool`s and `Toolset`s.
        name: Names the agent in routes and in stored threads.
        description: Tells clients, and a router, what the agent is for.
        policy: One policy or several. The strictest verdict wins.
        max_turns: How often the model may be called for one user message, across its pauses.
        window: How many of the latest messages the model sees. A call and its result count as one.
        models: Other models that a client may choose for its runs.
        extra_instructions: Whether a client may add instructions to its runs.
        stream_arguments: Whether clients get each call's arguments while the model writes them.
        show_state: Whether the model sees the shared state, or a list of the keys that it sees.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        instructions: str | Instructions = "",
        tools: Iterable[Callable[..., Any] | Toolset] = (),
        name: str = "default",
        description: str = "",
        policy: Policy | Sequence[Policy] = (),
        max_turns: int = 25,
        window: int | None = None,
        models: Iterable[str | Model] = (),
        extra_instructions: bool = False,
        stream_arguments: bool = False,
        show_state: bool | Collection[str] = False,
    ) -> None:
        if not NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot name an agent: use up to 64 letters, digits, _, -.")
        if max_turns < 1 or (window is not None and window < 1):
            raise ValueError("max_turns and window must be at least 1.")
        if isinstance(models, str):
            raise TypeError("models takes a list, not one string.")
        check_parameters("instructions", instructions, "context")
        self.name = name
        self.description = description
        self.instructions = instructions
        self.model = None if model is None else as_model(model)
        choices = *map(as_model, models), self.model
        self.models = {each.name: each for each in choices if each is not None}
        self.policies: tuple[Policy, ...] = (policy,) if callable(policy) else tuple(policy)
        self.max_turns = max_turns
        self.window = window
        self.extra_instructions = extra_instructions
        self.stream_arguments = stream_arguments
        self.show_state = (
            show_state if isinstance(show_state, bool) else names("show_state", show_state)
        )
        self.tools: dict[str, Tool[..., Any]] = {}
        self.toolsets: dict[str, Toolset] = {}
        for each in tools:
            self._add(each)
        for pattern in [] if self.toolsets else unmatched_patterns(self.policies, self.tools):
            message = f"Agent {name!r} has no tool that matches its policy's pattern {pattern!r}."
            warnings.warn(message, stacklevel=2)

    def _add(self, given: Callable[..., Any] | Toolset) -> None:
        if isinstance(given, Toolset):
            name = given.name or type(given).__name__
            if self.toolsets.setdefault(name, given) is not given:
                problem = f"Agent {self.name!r} has two toolsets named {name!r}."
                raise ValueError(f"{problem} Give each its own `name` attribute.")
            return
        declared = as_tool(given)
        if self.tools.setdefault(declared.name, declared) is not declared:
            raise ValueError(f"Agent {self.name!r} has two tools named {declared.name!r}.")


def as_model(model: str | Model) -> Model:
    if isinstance(model, str):
        return OpenAIModel(model)
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a model's name or a Model, not {type(model).__name__}. "
            "To use your own OpenAI client, pass OpenAIModel(name, client=client)."
        )
    return model


def no_model(agent: Agent) -> InvalidInput:
    message = f"Agent {agent.name} has no model, so it cannot chat. It takes keyed calls."
    return InvalidInput(message, code="no_model")


def check_options(agent: Agent, options: Options) -> None:
    """Refuse run options that would widen what the agent may do."""
    # A toolset's names are not known here. One that it lacks offers nothing.
    unknown = [] if agent.toolsets else sorted(set(options.tools or ()) - set(agent.tools))
    if unknown:
        problem = f"tools: agent {agent.name} has no tool {', '.join(unknown)}"
    elif options.model is not None and options.model not in agent.models:
        problem = f"model: choose one of {', '.join(agent.models)}"
    elif options.instructions and not agent.extra_instructions:
        problem = f"instructions: agent {agent.name} takes no extra instructions"
    elif options.max_turns is not None and not 1 <= options.max_turns <= agent.max_turns:
        problem = f"maxTurns: choose from 1 to {agent.max_turns}"
    else:
        return
    raise InvalidInput(f"forwardedProps.runOptions.{problem}.", code="option_not_allowed")
