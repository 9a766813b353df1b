"""Language models: the `Model` interface, its message types, and the adapter for OpenAI."""

from agui_hitl.models.base import (
    CallDelta,
    Model,
    ModelCall,
    ModelEvent,
    ModelRequest,
    ReasoningDelta,
    Reply,
    TextDelta,
)
from agui_hitl.models.openai.model import OpenAIModel

__all__ = [
    "CallDelta",
    "Model",
    "ModelCall",
    "ModelEvent",
    "ModelRequest",
    "OpenAIModel",
    "ReasoningDelta",
    "Reply",
    "TextDelta",
]
