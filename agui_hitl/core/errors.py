"""Every error that the package raises on purpose."""


class Error(Exception):
    """The base class of every error that the package raises on purpose.

    Args:
        message: Says what went wrong, in words that are safe to show to a client.
        code: A stable name for the cause, if it is more exact than the class's own.
    """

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
    """The caller is known, but may not do this."""

    code = "forbidden"


class NotFound(Error):
    """The thread, approval or agent does not exist, or the caller may not know that it does."""

    code = "not_found"


class Conflict(Error):
    """The request contradicts what has happened, or is happening, on the thread."""

    code = "conflict"


class ArgumentsChanged(Conflict):
    """A yes was given to arguments that someone else has since edited."""

    code = "arguments_changed"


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


class ToolUnavailable(Unavailable):
    """This worker lacks a call's tool, or has a version that does not take its arguments."""

    code = "tool_unavailable"


class ToolsetUnreachable(ToolUnavailable):
    """The toolset of a call's tool cannot be listed now, so the tool may still exist."""


class DepsFailed(ToolUnavailable):
    """The `deps` factory raised or timed out, so the code that needs it was not called."""

    code = "deps_failed"


class UnreadableThread(Unavailable):
    """A stored thread needs a later release, or is damaged. Nothing in it was run or changed."""

    code = "store_format"


class OutcomeUnknown(Error):
    """A tool raises this when it cannot tell whether it took effect, as after a lost connection.

    The call ends as `unknown`, not `failed`, and is listed for the operators. The model reads the
    message.
    """

    code = "outcome_unknown"


class ModelError(Error):
    """The provider refused a request or broke off its reply."""

    code = "model_error"


class StrayExit(Exception):
    """Stands for a SystemExit or a cancellation that a user's function let out. See `__cause__`."""


class IllegalMove(Error):
    """Our own code tried a move that the transition table forbids: a bug, never bad input."""
