"""The command's exit codes, and the errors that lead to them. Success is 0."""

import click

from agui_hitl.cli.terminal import sanitize

FAILED = 1
PAUSED = 4
INTERRUPTED = 130


class Failed(click.ClickException):
    """The command did not succeed.

    The message is sanitized when it is shown, since it may quote a file or a server.
    """

    exit_code = FAILED

    def format_message(self) -> str:
        return sanitize(self.message)


class Unreadable(Failed):
    """A file cannot be read or written. Click uses the same code for a wrong command line."""

    exit_code = 2


class Unreachable(Failed):
    """The service is down or overloaded, so trying again may help."""

    exit_code = 3
