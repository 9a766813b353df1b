"""Writing down what a client is told of each call, in whichever form, as a `told` line."""

from msgspec import json

_OPEN = ("pending", "waiting", "ready", "running")


class Witness:
    def __init__(self, record, story, count_approval):
        self.on_progress = lambda: None
        """Called when some call has moved on."""
        self._record = record
        self._story = story
        self._count_approval = count_approval
        self._ids = set()
        self._heard = set()
        self._stages = set()

    def approval(self, approval, **more):
        """From the approvals API, or from a card."""
        self._write(**facts_of(approval), **more)

    def keyed_call(self, call):
        facts = {"id": call["approvalId"], "args": call["args"], "status": None}
        self._write(**facts, **_ending(call["status"], call.get("result")))

    def snapshot(self, messages):
        calls = {call["id"]: call for message in messages for call in message.get("toolCalls", ())}
        for message in messages:
            if message["role"] == "tool" and message["toolCallId"] in calls:
                call = calls[message["toolCallId"]]["function"]
                self._call(call | message.get("metadata", {}) | {"result": message["content"]})
        for step in subcalls(messages):
            self._call(step)

    def _call(self, call):
        if call["name"] in ("billing", "confirm_changes") or "joined" in call:
            return
        receipt = call.get("approval", {})
        facts = {"id": receipt.get("id"), "status": receipt.get("status")}
        args = json.decode(call["arguments"])
        self._write(**facts, args=args, **_ending(call["status"], call.get("result")))

    def _write(self, **facts):
        order = facts["args"]["order"]
        if facts["id"] and facts["id"] not in self._ids and facts["status"] != "allowed":
            self._ids.add(facts["id"])
            self._count_approval()
        if (stage := (order, facts["status"], facts.get("outcome"))) not in self._stages:
            self._stages.add(stage)
            self.on_progress()
        # Every snapshot repeats the whole thread.
        if (text := json.encode(facts)) not in self._heard:
            self._heard.add(text)
            self._record.write("told", self._story, order=order, **facts)


def facts_of(approval):
    outcome = approval.get("outcome") or {"status": "pending"}
    return {
        "id": approval["id"],
        "args": approval["args"],
        "status": approval.get("status", "pending"),
        "revision": approval.get("revision", 0),
        "votes": [vote["by"] for vote in approval.get("votes", ())],
        **_ending(outcome["status"], outcome.get("result")),
    }


def _ending(outcome, result):
    return {} if outcome in _OPEN else {"outcome": outcome, "result": result}


def subcalls(messages):
    work = [each["content"] for each in messages if each.get("activityType") == "subagent_work"]
    return [step for each in work for step in each["steps"] if step["type"] == "call"]


def flaws_in(snapshot):
    """Why a snapshot could not be a provider's history, once its open calls were closed."""
    if len({message["id"] for message in snapshot}) < len(snapshot):
        yield "Two messages have one id."
    waiting = set()
    for message in snapshot:
        calls = message.get("toolCalls", ())
        if any(call["function"]["name"] == "confirm_changes" for call in calls):
            continue
        if message["role"] == "assistant":
            if waiting:
                yield f"The model went on without the results of {sorted(waiting)}."
            waiting = {call["id"] for call in calls}
        elif message["role"] == "tool":
            if message["toolCallId"] not in waiting:
                yield f"The result of {message['toolCallId']} does not follow its call."
            waiting.discard(message["toolCallId"])
