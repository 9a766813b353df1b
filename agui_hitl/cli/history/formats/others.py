"""Names the formats that are not read, so that none is mistaken for one that is."""

from typing import Any

from agui_hitl.core.errors import InvalidInput


def refuse(items: list[Any]) -> None:
    """Raise InvalidInput if any of the items belongs to such a format."""
    if name := next(filter(None, map(_name, items)), None):
        raise InvalidInput(
            f"it holds {name}, which cannot be read. Save the conversation as a list of AG-UI, "
            "OpenAI, Anthropic, Vercel AI SDK or LangChain messages."
        )


def _name(item: Any) -> str | None:
    match item:
        case {"role": "tool", "tool_call_id": _} | {"role": "tool", "toolCallId": _}:
            # A tool's result may have any shape.
            return None
        case {"parts": [{"part_kind": _}, *_]} | {"kind": "request" | "response", "parts": _}:
            return "Pydantic AI messages"
        case {"parts": [{"kind": _}, *_]} | {"role": "agent" | "ROLE_USER", "parts": _}:
            return "A2A messages"
        case {"parts": [{"type": "text", "content": _}, *_]}:
            return "OpenTelemetry or TanStack AI messages"
        case {"contents": [{"$type": _} | {"type": _}, *_]}:
            return "Microsoft.Extensions.AI or Agent Framework messages"
        case {"role": "model"} | {"contents": list()} | {"candidates": list()}:
            return "Gemini contents"
        case {"parts": [dict(part), *_]} if "type" not in part:
            return "Gemini contents"
        case {"author": _, "content": {"parts": _}}:
            return "Google ADK events"
        case {"role": "user" | "assistant", "content": [dict(block), *_]} if "type" not in block:
            return "Bedrock Converse messages" if block.keys() & _BEDROCK_BLOCKS else None
        case {"role": _, "blocks": list()}:
            return "LlamaIndex messages"
        case {"role": _, "items": list()} | {"Role": _, "Items": list()}:
            return "Semantic Kernel messages"
        case {"source": str(), "type": str(), "content": _}:
            return "AutoGen messages"
        case {"role": "USER" | "CHATBOT", "message": _} | {"chat_history": list()}:
            return "a Cohere chat history"
        case {"from": _, "value": _} | {"conversations": [{"from": _}, *_]}:
            return "ShareGPT conversations"
        case {"mapping": dict()}:
            return "a ChatGPT export"
        case {"chat_messages": list()}:
            return "a Claude export"
        case {"object": "thread.message"} | {"data": [{"object": "thread.message"}, *_]}:
            return "OpenAI Assistants messages"
        case {"object": "list", "data": list()}:
            return "a page of an OpenAI list, whose order is not recorded"
        case {"choices": list()}:
            return "a Chat Completions reply without its request"
        case {"values": {"messages": _}} | [{"messages": _}, list(), *_]:
            return "several LangGraph states, where one is needed"
        case str() if item.startswith("content=") and " additional_kwargs=" in item:
            return "LangChain messages as Python prints them"
        case dict() if len(item) == 1 and _is_update(*item.values()):
            return "the updates of a LangGraph stream"
        case {"type": "message_start" | "content_block_delta"}:
            return "an Anthropic event stream"
        case {"type": "start-step" | "text-delta" | "tool-input-available"}:
            return "a Vercel AI SDK event stream"
        case {"type": str(kind)} if kind.startswith("response."):
            return "a Responses event stream"
    return None


def _is_update(value: Any) -> bool:
    return isinstance(value, dict) and "messages" in value


_BEDROCK_BLOCKS = {"text", "toolUse", "toolResult", "image", "document", "reasoningContent"}
