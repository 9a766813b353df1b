"""Exit codes. 0 is success."""

import click

from agui_hitl.cli.terminal import sanitize

FAILED = 1
PAUSED = 4
INTERRUPTED = 130


class Failed(click.ClickException):
    """The verb did not succeed. The message may quote a file or a server."""

    exit_code = FAILED

    def format_message(self) -> str:
        return sanitize(self.message)


class Unreadable(Failed):
    """A file cannot be used. Click returns a wrong command line the same code."""

    exit_code = 2


class Unreachable(Failed):
    """The service is away or overloaded, so trying again may help."""

    exit_code = 3
