"""What the routes know of single sign-on. The package `auth` is too slow to import for that."""

from typing import Any

SESSION_ENDS = "agui_hitl.session_ends"
"""The key in a request's ASGI scope for the time at which its session ends, if it has one."""


class SingleSignOn:
    """The base of an `auth` that sends people to a provider to sign in."""

    _also: Any = None


def takes_tokens(auth: object) -> bool:
    """Whether a key or a token that someone types into the inbox could sign them in."""
    return not isinstance(auth, SingleSignOn) or auth._also is not None
