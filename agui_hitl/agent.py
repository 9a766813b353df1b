"""An agent: a model, its instructions, its tools and its policies."""

import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import Field

from agui_hitl.approvals.rules import Approval, Predicate, check_parameters, names
from agui_hitl.approvals.sensitive import ALL_TEXTS
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.parts import Options
from agui_hitl.core.values import NAME
from agui_hitl.models import Model, OpenAIModel
from agui_hitl.policy import Policy, unmatched_patterns
from agui_hitl.tools import RunContext, Tool, Toolset
from agui_hitl.tools.tool import Enabled, as_tool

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
        judged = with_subagents([self]).values()
        known = [tool for each in judged for tool in each.tools]
        has_toolsets = any(each.toolsets for each in judged)
        for pattern in [] if has_toolsets else unmatched_patterns(self.policies, known):
            message = f"Agent {name!r} has no tool that matches its policy's pattern {pattern!r}."
            warnings.warn(message, stacklevel=2)

    def as_tool(
        self,
        *,
        approval: bool | Predicate | Approval = False,
        enabled: bool | Enabled = True,
        sensitive: bool = False,
    ) -> Tool[..., str]:
        """Offer this agent to another, as a tool of the same name with the one argument `task`.

        It works on the task with its own model, instructions and tools, and its answer is the
        call's result. Its calls are judged by its own policies and by those of the agents above it.

        Example:
            support = Agent("gpt-4.1", tools=[look_up, billing.as_tool()])

        Args:
            approval: Whether handing over a task needs approval itself, as for `@tool`.
            enabled: A function of the `RunContext` that says whether the tool exists for a run.
            sensitive: Keeps the task and the answer out of the audit trail and notifications. That
                happens anyway if a tool that the agent lists has a sensitive parameter.
        """
        if self.name == "default":
            raise ValueError("Give the agent a name, which becomes the name of the tool.")
        if self.model is None:
            raise ValueError(f"Agent {self.name!r} needs a model to work on a task.")
        sensitive = sensitive or any(tool.sensitive for tool in self.tools.values())
        return SubagentTool(self, approval, enabled, sensitive)

    def _add(self, given: Callable[..., Any] | Toolset) -> None:
        if isinstance(given, Agent):
            raise TypeError(f"To make {given.name!r} a sub-agent, list its as_tool().")
        if isinstance(given, Toolset):
            name = given.name or type(given).__name__
            if self.toolsets.setdefault(name, given) is not given:
                problem = f"Agent {self.name!r} has two toolsets named {name!r}."
                raise ValueError(f"{problem} Give each its own `name` attribute.")
            return
        declared = as_tool(given)
        if self.tools.setdefault(declared.name, declared) is not declared:
            raise ValueError(f"Agent {self.name!r} has two tools named {declared.name!r}.")


class SubagentTool(Tool[..., str]):
    """What `Agent.as_tool` returns. The loop works on its calls, so its function never runs."""

    def __init__(
        self,
        agent: Agent,
        approval: bool | Predicate | Approval,
        enabled: bool | Enabled,
        is_sensitive: bool,
    ) -> None:
        super().__init__(_hand_over, name=agent.name, approval=approval, enabled=enabled)
        self.agent, self._method = agent, None
        self.sensitive = ("task", ALL_TEXTS) if is_sensitive else ()
        described = agent.description or f"Hand a task to the agent {agent.name}."
        self.spec = replace(self.spec, description=described)


def _hand_over(task: Annotated[str, Field(min_length=1)]) -> str:
    """Hand a task to a sub-agent.

    Args:
        task: What to do, with every detail. The agent sees nothing else of this conversation.
    """
    raise RuntimeError("A sub-agent works within a run. List its tool in an Agent's tools.")


def with_subagents(agents: Iterable[Agent]) -> dict[str, Agent]:
    """The agents and all below them, by the names under which calls and grants are stored."""
    found: dict[str, Agent] = {}
    waiting = list(agents)
    for agent in waiting:
        if agent.name not in found:
            tools = agent.tools.values()
            waiting += [tool.agent for tool in tools if isinstance(tool, SubagentTool)]
        if found.setdefault(agent.name, agent) is not agent:
            raise ValueError(f"Two agents are named {agent.name!r}. Give each its own name.")
    return found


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
