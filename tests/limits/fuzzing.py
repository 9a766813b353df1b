"""What the property tests share: their settings, and values that are apt to break a parser.

They are seeded and short. `FUZZ=50 pytest tests/limits` tries 50 times as many examples, new ones
at each run.
"""

import json
import os
from copy import deepcopy

from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st

FACTOR = int(os.environ.get("FUZZ", "1"))


def examples(count):
    return settings(
        derandomize=FACTOR == 1,
        database=None,
        deadline=None,
        max_examples=count * FACTOR,
        # The examples are small as they are, and shrinking one can take minutes.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def one_of(*values):
    return st.sampled_from(values)


def joined(*pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


ODD_TEXTS = (
    *("", " ", "\0", "\ud83d", "\ufffd", "\r\n", "\x1b[2J", "\u202e", "\N{SUPERSCRIPT TWO}", "é😀"),
    *("*", "../..", "%", "%zz", "a/b", "{", "${", "'\"\\", "=1+1", "-1", "nan", "1e999", "local"),
    *("9" * 5000, "x" * 5000),
)
ODD_TEXT = one_of(*ODD_TEXTS)
ODD = (
    *ODD_TEXTS,
    *(None, True, False, 0, -1, 2**31, 2**63, -(2**63) - 1, 10**400, 0.5, 1e308),
    *(float("nan"), float("inf"), [], [None], [""], [[]], [{}], ["\ud83d"], nested(70)),
    *({}, {"": ""}, {"\ud83d": 1}, {"type": None}, {"type": []}, {"type": "text"}),
)


def places(value):
    """Each container in a value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def _by_chance(make):
    """Hypothesis's own choices favour the first place, and cost more than most parsers do."""

    def noted(chance):
        note(ascii(made := make(chance)))
        return made

    return st.randoms(use_true_random=True).map(noted)


def damaged(*samples):
    """A valid sample in which up to three places are odd, gone, or copies of another place.

    Random JSON would seldom get past a parser's first check.
    """

    def damage(chance):
        holder = [json.loads(json.dumps(chance.choice(samples)))]
        for _ in range(chance.choice((1, 1, 2, 3))):
            (container, key), (other, at) = chance.choices(list(places(holder)), k=2)
            how = chance.choice(("odd", "odd", "odd", "gone", "copy"))
            if how == "gone" and container is not holder:
                del container[key]
            else:
                container[key] = deepcopy(other[at] if how == "copy" else chance.choice(ODD))
        return holder[0]

    return _by_chance(damage)


def garbled(*texts):
    """A valid text that is cut short, or has something odd in the place of a few characters."""

    def garble(chance):
        text = chance.choice(texts)
        start, gone = chance.randint(0, len(text)), chance.choice((0, 1, 5, len(text)))
        return text[:start] + chance.choice(ODD_TEXTS) + text[start + gone :]

    return _by_chance(garble)


@st.composite
def in_pieces(draw, whole):
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=6)))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]


def as_bytes(text):
    """Half of an emoji becomes bytes that are not UTF-8."""
    return text.encode(errors="surrogatepass")
