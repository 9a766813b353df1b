"""Telling which stored message each of a client's messages is, when its ids do not say.

Clients omit ids, give one id to many messages, or make up new ids for old messages. Such a request
is rewritten here with the thread's ids, so that `history` can go by ids alone.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import replace

import msgspec

from agui_hitl.agui import alignment, history, instructions, repair
from agui_hitl.agui.history import Submission
from agui_hitl.agui.messages import Assistant, ClientMessage, Said, User, text_key
from agui_hitl.core.calls import Content
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import derived_id

_OPENING = -1
"""Stands for the user message of an exchange that has none."""


def compare(thread: Thread, submission: Submission) -> tuple[Submission, list[Entry]]:
    """Return the request with the thread's ids, and the entries that it adds."""
    if not submission.has_loose_ids:
        added = history.new_entries(thread, submission)
        if thread.is_new or _is_plain(thread, submission, added):
            return submission, added
    messages = _Matcher(thread, submission).renamed()
    tools = [tool.name for tool in submission.setup.client_tools]
    entries = repair.words(messages)
    named = replace(
        submission,
        entries=entries,
        instructions=instructions.among(entries),
        whole_history=lambda: repair.transcript(messages, tools, submission.resumes),
        message_ids=[message.id for message in messages],
    )
    return named, history.new_entries(thread, named)


def _is_plain(thread: Thread, submission: Submission, added: list[Entry]) -> bool:
    """Whether it is the usual request: known messages, and then an answer or one new message."""
    question = history.final_question(submission)
    if added != ([question] if question else []):
        return False
    stored = instructions.among(thread.transcript) if submission.instructions else ()
    return {entry.id for entry in stored}.issuperset(each.id for each in submission.instructions)


class _Matcher:
    """Matches by id where an id can be believed, and between those by text and order.

    An *index* counts the request's messages, and a *position* the transcript's entries.
    """

    def __init__(self, thread: Thread, submission: Submission) -> None:
        self._thread, self._stored = thread, thread.transcript
        self._messages = messages = submission.messages
        self._ours = f"{thread.head.nonce}-"
        self._positions = {entry.id: at for at, entry in enumerate(self._stored)}
        self._cut = {p.id for p in thread.parts if isinstance(p, Message | Turn) and p.cut}
        self._own = {id for id, count in Counter(submission.message_ids).items() if count == 1}
        self._own.discard("")
        self._retried = any(run.id == submission.run_id for run in thread.runs)
        self._fingerprint = derived_id(msgspec.json.encode([submission.run_id, messages]))
        self._letters: dict[str | bytes, str] = {}
        self._sent = {i: self._letter(m.content) for i, m in enumerate(messages) if type(m) is User}
        self._said = {
            at: self._letter(entry.content)
            for at, entry in enumerate(self._stored)
            if is_user(entry)
        }
        self._final = len(messages) - 1 if len(messages) - 1 in self._sent else None
        self._resumes = submission.resumes
        if self._ids_have_shifted():
            self._own.clear()
        self._known: dict[int, int] = {}
        self._match_by_id()
        self._holds_our_ids = any(
            messages[index].id.startswith(self._ours) for index in self._known
        )
        self._doubtful = self._doubtful_questions()
        self._match_by_text()

    def renamed(self) -> list[ClientMessage]:
        """The messages under the thread's ids, without those that only echo the thread."""
        ids = instructions.match(self._thread, self._messages, self._own)
        ids |= {index: self._stored[at].id for index, at in self._known.items()}
        dropped = self._echoes() - ids.keys()
        taken = history.message_ids(self._thread)
        opening = instructions.opening_length(self._messages)
        kept = []
        for index, message in enumerate(self._messages):
            if index in dropped:
                continue
            id = ids.get(index, message.id)
            if index not in ids and isinstance(message, Said | Assistant):
                # A cut id marks a stale copy, unless the client is likely to have used it anew.
                anew = index in self._doubtful or index < opening or id not in self._own
                if not id or id in taken or (anew and id in self._cut and not self._is_ours(id)):
                    id = self._new_id(index)
                taken.add(id)
            kept.append(message if id == message.id else msgspec.structs.replace(message, id=id))
        return kept

    def _letter(self, content: Content) -> str:
        return self._letters.setdefault(text_key(content), chr(len(self._letters)))

    def _is_ours(self, id: str) -> bool:
        return id.startswith(self._ours)

    def _new_id(self, index: int) -> str:
        """The same request makes the same ids, by which its retry is known."""
        return derived_id(f"{self._fingerprint}/{index}")

    def _ids_have_shifted(self) -> bool:
        """Whether an id now names another stored message, as when a client numbers a window."""
        if not self._thread.is_new and any(map(self._is_ours, self._own)):
            return False  # A client that numbers its messages would have numbered the replies too.
        texts = set(self._said.values())
        for index, letter in self._sent.items():
            message = self._messages[index]
            at = self._positions.get(message.id) if message.id in self._own else None
            if index == self._final or at is None or self._said.get(at) == letter:
                continue
            entry = self._stored[at]
            was_edited = isinstance(entry, Message) and _digest(message) in entry.earlier_digests
            if letter in texts and not was_edited:
                return True
        return False

    def _match_by_id(self) -> None:
        by_call = {
            call.id: at
            for at, entry in enumerate(self._stored)
            if isinstance(entry, Turn) and self._is_ours(entry.id)
            for call in entry.calls
        }
        last_question, last_turn = max(self._sent, default=None), -1
        for index, message in enumerate(self._messages):
            believed = message.id in self._own or self._is_ours(message.id)
            at = self._positions.get(message.id) if believed else None
            if isinstance(message, Assistant):
                if at is None and message.tool_calls:
                    at = by_call.get(message.tool_calls[0].id)
                if at is not None and isinstance(self._stored[at], Turn):
                    self._known[index], last_turn = at, max(at, last_turn)
            elif index == last_question and self._new_id(index) in self._positions:
                self._known[index] = self._positions[self._new_id(index)]
            elif index in self._sent and at is not None and at in self._said:
                # An id that comes after the reply to its own message is being used again.
                is_copy = index != self._final and self._said[at] == self._sent[index]
                if at > last_turn or is_copy:
                    self._known[index] = at

    def _doubtful_questions(self) -> set[int]:
        """The user messages whose ids show neither that they are known nor that they are new."""
        if not self._sent:
            return set()
        replies = {i: m for i, m in enumerate(self._messages) if isinstance(m, Assistant)}
        names_replies = any(
            m.content and i not in self._known and not self._is_ours(m.id) and m.id not in self._cut
            for i, m in replies.items()
        )
        first = next(iter(self._sent))
        keeps_ids = first in self._known or self._messages[first].id in self._cut
        ages = {p.id: n for n, p in enumerate(self._thread.parts) if isinstance(p, Message | Turn)}
        doubtful: set[int] = set()
        follows_doubt, newest_reply = False, -1
        for index, message in enumerate(self._messages):
            if index in replies and index in self._known:
                newest_reply = max(newest_reply, ages[self._stored[self._known[index]].id])
            if index not in self._sent:
                continue
            if index in self._known:
                follows_doubt = False
            elif message.id not in self._own or message.id in self._positions:
                follows_doubt = True
            elif message.id in self._cut:
                # A stale copy cannot come after a reply that is newer than itself.
                follows_doubt = names_replies or newest_reply > ages[message.id]
            elif index != self._final:
                # One that has kept our ids, or sends no reply at all, is believed that it is new.
                was_answered = index + 1 in replies and not (keeps_ids and self._holds_our_ids)
                follows_doubt = was_answered or (bool(replies) and not keeps_ids)
            if follows_doubt:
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
        echoes = repair.copies(self._messages) - self._known.keys()
        if self._stored and self._final is not None:
            echoes.discard(self._final)
        former = {
            digest
            for part in self._thread.parts
            if isinstance(part, Message) and part.role == "user"
            for digest in part.earlier_digests
        }
        texts = {entry.text for entry in self._stored if isinstance(entry, Turn)}
        unseen = self._unseen_replies()
        # An id of its own shows that a client wrote a reply, but only if it is up to date.
        is_behind = self._retried or any(message.id in self._cut for message in self._messages)
        may_write_replies = self._holds_our_ids and not is_behind
        exchange: int | None = _OPENING
        is_stale = False
        for index, message in enumerate(self._messages):
            if index in self._sent and index not in echoes:
                exchange = self._known.get(index)
                is_old = index != self._final or (self._retried and len(self._sent) > 1)
                is_open = exchange is None and index in self._doubtful
                if is_stale := bool(is_open and is_old and former and _digest(message) in former):
                    echoes.add(index)
            elif isinstance(message, Assistant):
                text, lacked = message.content or "", unseen.get(exchange, ())
                if may_write_replies and message.id in self._own:
                    is_echo = any(reply.startswith(text) for reply in lacked)
                else:
                    is_echo = bool(lacked) or (exchange is not None and text in texts)
                if is_stale or is_echo:
                    echoes.add(index)
        return echoes

    def _unseen_replies(self) -> dict[int | None, list[str]]:
        """The turns that the client does not hold by id, by the position of their user message."""
        held, exchange = set(self._known.values()), _OPENING
        unseen: dict[int | None, list[str]] = {}
        for at, entry in enumerate(self._stored):
            if at in self._said:
                exchange = at
            elif isinstance(entry, Turn) and at not in held:
                unseen.setdefault(exchange, []).append(entry.text)
        return unseen


def _digest(message: ClientMessage) -> str:
    assert isinstance(message, Said)
    return Message("", message.content).digest
