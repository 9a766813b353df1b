"""Marks that run a browser test under one of CopilotKit's two hooks, and not under both.

The hook only picks the dialect. So both are needed where a card is read, answered or put back in a
way that no other test has, and one is enough elsewhere.
"""

import pytest

in_confirm_dialect = pytest.mark.parametrize("hook", ["useHumanInTheLoop"])
in_interrupt_dialect = pytest.mark.parametrize("hook", ["useInterrupt"])
