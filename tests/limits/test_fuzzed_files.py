"""Odd files, addresses and command lines give a clear error. Nothing here is ever connected to."""

import json
from contextlib import suppress
from urllib.parse import quote

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_hitl.cli import main
from agui_hitl.cli.credentials import api_keys_from
from agui_hitl.cli.proxy.files import read_rules, read_servers
from agui_hitl.cli.proxy.rules import Names, Rules
from agui_hitl.cli.proxy.toolsets import toolsets_for
from agui_hitl.cli.terminal import Unreadable
from agui_hitl.client import wire
from agui_hitl.core.errors import InvalidInput
from agui_hitl.stores import open_store
from agui_hitl.stores.postgres.url import PostgresUrl
from tests.cli.driving import run
from tests.cli.formats import SAMPLES
from tests.cli.histories import FORMS
from tests.limits.fuzzing import as_bytes, damaged, examples, garbled, joined, one_of

SERVERS = {
    "mcpServers": {
        "files": {"command": "a", "args": ["${NONE:-b}", 1], "env": {"A": "b"}, "cwd": "c"},
        "ledger": {"url": "https://ledger.example/sse", "headers": {"A": "b"}, "type": "sse"},
        "mail": {"command": "a", "includeTools": ["a*"], "excludeTools": ["b"], "disabled": False},
    }
}
RULES = {"allow": ["read_*"], "ask": ["files/[a-c]*"], "deny": ["drop"]}
STORES = (
    "postgresql://user:SECRET@a.example:5432,[::1]:1/db?schema=s&pool_size=2&sslmode=require",
    "redis://user:SECRET@a.example:6379/0?prefix=p&replicas=1",
    "redis+sentinel://:SECRET@a.example:26379,[::1]:1/name/0",
    "redis+cluster://:SECRET@a.example:6379,b.example:6379",
    "unix:///run/redis.sock?db=0",
    "sqlite:///folder/file.db",
)


def written(*samples):
    texts = [json.dumps(each) for each in samples]
    return (damaged(*samples).map(json.dumps) | garbled(*texts)).map(as_bytes)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file.json"


def values_in(text):
    with suppress(ValueError):
        return [json.loads(text)]
    with suppress(ValueError):
        return [[json.loads(line) for line in text.splitlines()]]
    return []


HISTORIES = [*SAMPLES.values(), *(each for text in FORMS.values() for each in values_in(text))]


@examples(250)
@given(damaged(*HISTORIES).map(json.dumps) | garbled(*FORMS.values()))
def test_a_damaged_history_is_unreadable_or_is_repaired_into_a_valid_one(text):
    repaired = run("check", "-", "-o", "-", input=as_bytes(text), code=(0, 2))
    if repaired.out:
        checked = run("check", "-", "--json", input=repaired.out, code=(0, 1)).json
        assert [each for each in checked["problems"] if each["kind"] == "refused"] == []
    else:
        assert "Error: standard input: " in repaired.err


@examples(80)
@given(data=written(SERVERS))
def test_an_odd_list_of_servers_gives_toolsets_or_names_the_fault(file, data):
    file.write_bytes(data)
    try:
        upstreams = read_servers(file)
        outcome = len(toolsets_for(upstreams, Rules(), 1)) == len(upstreams) > 0
    except (Unreadable, ValueError) as error:
        outcome = str(error).startswith((str(file), "Server "))
    assert outcome


@examples(100)
@given(data=written(RULES), tool=one_of("read_a", "drop", "a", "[", "x/y"))
def test_odd_rules_allow_a_tool_only_by_a_pattern_that_says_so(file, data, tool):
    file.write_bytes(data)
    with suppress(Unreadable):
        rules = read_rules(file)
        action = rules.action(Names("files", tool, [tool]))
        assert action == "deny" or tool not in rules.deny
        assert (
            action != "allow"
            or any(set(each) & set("*?[") for each in rules.allow)
            or (tool in rules.allow)
        )


@examples(60)
@given(data=written({"SECRET": {"id": "a", "roles": ["b"], "tenant": "c", "claims": {"d": 1}}}))
def test_an_odd_file_of_keys_is_refused_without_showing_a_key(file, data):
    file.write_bytes(data)
    try:
        outcome = callable(api_keys_from(str(file)))
    except ValueError as error:
        outcome = "SECRET" not in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"keys": {"SECRET": {"id": "a"}}}', "one level too many"),
        (b'{"SECRET": {"id": "a", "role": "b"}}', "a field other than id, roles"),
        (b'{"keys": {"tenant-SECRET": {"id": "a"}}}', "one level too many"),
        (b'{"a": {"id": "a"}, "Front desk": {"id": "SECRET"}}', "key number 2"),
        (b'{"SECRET\xff": {"id": "a"}}', "UTF-8"),
        (b'{"SECRET": {"id": "a", "claims": {"b": ' + b"[" * 100_000, "must hold"),
    ],
    ids=["wrapped", "misspelt", "like a field", "swapped", "bytes", "deep"],
)
def test_a_wrong_file_of_keys_gets_its_cause_and_no_key(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(ValueError, match=cause) as raised:
        api_keys_from(str(file))
    assert "SECRET" not in str(raised.value)


def test_keys_in_the_place_of_their_file_are_not_shown():
    with pytest.raises(ValueError, match="takes a file's path") as raised:
        api_keys_from('{"SECRET": {"id": "a"}}')
    assert "SECRET" not in str(raised.value)
    with pytest.raises(ValueError, match="No such file"):
        api_keys_from("${HOME}/keys.json")


def test_a_file_of_keys_may_begin_with_a_byte_order_mark(file):
    file.write_text('{"key": {"id": "a"}}', "utf-8-sig")
    assert api_keys_from(str(file)) is not None


@examples(200)
@given(garbled(*STORES))
def test_an_odd_store_url_gives_a_store_or_an_error_without_the_password(url):
    try:
        outcome = open_store(url) is not None
    except InvalidInput as error:
        outcome = "URL" in str(error) and "SECRET" not in str(error)
    assert outcome


@examples(40)
@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1))
def test_any_encoded_postgres_password_is_read_back(password):
    url = f"postgresql://user:{quote(password, safe='')}@a.example/db"
    assert PostgresUrl.parse(url).libpq["password"] == password


@examples(60)
@given(garbled("https://a.example:8000/prefix") | joined(*"a1:/@?[]#%\0é"))
def test_an_odd_address_of_a_service_has_a_host_or_is_refused(url):
    try:
        outcome = wire.base_url(url).host
    except ValueError as error:
        outcome = "must look like" in str(error)
    assert outcome


def numeric_options(command):
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from numeric_options(command.get_command(None, name))
    for option in command.params:
        if isinstance(option.type, click.types.IntParamType | click.types.FloatParamType):
            yield option


def test_every_number_on_the_command_line_has_a_range():
    options = list(numeric_options(main))
    assert len(options) > 12
    for option in options:
        endless = () if option.name == "wait" else ("inf", "1e300", "9" * 30)
        for text in ("nan", "-1", "-inf", "", "1,5", *endless):
            with pytest.raises(click.BadParameter):
                option.type.convert(text, option, None)


def test_a_wait_that_is_no_number_is_named_as_the_fault():
    refused = run("calls", "show", "key", "--wait", "nan", code=2)
    assert "'--wait': nan is not a number of seconds" in refused.err
