"""Adapts a tool's JSON Schema on its way to the provider.

The tool's own schema stays as it is, since a waiting approval holds a hash of it.
"""

from typing import Any

_SUBSCHEMAS = {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}
_NAMED_SUBSCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}


def with_items(schema: Any) -> Any:
    """Copy a schema, and give each array the `items` without which OpenAI refuses the request."""
    if isinstance(schema, list):
        return [with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    sent = dict(schema)
    for key, value in schema.items():
        if key in _SUBSCHEMAS:
            sent[key] = with_items(value)
        elif key in _NAMED_SUBSCHEMAS and isinstance(value, dict):
            sent[key] = {name: with_items(each) for name, each in value.items()}
    kind = sent.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        if isinstance(sent.get("items"), list):  # A tuple, as older drafts write it.
            sent["prefixItems"] = sent.pop("items")
        if "items" not in sent:
            sent["items"] = _any_member(sent)
    return sent


def _any_member(array: dict[str, Any]) -> Any:
    """A schema that each member fits, since some providers read `items` alone."""
    members = array.get("prefixItems")
    if not isinstance(members, list) or not members or array.get("maxItems") != len(members):
        return {}
    # Repeating nested members would double the schema's size at each level.
    kinds = [member.get("type") if isinstance(member, dict) else None for member in members]
    if not all(kind in ("string", "number", "integer", "boolean", "null") for kind in kinds):
        return {}
    options = [{"type": kind} for kind in dict.fromkeys(kinds)]
    return options[0] if len(options) == 1 else {"anyOf": options}
