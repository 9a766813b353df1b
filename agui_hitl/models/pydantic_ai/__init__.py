"""The adapter for Anthropic, Gemini and Bedrock, over Pydantic AI's model classes."""

from agui_hitl.models.pydantic_ai.model import PydanticAIModel

__all__ = ["PydanticAIModel"]
