"""The errors that the Python API raises, and those that your code may. Each has a stable `code`."""

from agui_hitl.core.errors import (
    Conflict,
    Error,
    Forbidden,
    InvalidInput,
    ModelError,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    StoreError,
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
    "OutcomeUnknown",
    "RateLimited",
    "StoreError",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
]
