"""The type of the options that take a length of time."""

import math
from typing import Any

import click

LONGEST = 36_500 * 24 * 60 * 60
"""A century. A time that is much further off cannot be stored, or be written as a date."""


class Seconds(click.FloatRange):
    """Click's own range lets `nan` through, since that is neither below nor above any bound."""

    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


WAIT = Seconds(min=0)
"""How long to wait. `inf` waits for as long as it takes."""
SPAN = Seconds(min=0, min_open=True, max=LONGEST)
