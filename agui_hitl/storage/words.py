"""What a search takes for a word, and the terms under which the index lists it.

Text is cut into *tokens*: runs of letters, runs of digits, and single characters of the scripts
that are written without spaces. Case, accents and punctuation do not count. A typed word matches
where its tokens stand in a row, and the last may be just a beginning.

The index only narrows a search down. Its *terms* are beginnings of tokens, so it lists more than
matches, and `Words.occur_in` has the last say. Changing the terms changes what is stored.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

_STEP = 3
"""A token is listed under its first 3, 6, 9 ... characters. A shorter one only matches whole."""
_LONGEST_TERM = 24

_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
    "\u2600-\u27bf\U0001f300-\U0001faff"  # Emoji
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_TOKEN = re.compile("[0-9]+|[^0-9 ]+")
_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_NUMBERS = re.compile(_NUMBER)
_AMOUNT = re.compile(rf"\W*({_NUMBER})\W*")


class _Folding(dict[int, str]):
    """The table by which `str.translate` drops what does not count. It fills as it is used."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        kind = unicodedata.category(char)
        if kind == "Nd":
            folded = str(unicodedata.digit(char))
        elif _UNSPACED.match(char):
            folded = f" {char} "
        elif kind[0] == "L":
            parts = unicodedata.normalize("NFD", char)
            folded = parts[0] if all(map(_is_accent, parts[1:])) else char
        elif kind == "Cf" or _is_accent(char):
            folded = ""
        else:
            folded = char if kind[0] in "MN" else " "
        if code <= 0xFFFF:
            self[code] = folded
        return folded


# Unicode does not take these for a plain letter with an accent, but people type them as one.
_FOLDING = _Folding(zip(map(ord, "\N{LATIN SMALL LETTER DOTLESS I}łøđħ"), "ilodh", strict=True))


class Words:
    """The words that someone has typed."""

    def __init__(self, typed: str) -> None:
        self._spellings: list[list[str]] = []
        terms: set[str] = set()
        for word in typed.split():
            if not (tokens := _tokens(word)):
                continue
            spellings = [_in_a_row(tokens, is_open=len(tokens[-1]) >= _STEP)]
            if (amount := _AMOUNT.fullmatch(word)) and (plain := _plain(amount[1])) != amount[1]:
                # As typed, 1,250 would also match 1 250, which is listed under other terms.
                spellings = [_in_a_row(_tokens(plain)), *([] if "," in amount[1] else spellings)]
                tokens = _tokens(plain)[:1]
            self._spellings.append(spellings)
            terms.update(_beginnings(token)[-1] for token in tokens)
            terms.update(_pairs(tokens))
        self.terms = sorted(terms, key=lambda term: (-len(term), term))
        """The index lists a match under each of these. The likeliest to be rare come first."""

    def occur_in(self, text: str) -> bool:
        """Whether the text has all the words. Mere punctuation is found nowhere."""
        row = _in_a_row(_tokens(_with_plain_numbers(text)))
        found = (any(each in row for each in spellings) for spellings in self._spellings)
        return bool(self._spellings) and all(found)


def terms_of(text: str) -> set[str]:
    tokens = _tokens(_with_plain_numbers(text))
    terms = {term for token in set(tokens) for term in _beginnings(token)}
    return terms if text.isascii() else terms.union(_pairs(tokens))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold().translate(_FOLDING))


def _in_a_row(tokens: list[str], is_open: bool = False) -> str:
    return f" {' '.join(tokens)}{'' if is_open else ' '}"


def _beginnings(token: str) -> list[str]:
    return [token[:n] for n in range(_STEP, min(len(token), _LONGEST_TERM) + 1, _STEP)] or [token]


def _pairs(tokens: list[str]) -> Iterator[str]:
    """Two characters of a script without spaces are about as rare as a word of another."""
    return (a + b for a, b in pairwise(tokens) if _UNSPACED.match(a) and _UNSPACED.match(b))


def _with_plain_numbers(text: str) -> str:
    respelt = (plain for each in _NUMBERS.findall(text) if (plain := _plain(each)) != each)
    return " ".join([text, *respelt])


def _plain(number: str) -> str:
    """Write 1,250.50 as 1250.5, so that an amount is found however either side writes it."""
    number = number.replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number


def _is_accent(char: str) -> bool:
    return "\u0300" <= char <= "\u036f" or "\ufe00" <= char <= "\ufe0f"
