"""How the service's notes on a call begin.

What follows may quote an error or arguments. If a provider refuses that, the opening is still
shown. Stored threads hold these texts, so they must not be reworded.
"""

import re

FRONT_END_FAILED = "The front end reported an error"
EDITED_AND_APPROVED = "A person changed this call's arguments before approving it"
EDITED = "A person had edited this call"
TOOK_EFFECT = "An operator has since confirmed that this call took effect"
TOOK_NO_EFFECT = "An operator has since confirmed that this call did not take effect"
LATE = "This result came late"
STATE_LOST = "The tool ran, but its change to the state was not kept"

_OPENINGS = (
    *(FRONT_END_FAILED, EDITED_AND_APPROVED, EDITED),
    *(TOOK_EFFECT, TOOK_NO_EFFECT, LATE, STATE_LOST),
)
_OPENING = re.compile(f"^(?:{'|'.join(map(re.escape, _OPENINGS))})", re.MULTILINE)


def openings(note: str) -> list[str]:
    return _OPENING.findall(note)
