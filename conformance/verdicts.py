"""The two ways in which a scenario ends early."""

from typing import Any

Json = dict[str, Any]


class Failure(Exception):
    """The target broke a rule. `evidence` is the event or message that shows it."""

    def __init__(self, message: str, evidence: object = None) -> None:
        super().__init__(message)
        self.evidence = evidence


class NotApplicable(Exception):
    """The scenario cannot be played against this target."""


def require(condition: object, message: str, evidence: object = None) -> None:
    if not condition:
        raise Failure(message, evidence)
