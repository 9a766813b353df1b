"""Clients that keep their history otherwise than AG-UI's JavaScript client does."""

import json
from collections.abc import Callable

from ..catalog import Source, scenario
from ..history import text_of
from ..replies import reply
from ..scene import Scene
from ..tab import new_id
from ..verdicts import Json, NotApplicable, require


@scenario(Source.CONVENTION)
async def missing_message_ids(s: Scene) -> None:
    """If a server takes user messages without ids, as AG-UI's .NET client sends them, it loses
    and doubles none."""

    def strip(message: Json) -> None:
        if message["role"] == "user":
            del message["id"]

    _expect_each_once(s, await _converse(s, strip))


@scenario(Source.CONVENTION)
async def one_id_for_user(s: Scene) -> None:
    """If a server tells apart user messages that share an id, as AG-UI's Kotlin client sends them,
    it loses and doubles none."""

    def share(message: Json) -> None:
        if message["role"] == "user":
            message["id"] = "user-1"

    said = await _converse(s, share)
    if len(said) == 1:
        raise NotApplicable("the target takes one id for one message, as the specification says")
    _expect_each_once(s, said)


@scenario(Source.CONVENTION)
async def new_ids_each_request(s: Scene) -> None:
    """If a server takes a history whose ids are made afresh for each request, it loses and doubles
    no message."""
    _expect_each_once(s, await _converse(s, lambda message: message.update(id=new_id())))


@scenario(Source.CONVENTION)
async def changed_system_message(s: Scene) -> None:
    """A client's changed system message replaces its earlier one, under the same id or a new."""
    seen = []
    for message_id, language in ("first", "French"), ("first", "German"), ("second", "Polish"):
        system = {"id": message_id, "role": "system", "content": f"Reply in {language}."}
        rest = [message for message in s.tab.transcript.messages if message["role"] != "system"]
        s.tab.transcript.messages = [system, *rest]
        await s.tab.say("Hello.")
        seen.append(language)
        sent = [each for each in seen if each in json.dumps(s.history)]
        if seen == [language] and not sent:
            raise NotApplicable("the target gives the model no system message of a client")
        require(sent == [language], f"the page asks for {language}, the model {sent}", s.history)


async def _converse(s: Scene, change_id: Callable[[Json], None]) -> list[str]:
    """Chat with an approval and a repeated message, and return what the model heard."""
    s.tab.takes_snapshots = False

    async def send() -> None:
        request = s.tab.request()
        for message in request["messages"]:
            change_id(message)
        if (await s.tab.attempt(request)).failed:
            raise NotApplicable("the target refuses such ids")

    s.model.will(reply(s.gated()))
    s.tab.write("One.")
    await send()
    s.tab.choose(s.tab.card, True)
    await send()
    for text in "Two.", "One.":
        s.tab.write(text)
        await send()
    return [text_of(m).partition(" ")[0] for m in s.history if m["role"] == "user"]


def _expect_each_once(s: Scene, said: list[str]) -> None:
    require(said == ["One.", "Two.", "One."], f"the model was sent {said}", s.history)
    s.expect_told()
    s.expect_reply()
