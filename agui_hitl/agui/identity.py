"""Telling which stored message each of a client's messages is, when its ids do not say.

A request is read by its ids alone, unless one is missing or repeated, or `doubts` finds a sign that
the client does not keep them. Then the user messages whose ids say nothing are lined up with the
thread by text and order, and a reply is a copy if the thread has its text. What is left over is
new, unless the thread has dropped it before. The last user message is new too, unless the request
is a retry or clearly stops at a stored message.

The request is then rewritten with the thread's ids, so that `history` can go by ids alone.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import replace

import msgspec

from agui_hitl.agui import alignment, history, instructions, repair
from agui_hitl.agui.doubts import Doubts
from agui_hitl.agui.history import Submission
from agui_hitl.agui.messages import Assistant, ClientMessage, Said, User, text_key
from agui_hitl.agui.replies import OPENING, Replies
from agui_hitl.core.calls import Content
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import derived_id


def compare(thread: Thread, submission: Submission) -> tuple[Submission, list[Entry]]:
    """Return the request with the thread's ids, and the entries that it adds."""
    if not submission.has_loose_ids:
        added = history.new_entries(thread, submission)
        if thread.is_new or _is_plain(thread, submission, added):
            return submission, added
    renamed = _Matcher(thread, submission).renamed()
    messages = list(renamed.values())
    tools = [tool.name for tool in submission.setup.client_tools]
    entries = repair.words(messages)
    named = replace(
        submission,
        entries=entries,
        instructions=instructions.among(entries),
        whole_history=lambda: repair.transcript(messages, tools, submission.resumes),
        message_ids=[message.id for message in messages],
        # To leave out a final copy must not turn the request into a regenerate.
        ends_with_user=submission.ends_with_user and len(submission.messages) - 1 in renamed,
    )
    return named, history.new_entries(thread, named)


def _is_plain(thread: Thread, submission: Submission, added: list[Entry]) -> bool:
    """Whether it is the usual request: known messages, and then an answer or one new message."""
    question = history.final_question(submission)
    if added != ([question] if question else []):
        return False
    shown = {entry.id for entry in thread.transcript}
    return sum(entry.id not in shown for entry in submission.entries) == len(added)


class _Matcher:
    """Applies the rule above to one request.

    An *index* counts the request's messages, and a *position* the transcript's entries. An *own* id
    is one that the request has exactly once.
    """

    def __init__(self, thread: Thread, submission: Submission) -> None:
        self._thread, self._stored = thread, thread.transcript
        self._messages = messages = submission.messages
        self._resumes = submission.resumes
        self._retried = any(run.id == submission.run_id for run in thread.runs)
        self._fingerprint = derived_id(msgspec.json.encode([submission.run_id, messages]))
        self._positions = {entry.id: at for at, entry in enumerate(self._stored)}
        self._cut = {p.id for p in thread.parts if isinstance(p, Message | Turn) and p.cut}
        self._former = {d for p in thread.parts if type(p) is Message for d in p.earlier_digests}
        self._letters: dict[str | bytes, str] = {}
        self._sent = {i: self._letter(m.content) for i, m in enumerate(messages) if type(m) is User}
        self._said = {
            at: self._letter(entry.content)
            for at, entry in enumerate(self._stored)
            if is_user(entry)
        }
        self._final = len(messages) - 1 if len(messages) - 1 in self._sent else None
        self._own = {id for id, count in Counter(submission.message_ids).items() if count == 1}
        self._own.discard("")
        if self._ids_have_shifted():
            self._own.clear()
        self._replies = Replies(thread, messages, self._own)
        self._signs = Doubts(thread, messages, self._own, self._replies).signs()
        ids = {index: messages[index].id for index in (*self._sent, *self._replies.sent)}
        self._is_believed = not self._signs and self._own.issuperset(ids.values())
        self._known = {i: self._positions[id] for i, id in ids.items() if id in self._positions}
        self._recycled: set[int] = set()
        self._doubtful: set[int] = set()
        if not self._is_believed:
            self._match_despite_ids()

    def renamed(self) -> dict[int, ClientMessage]:
        """The messages by index, under the thread's ids, without the mere copies."""
        has_history = bool(self._known or (self._replies.located and not self._is_believed))
        ids = instructions.match(self._thread, self._messages, self._own, has_history)
        ids |= {index: self._stored[at].id for index, at in self._known.items()}
        copies = repair.copies(self._messages) if self._is_believed else self._echoes()
        dropped = copies - ids.keys()
        taken = history.message_ids(self._thread)
        opening = instructions.opening_length(self._messages)
        suspect = self._doubtful | self._recycled
        kept = {}
        for index, message in enumerate(self._messages):
            if index in dropped:
                continue
            id = ids.get(index, message.id)
            if index not in ids and isinstance(message, Said | Assistant):
                anew = index in suspect or index < opening or id not in self._own
                if not id or id in taken or (anew and self._looks_stale(message)):
                    id = self._new_id(index)
                taken.add(id)
            kept[index] = message if id == message.id else msgspec.structs.replace(message, id=id)
        return kept

    def _match_despite_ids(self) -> None:
        self._resent = self._sent_again()
        if self._final in self._resent:
            del self._sent[self._final]
            self._final = None
        self._known = self._replies.known | self._match_by_id()
        self._recycled = self._cut_ids_in_new_use()
        self._doubtful = self._disbelieved()
        self._match_by_text()

    def _letter(self, content: Content) -> str:
        return self._letters.setdefault(text_key(content), chr(len(self._letters)))

    def _looks_stale(self, message: Said | Assistant) -> bool:
        """Whether `history` would take it for a copy of what was cut, unless it gets a new id."""
        if message.id not in self._cut or self._replies.is_ours(message.id):
            return False
        return isinstance(message, Assistant) or _digest(message) in self._former

    def _new_id(self, index: int) -> str:
        """The same request makes the same ids, by which its retry is known."""
        return derived_id(f"{self._fingerprint}/{index}")

    def _ids_have_shifted(self) -> bool:
        """Whether an id now names another stored message, as when a client numbers a window."""
        texts = set(self._said.values())
        for index, letter in self._sent.items():
            message = self._messages[index]
            at = self._positions.get(message.id) if message.id in self._own else None
            if index == self._final or at is None or self._said.get(at) == letter:
                continue
            entry = self._stored[at]
            was_edited = isinstance(entry, Message) and _digest(message) in entry.earlier_digests
            reply = self._messages[index + 1 : index + 2]
            keeps_place = [m.id for m in reply] == [e.id for e in self._stored[at + 1 : at + 2]]
            if letter in texts and not (was_edited or keeps_place):
                return True
        return False

    def _sent_again(self) -> set[int]:
        """The repeats of a stored message, from a client that gives its id to nothing else."""
        uses: dict[str, list[int]] = {}
        for index in self._sent:
            uses.setdefault(self._messages[index].id, []).append(index)
        latest, located = max(self._said, default=None), self._replies.located
        again: set[int] = set()
        for id, indexes in uses.items():
            at = self._positions.get(id)
            if at is None or {self._sent[index] for index in indexes} != {self._said.get(at)}:
                continue
            is_sole = len(self._sent) == 1 and located.get(indexes[0] - 1, -1) > at
            # With a reply of its own, or after later messages, it was said again in earnest.
            again.update(
                index
                for index in (indexes if is_sole else indexes[1:])
                if index + 1 not in self._replies.sent and (at == latest or index != self._final)
            )
        return again

    def _match_by_id(self) -> dict[int, int]:
        known, last_reply = {}, -1
        for index, message in enumerate(self._messages):
            last_reply = max(last_reply, self._replies.located.get(index, -1))
            if index not in self._sent:
                continue
            at = self._positions.get(message.id) if message.id in self._own else None
            if index == next(reversed(self._sent)) and self._new_id(index) in self._positions:
                known[index] = self._positions[self._new_id(index)]
            elif at is not None and at in self._said:
                # An id that comes after the reply to its own message is being used again.
                is_copy = index != self._final and self._said[at] == self._sent[index]
                if at > last_reply or is_copy:
                    known[index] = at
        return known

    def _cut_ids_in_new_use(self) -> set[int]:
        """A stale copy of what was cut cannot come after a reply that is newer than itself."""
        ages = {p.id: n for n, p in enumerate(self._thread.parts) if isinstance(p, Message | Turn)}
        recycled, newest = set(), -1
        for index, message in enumerate(self._messages):
            if message.id in self._cut and newest > ages[message.id]:
                recycled.add(index)
            if (at := self._replies.located_last.get(index)) is not None:
                newest = max(newest, ages[self._stored[at].id])
        return recycled

    def _disbelieved(self) -> set[int]:
        """The user messages whose ids show neither that they are known nor that they are new."""
        last_sign = max(self._signs, default=-1)
        doubtful: set[int] = set()
        in_doubt = False
        for index in self._sent:
            id = self._messages[index].id
            if index in self._known:
                in_doubt = False
            else:
                is_used = id not in self._own or id in self._positions or index in self._recycled
                in_doubt |= is_used or index < last_sign
            if in_doubt:
                doubtful.add(index)
        return doubtful

    def _match_by_text(self) -> None:
        positions, after = list(self._said), -1
        waiting: list[int] = []
        for index in range(len(self._messages)):
            if index in self._doubtful:
                waiting.append(index)
            elif (at := self._known.get(index)) is not None:
                if waiting:
                    gap = positions[bisect_right(positions, after) : bisect_left(positions, at)]
                    self._pair(waiting, gap)
                after, waiting = max(after, at), []
        gap = positions[bisect_right(positions, after) :]
        if waiting and waiting[-1] == self._final:
            if (stop := self._regenerated(waiting, gap, after >= 0)) is not None:
                self._known[waiting[-1]], gap = gap[stop], gap[:stop]
            waiting.pop()
        self._pair(waiting, gap)
        self._match_out_of_order()

    def _spell(self, indexes: list[int], gap: list[int]) -> tuple[str, str]:
        return "".join(self._sent[i] for i in indexes), "".join(self._said[at] for at in gap)

    def _pair(self, indexes: list[int], gap: list[int]) -> None:
        for sent, stored in alignment.common(*self._spell(indexes, gap)).items():
            self._known[indexes[sent]] = gap[stored]

    def _regenerated(self, indexes: list[int], gap: list[int], has_footing: bool) -> int | None:
        """Which message of the gap the final one is. In doubt it is new, which deletes nothing."""
        sent, stored = self._spell(indexes, gap)
        # An answer is no regenerate, and may come with the message that led to the pause.
        if self._resumes and stored.endswith(sent):
            return len(stored) - 1
        is_alone = instructions.opening_length(self._messages) == indexes[-1]
        if is_alone or (stop := alignment.stops_at(sent, stored)) is None:
            return None
        reply = self._messages[indexes[-1] - 1]
        if isinstance(reply, Assistant) and reply.content and indexes[-1] - 1 not in self._known:
            came_before = reply.content == self._reply_before(gap[stop])
            if came_before != (reply.content == self._reply_before(len(self._stored))):
                return stop if came_before else None
        is_sure = self._retried or (has_footing and stored.startswith(sent))
        return stop if is_sure or not alignment.may_go_on(sent, stored) else None

    def _reply_before(self, position: int) -> str | None:
        entry = self._stored[position - 1] if position else None
        return entry.text if isinstance(entry, Turn) else None

    def _match_out_of_order(self) -> None:
        """A message that was refused at first is stored later than the client has it."""
        claimed, last = set(self._known.values()), max(self._known, default=-1)
        free: dict[str, list[int]] = {}
        for at, letter in self._said.items():
            if at not in claimed:
                free.setdefault(letter, []).append(at)
        for index in sorted(self._doubtful - self._known.keys()):
            if index < last and (same := free.get(self._sent[index])):
                self._known[index] = same.pop()

    def _echoes(self) -> set[int]:
        """The client's own copies of replies, of messages that were cut, and of its messages."""
        echoes = (repair.copies(self._messages) | self._resent) - self._known.keys()
        if self._stored and self._final is not None:
            echoes.discard(self._final)
        exchanges: dict[int, int] = {}
        exchange: int | None = OPENING
        is_stale = False
        for index, message in enumerate(self._messages):
            if index in echoes:
                continue
            if index in self._sent:
                exchange = self._known.get(index)
                is_old = index != self._final or (self._retried and len(self._sent) > 1)
                is_open = exchange is None and (index in self._doubtful or message.id in self._cut)
                is_stale = is_open and is_old and _digest(message) in self._former
            elif index not in self._replies.sent:
                continue
            elif exchange is not None:
                exchanges[index] = exchange
            if is_stale:
                echoes.add(index)
        adds_question = exchange is None and not is_stale
        if self._retried and self._cut and not adds_question:
            return echoes | exchanges.keys()  # A late retry may hold any reply that was cut since.
        return echoes | self._replies.copies(exchanges)


def _digest(message: ClientMessage | Said) -> str:
    assert isinstance(message, Said)
    return Message("", message.content).digest
