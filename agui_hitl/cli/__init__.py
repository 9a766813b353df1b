"""The `agui-hitl` command. Each verb imports what is slow only once it runs."""

import click

from agui_hitl.cli.serve import serve


@click.group(commands=[serve], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agui-hitl")
def main() -> None:
    """Human approval in front of an agent's tools, as an AG-UI endpoint."""
