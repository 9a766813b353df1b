"""Stand-ins for a language model, for tests and demos."""

from agui_hitl.storage import MemoryStore
from agui_hitl.testing.provider import ProviderRequest, StrictProvider
from agui_hitl.testing.script import ScriptedModel, call, think

__all__ = ["MemoryStore", "ProviderRequest", "ScriptedModel", "StrictProvider", "call", "think"]
