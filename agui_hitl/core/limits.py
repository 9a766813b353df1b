"""How much a worker accepts."""

from dataclasses import asdict, dataclass

from agui_hitl.core.jsontext import DEFAULT_DEPTH, DEFAULT_VALUES


@dataclass(frozen=True, kw_only=True)
class Limits:
    body_bytes: int = 16 * 2**20
    depth: int = DEFAULT_DEPTH
    """Levels of nesting in a request."""
    values: int = DEFAULT_VALUES
    """Members and items in a request's JSON."""
    messages: int = 20_000
    id_chars: int = 256
    result_chars: int = 200_000
    """A longer tool result is cut, and says so."""
    thread_bytes: int = 8 * 2**20
    """A snapshot is one frame, and the JS client gives up on a frame at about 10 Mi characters."""
    runs: int = 2_000
    """Runs in progress on one worker."""
    streams: int = 4_000
    """Open event streams on one worker."""
    requests_per_minute: int = 30_000
    """For each caller, on each worker."""
    busy_wait: float = 5.0
    """Seconds that a new message waits for the thread's current run."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not value > 0:
                raise ValueError(f"Limits.{name} must be above zero, not {value!r}.")
        if self.id_chars < 64:
            raise ValueError("Limits.id_chars must be at least 64: clients send our ids back.")
