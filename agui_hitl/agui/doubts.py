"""Finding what shows that a client does not keep its ids, although each of them is unique."""

from collections.abc import Collection, Iterator, Sequence

from agui_hitl.agui.messages import Assistant, ClientMessage, User, text_key
from agui_hitl.agui.replies import OPENING, Replies
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.thread import Thread


class Doubts:
    """Looks through one request. Equal words alone are no sign, since people repeat themselves.

    An *index* counts the request's messages, and a *position* the transcript's entries.
    """

    def __init__(
        self,
        thread: Thread,
        messages: Sequence[ClientMessage],
        own_ids: Collection[str],
        replies: Replies,
    ) -> None:
        self._thread, self._messages, self._replies = thread, messages, replies
        self._positions = {entry.id: at for at, entry in enumerate(thread.transcript)}
        self._said = {
            at: text_key(entry.content)
            for at, entry in enumerate(thread.transcript)
            if is_user(entry)
        }
        self._sent = {i: text_key(m.content) for i, m in enumerate(messages) if type(m) is User}
        self._named = {
            index: at
            for index in self._sent
            if messages[index].id in own_ids
            and (at := self._positions.get(messages[index].id)) in self._said
        }

    def signs(self) -> set[int]:
        """The indexes of the messages that give the client away."""
        return {*self._renamed(), *self._reused(), *self._never_stored()}

    def _renamed(self) -> Iterator[int]:
        """Replies that stand in a stored exchange, of which some message has another id."""
        replies, stored, said = self._replies, self._thread.transcript, self._said
        latest = {text: at for at, text in said.items()}
        pairs = {(text, reply): at for at, text in said.items() for reply in replies.spoken(at)}
        opening = replies.spoken(self._lead_in())
        question, reached = None, OPENING
        for index, message in enumerate(self._messages):
            if index in self._sent:
                question, reached = index, max(reached, self._named.get(index, OPENING))
            if index not in replies.sent:
                continue
            at = replies.known.get(index)
            if at is not None and stored[at].id != message.id:
                is_sign = True
            elif question is None:
                is_sign = at is None and replies.text(index) in opening
            elif question in self._named:
                is_sign = at is None and replies.fits(index, self._named[question])
            elif replies.is_ours(message.id):
                # We wrote it, so we have had the message that it answers.
                text = self._sent[question]
                twin = latest.get(text, OPENING) if at is None else replies.exchange(at)
                is_sign = twin > reached and said[twin] == text
            else:
                pair = self._sent[question], replies.text(index)
                is_sign = at is None and pairs.get(pair, OPENING) > reached
            if is_sign:
                yield index

    def _lead_in(self) -> int:
        """The exchange that a request which opens with a reply would have to start in."""
        first = self._named.get(next(iter(self._sent), -1), len(self._thread.transcript))
        return self._replies.exchange(first - 1)

    def _reused(self) -> Iterator[int]:
        """Messages with the id of another one, which may have been cut since."""
        parts = [part for part in self._thread.parts if isinstance(part, Message | Turn)]
        ages = {part.id: age for age, part in enumerate(parts)}
        newest = -1
        for index, message in enumerate(self._messages):
            if self._replies.is_ours(message.id):
                if index in self._replies.known:
                    newest = max(newest, ages.get(message.id, -1))
            elif index in self._named:
                is_same = self._said[self._named[index]] == self._sent[index]
                if ages[message.id] < newest and (not is_same or message is self._messages[-1]):
                    yield index
            elif isinstance(message, User | Assistant) and index not in self._replies.known:
                is_overtaken = ages.get(message.id, newest) < newest
                if is_overtaken or message.id in self._positions:
                    yield index

    def _never_stored(self) -> Iterator[int]:
        """Unknown replies before a cut message. Had the client written them, we would know them."""
        had = {part.id for part in self._thread.parts if isinstance(part, Message | Turn)}
        cut = had - self._positions.keys()
        last = max((index for index in self._sent if self._messages[index].id in cut), default=-1)
        for index, reply in self._replies.sent.items():
            is_unknown = reply.id not in had and not self._replies.is_ours(reply.id)
            if index < last and reply.content and is_unknown:
                yield index
