"""Real paused threads, and copies of them with fresh ids, order numbers and times.

A run takes milliseconds and a copy microseconds. Each fresh value is as long as the one that it
replaces, so a copy can be made of any encoding of a thread, without decoding it.
"""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from string import ascii_uppercase

from msgspec import msgpack

from agui_hitl.core.calls import approval_of, digest_of
from agui_hitl.storage import format, words
from agui_hitl.stores import Commit, Document

_ORDERS_PER_LETTER = 900_000
MOST_COPIES = _ORDERS_PER_LETTER * len(ascii_uppercase)

_ID = re.compile(rb"(?<![0-9a-f])(?:[0-9a-f]{12}){1,2}(?![0-9a-f])")
_decode_commit = msgpack.Decoder(Commit).decode

Stencil = Callable[[Sequence[bytes]], bytes]
"""Writes a copy's values into some encoding of its mould."""


def order_number(number: int) -> str:
    letter, rest = divmod(number, _ORDERS_PER_LETTER)
    return f"{ascii_uppercase[letter]}-{100_000 + rest}"


class Mould:
    """A thread with one call that waits, as the commit that would make it at once."""

    def __init__(self, commit: Commit) -> None:
        thread = format.decode_thread(Document("", commit.head, list(commit.parts.values())))
        [self._call] = thread.calls()
        head, request = thread.head, approval_of(self._call)
        assert commit.wake_at
        self.commit, self.owner, self._wake_at = commit, head.owner, commit.wake_at
        self._args, self._began = self._call.args, int(head.created_at)

        payloads = [commit.head, *commit.parts.values(), *commit.events, *commit.journal]
        named = [each.encode() for each in (head.id, request.id, head.nonce, self._call.id)]
        ids = list(dict.fromkeys([*named, *_ID.findall(b" ".join(payloads))]))
        self._id_lengths = [*map(len, ids)]
        # A time that is rounded may fall in the next second.
        last = int(head.updated_at) + 1
        self._seconds = [*range(self._began, last + 1), int(self._wake_at), int(self._wake_at) + 1]
        self._originals = [*ids, *self._words(self._args["order"]), *self._times(0)]
        self._packed = self.stencil(msgpack.encode(commit))

    def stencil(self, data: bytes, marks: Sequence[bytes] = ()) -> Stencil:
        """The values for `marks`, which stand in the data too, follow those of the copy."""
        places = {each: place for place, each in enumerate([*self._originals, *marks])}
        longest_first = sorted(places, key=len, reverse=True)
        pieces = re.split(b"(%b)" % b"|".join(map(re.escape, longest_first)), data)
        template = b"%b".join(piece.replace(b"%", b"%%") for piece in pieces[::2])
        pick = itemgetter(*(places[each] for each in pieces[1::2]))
        return lambda values: template % pick(values)

    def copy(self, number: int, began: int) -> "Copy":
        """A thread that began in the given second. Its ids and its order follow from its number."""
        fresh = hashlib.shake_128(b"%d" % number).hexdigest(sum(self._id_lengths)).encode()
        ids, start = [], 0
        for length in self._id_lengths:
            ids.append(fresh[start : start + length])
            start += length
        order, shift = order_number(number), began - self._began
        values = [*ids, *self._words(order), *self._times(shift)]
        return Copy(self, values, order, began, self._wake_at + shift)

    def commit_of(self, copy: "Copy") -> Commit:
        commit = _decode_commit(self._packed(copy.values))
        commit.wake_at = copy.wake_at
        return commit

    def _words(self, order: str) -> list[bytes]:
        """The order, and all that the service has derived from it."""
        terms = [f"word/{term}/" for term in sorted(words.terms_of(order), key=len)]
        digest = digest_of(self._call.name, {**self._args, "order": order})
        return [each.encode() for each in (order, digest, *terms)]

    def _times(self, shift: int) -> list[bytes]:
        """Each second as a number, as a date, and counted backwards as in the list by expiry."""
        spelt = []
        for second in self._seconds:
            at = second + shift
            date = b"%04d-%02d-%02dT%02d:%02d:%02d" % time.gmtime(at)[:6]
            spelt += [b"%d" % at, date, b"%d" % (10**12 - 1 - at)]
        return spelt


@dataclass(slots=True)
class Copy:
    mould: Mould
    values: list[bytes]
    order: str
    began: int
    wake_at: float

    @property
    def thread_id(self) -> str:
        return self.values[0].decode()

    @property
    def approval_id(self) -> str:
        return self.values[1].decode()

    def commit(self) -> Commit:
        return self.mould.commit_of(self)
