"""The errors that the Python API raises. Each has a stable `code`."""

from agui_hitl.core.errors import (
    Conflict,
    Error,
    Forbidden,
    InvalidInput,
    ModelError,
    NotFound,
    RateLimited,
    TooLarge,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "Conflict",
    "Error",
    "Forbidden",
    "InvalidInput",
    "ModelError",
    "NotFound",
    "RateLimited",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
]
