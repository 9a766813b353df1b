"""A model, its instructions and its tools."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import Options
from agui_hitl.models import Model, OpenAIModel
from agui_hitl.policy import Policy, unmatched_patterns
from agui_hitl.tools import Tool
from agui_hitl.tools.tool import TOOL_NAME


class Agent:
    """What runs on a thread.

    Args:
        model: A model's name at an OpenAI-compatible provider, or a `Model`.
        tools: Functions, plain or declared with `@tool`.
        name: Names the agent in routes and in stored threads.
        description: Tells clients, and a router, what the agent is for.
        policy: One policy or several. The strictest verdict wins.
        max_turns: Model calls for one user message, across its pauses.
        window: How many of the latest messages the model sees. A call and its result count as one.
        models: Other models that a client may choose for its runs.
        extra_instructions: Whether a client may add instructions to its runs.
    """

    def __init__(
        self,
        model: str | Model,
        *,
        instructions: str = "",
        tools: Iterable[Callable[..., Any]] = (),
        name: str = "default",
        description: str = "",
        policy: Policy | Sequence[Policy] = (),
        max_turns: int = 25,
        window: int | None = None,
        models: Iterable[str | Model] = (),
        extra_instructions: bool = False,
    ) -> None:
        if not TOOL_NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot name an agent: use up to 64 letters, digits, _, -.")
        if max_turns < 1 or (window is not None and window < 1):
            raise ValueError("max_turns and window must be at least 1.")
        if isinstance(models, str):
            raise TypeError("models takes a list, not one string.")
        self.name = name
        self.description = description
        self.instructions = instructions
        self.model = as_model(model)
        self.models = {each.name: each for each in (*map(as_model, models), self.model)}
        self.policies: tuple[Policy, ...] = (policy,) if callable(policy) else tuple(policy)
        self.max_turns = max_turns
        self.window = window
        self.extra_instructions = extra_instructions
        self.tools: dict[str, Tool[..., Any]] = {}
        for each in tools:
            declared = each if isinstance(each, Tool) else Tool(each)
            if self.tools.setdefault(declared.name, declared) is not declared:
                raise ValueError(f"Agent {name!r} has two tools named {declared.name!r}.")
        for pattern in unmatched_patterns(self.policies, self.tools):
            message = f"Agent {name!r} has no tool that matches its policy's pattern {pattern!r}."
            warnings.warn(message, stacklevel=2)


def as_model(model: str | Model) -> Model:
    if isinstance(model, str):
        return OpenAIModel(model)
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a model's name or a Model, not {type(model).__name__}. "
            "To use your own OpenAI client, pass OpenAIModel(name, client=client)."
        )
    return model


def check_options(agent: Agent, options: Options) -> None:
    """Refuse run options that would widen what the agent may do."""
    if unknown := sorted(set(options.tools or ()) - set(agent.tools)):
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
