"""A client for the random tests, which come upon every order of events."""

from tests.support.chat import Chat


class Tab(Chat):
    """Keeps no activities, since the service promises them no place in a client's list."""

    def take(self, body, events):
        kept = (event for event in events if not event["type"].startswith("ACTIVITY_"))
        return super().take(body, list(map(_without_activities, kept)))


def _without_activities(event):
    if event["type"] != "MESSAGES_SNAPSHOT":
        return event
    return event | {"messages": [each for each in event["messages"] if each["role"] != "activity"]}
