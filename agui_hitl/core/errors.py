"""Every error that the package raises on purpose."""


class Error(Exception):
    """Base class. `code` is stable, and the message is safe to show to a client."""

    code = "internal_error"
    retry_after: int | None = None
    """Seconds after which the same request may succeed."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class InvalidInput(Error):
    """The input has the wrong shape or value. Nothing was changed."""

    code = "invalid_input"


class Unauthenticated(Error):
    """The request has no valid credentials."""

    code = "unauthenticated"


class Forbidden(Error):
    """The caller may see this, but not do it."""

    code = "forbidden"


class NotFound(Error):
    """It does not exist, or the caller may not know that it does."""

    code = "not_found"


class Conflict(Error):
    """It contradicts what has happened, or is happening, on the thread."""

    code = "conflict"


class TooLarge(Error):
    """A size limit was passed."""

    code = "too_large"


class RateLimited(Error):
    """The caller sent too many requests."""

    code = "too_many_requests"


class Unavailable(Error):
    """This worker cannot serve the request now. Trying again is safe."""

    code = "unavailable"
    retry_after = 1


class StoreError(Unavailable):
    """The store did not answer. A commit that raises this may still have been applied."""

    code = "store_unavailable"


class ModelError(Error):
    """The provider refused a request or broke off its reply."""

    code = "model_error"


class IllegalMove(Error):
    """Our own code tried a move that the transition table forbids: a bug, never bad input."""
