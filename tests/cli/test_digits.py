"""An edit reaches the request's body with its numbers as they were typed."""

import httpx2
import pytest

EDIT = '{"amount": 12345678901234567.890}'


@pytest.fixture
def sent(monkeypatch):
    """Returns all the bodies that the command has sent, without spaces."""
    bodies, send = [], httpx2.Client.send

    def record(client, request, **options):
        bodies.append(request.read().decode())
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.Client, "send", record)
    return lambda: "".join(bodies).replace(" ", "")


@pytest.mark.parametrize("reason", ["Agreed.", "Not UTF-8: \udcff"], ids=ascii)
def test_an_edit_and_a_context_given_as_options(shop, sent, reason):
    approval_id, _ = shop.pause()
    options = ["--args", EDIT, "--context", "[19.90]", "--reason", reason]
    assert "approved" in shop.cli("approvals", "approve", approval_id, *options).out
    assert '"editedArgs":{"amount":12345678901234567.890}' in sent()
    assert '"context":[19.90]' in sent()


def test_an_edit_typed_in_the_chat(either, sent):
    either.cli("chat", input=f'refund {{"amount": 5}}\ne\n{EDIT}\n')
    assert '"editedArgs":{"amount":12345678901234567.890}' in sent()
