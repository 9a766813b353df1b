import json
import os
import resource
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import jwt
import pytest

from tests.cli.driving import COMMAND, KEYS, Shop, run, until
from tests.support.chat import parse
from tests.support.processes import Served

PROGRAM = """
from agui_hitl import Agent, Service
from agui_hitl.testing import ScriptedModel

agent = Agent(ScriptedModel("Hello."), name="greeter")
other = Agent(ScriptedModel(), name="other")
number = 1
"""
SINGLE_SIGN_ON = "--oidc-issuer http://127.0.0.1 --oidc-client-id inbox"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "greeter_app.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("greeter_app", None)


def get(server, path, **headers):
    return httpx.get(server.url + path, headers=headers, verify=False, trust_env=False, timeout=60)


@pytest.mark.parametrize("as_file", [False, True])
def test_an_agent_is_served_from_the_working_directory_or_a_file(folder, as_file):
    target = f"{folder}/greeter_app.py:agent" if as_file else "greeter_app:agent"
    with Served(target, cwd=None if as_file else folder) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert "Hello." in run("chat", server.url, input="Hi\n").out


def test_the_only_service_of_a_module_needs_no_name():
    with Served("tests.cli.shop") as server:
        assert [each["name"] for each in get(server, "/agents").json()["items"]] == [
            "default",
            "slow",
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent:agent", "There is no module absent"),
        ("absent.py:agent", "There is no file absent.py"),
        ("./greeter_app:agent", "cannot be imported"),
        ("greeter_app:agnet", "nothing named 'agnet'. Try greeter_app:agent or greeter_app:other"),
        ("greeter_app:number", "of type int, not a Service or an Agent"),
        ("greeter_app", "Name what to serve"),
        ("json:loads", "json holds no Service or Agent"),
        ("greeter_app:agent --store mysql://user:secret@db", "The store URL must start with"),
        ("greeter_app:agent --host 0.0.0.0", "--allow-unauthenticated"),
        ("greeter_app:agent --api-keys-file absent.json", "Cannot read absent.json"),
        ("greeter_app:agent --jwt-issuer me", "need AGUI_HITL_JWT_SECRET or --jwks-url"),
        ("greeter_app:agent --jwt-id-claim oid", "need AGUI_HITL_JWT_SECRET or --jwks-url"),
        ("greeter_app:agent --jwks-url http://127.0.0.1/keys", "needs --jwt-issuer"),
        ("greeter_app:agent --public-url example.com", "public_url must look like"),
        ("greeter_app:agent --oidc-id-claim oid", "needs --oidc-issuer and --oidc-client-id"),
        (f"greeter_app:agent {SINGLE_SIGN_ON}", "needs AGUI_HITL_OIDC_SESSION_SECRET"),
        (
            "greeter_app:agent --jwks-url http://127.0.0.1/keys --api-keys-file k",
            "one kind of auth",
        ),
    ],
)
def test_a_bad_start_names_its_cause(folder, arguments, message):
    error = run("serve", *arguments.split(), code=1).err
    assert message in error
    assert "secret@" not in error


@pytest.mark.parametrize(
    "keys", ["hunter2", '{"hunter2": "me"}', '{"hunter2 ": {"id": "me"}}', "{}"]
)
def test_bad_api_keys_are_refused_without_being_shown(folder, keys):
    error = run("serve", "greeter_app:agent", env={"AGUI_HITL_API_KEYS": keys}, code=1).err
    assert "key" in error.lower()
    assert "hunter2" not in error


@pytest.mark.parametrize(
    ("secret", "message"), [("hunter2", "at least 32 bytes"), ("hunter2" * 5, "--public-url")]
)
def test_single_sign_on_needs_a_long_secret_and_an_address(folder, secret, message):
    env = {"AGUI_HITL_OIDC_SESSION_SECRET": secret}
    error = run("serve", "greeter_app:agent", *SINGLE_SIGN_ON.split(), env=env, code=1).err
    assert message in error
    assert "hunter2" not in error


def test_an_error_in_the_program_is_shown_from_its_own_line(folder):
    (folder / "broken_app.py").write_text("\nimport absent_library\n")
    error = run("serve", "broken_app:agent", code=1).err
    assert 'broken_app.py", line 2' in error
    assert "No module named 'absent_library'" in error
    assert "importlib" not in error


def test_a_port_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = run("serve", "greeter_app:agent", "--port", port, code=1).err
    assert f"port {port}: Address already in use." in error


def test_without_auth_only_loopback_names_are_answered(shop, office):
    assert get(shop, "/threads", Host=f"localhost:{shop.port}").status_code == 200
    refused = get(shop, "/threads", Host=f"rebound.example:{shop.port}")
    assert (refused.status_code, refused.json()["code"]) == (403, "host_not_allowed")
    assert office.http("GET", "/threads", {"Host": "agents.example"}).status_code == 200


def test_only_the_openapi_document_is_served(shop):
    assert "/approvals" in get(shop, "/openapi.json").json()["paths"]
    assert [get(shop, path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_settings_come_from_variables_and_reach_every_worker(tmp_path):
    env = {
        "AGUI_HITL_WORKERS": 2,
        "AGUI_HITL_STORE": f"sqlite:///{tmp_path}/chosen.db",
        "AGUI_HITL_PAUSE": "interrupt",
        "AGUI_HITL_CORS": "http://localhost:1 http://localhost:2",
        "AGUI_HITL_RETENTION": 3,
        "AGUI_HITL_ALLOW_UNAUTHENTICATED": 1,
    }
    with Shop(tmp_path, env=env) as shop:
        until(lambda: shop.log.count("startup complete") == 2)
        body = shop.body('refund {"amount": 5}')
        headers = {"Accept": "*/*", "Origin": "http://localhost:2", "Host": "proxied.example"}
        response = shop.http("POST", "/", headers, json=body)
        assert response.headers["access-control-allow-origin"] == "http://localhost:2"
        assert parse(response.text)[-1]["outcome"]["type"] == "interrupt"
        until(lambda: shop.thread(body["threadId"]).get("code") == "not_found")
    assert [path.name for path in tmp_path.glob("*.db")] == ["chosen.db"]


def test_the_programs_own_service_gets_the_overrides(tmp_path):
    (tmp_path / "own.py").write_text(
        "from agui_hitl import Agent, Service\n"
        "from agui_hitl.testing import ScriptedModel, call\n"
        "async def count() -> str:\n"
        "    return f'{len((await service.threads.list()).items)} thread'\n"
        "service = Service(Agent(ScriptedModel(call('count'), 'Ok.'), tools=[count]))\n"
    )
    with Served("own:service", "--store", "sqlite:///chosen.db", cwd=tmp_path) as server:
        assert "1 thread" in run("chat", server.url, input="Count.\n").out


def test_api_keys_from_a_file(tmp_path):
    (tmp_path / "keys.json").write_text(json.dumps(KEYS))
    with Shop(tmp_path, "--api-keys-file", "keys.json", token="approver-key") as shop:
        assert shop.http("GET", "/me").json()["roles"] == ["finance", "operator"]
        assert get(shop, "/me").status_code == 401


def test_jwt_with_a_secret(tmp_path):
    secret, claims = "s" * 32, {"sub": "approver", "iss": "me", "exp": time.time() + 3600}
    options = ["--jwt-issuer", "me", "--jwt-audience", "shop", "--jwt-roles-claim", "groups"]
    token = jwt.encode(claims | {"aud": "shop", "groups": ["finance"]}, secret)
    with Shop(tmp_path, *options, env={"AGUI_HITL_JWT_SECRET": secret}, token=token) as shop:
        assert shop.http("GET", "/me").json()["roles"] == ["finance"]
        foreign = jwt.encode(claims | {"aud": "other"}, secret)
        assert "audience" in shop.cli("threads", "list", token=foreign, code=1).err


def test_jwt_with_other_claims_for_the_id_and_the_audience(tmp_path):
    secret, claims = "s" * 32, {"sub": "opaque", "iss": "me", "exp": time.time() + 3600}
    options = ["--jwt-issuer", "me", "--jwt-audience", "shop"]
    options += ["--jwt-id-claim", "username", "--jwt-audience-claim", "client_id"]
    token = jwt.encode(claims | {"client_id": "shop", "username": "approver"}, secret)
    with Shop(tmp_path, *options, env={"AGUI_HITL_JWT_SECRET": secret}, token=token) as shop:
        assert shop.http("GET", "/me").json()["id"] == "approver"


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_waits_for_a_running_tool_and_not_for_a_stalled_client(tmp_path, workers):
    with Shop(tmp_path, "--workers", workers) as shop, ThreadPoolExecutor() as pool:
        until(lambda: shop.log.count("startup complete") == workers)
        approval_id, thread_id = shop.pause("ship")
        body = shop.body("", thread_id) | {"messages": []}
        body["resume"] = [{"interruptId": approval_id, "status": "resolved", "payload": True}]
        with socket.create_connection(("127.0.0.1", shop.port), timeout=120) as uploader:
            head = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue"
            uploader.sendall(f"{head}\r\n\r\n".encode())
            assert b"100 Continue" in uploader.recv(100)
            answer = pool.submit(shop.http, "POST", "/", {"Accept": "*/*"}, json=body)
            try:
                until(lambda: shop.ran(thread_id))
                shop.terminate(wait=False)
                assert uploader.recv(100) == b""
                with pytest.raises(httpx.ConnectError):
                    get(shop, "/health")
                assert shop.process.poll() is None
            finally:
                (tmp_path / "arrived").touch()
        assert parse(answer.result().text)[-1]["type"] in ("RUN_FINISHED", "RUN_ERROR")
        shop.wait()
        assert "Traceback" not in shop.log
        assert shop.start().idle(thread_id)["messages"][-1]["content"] == "Told: shipped"
        assert shop.ran() == ["left"]


def test_a_client_that_reads_nothing_cannot_block_the_exit(tmp_path):
    with Shop(tmp_path) as shop, socket.socket() as reader:
        big = {"threadId": "big", "messages": [{"id": "1", "role": "user", "content": "x" * 7**8}]}
        assert shop.http("POST", "/threads/import", json=big).status_code == 201
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", shop.port))
        reader.sendall(b"GET /threads/big HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reader.recv(12) == b"HTTP/1.1 200"
        shop.terminate()
        assert "Application shutdown complete" in shop.log


def test_help_lists_every_verb_without_loading_one():
    verbs = ["demo", "serve", "chat", "approvals", "audit", "threads", "replay", "check"]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*COMMAND, "--help"], capture_output=True, text=True, env=env, check=True)
    for verb in verbs:
        assert f"\n  {verb} " in done.stdout
        assert "Usage:" in run(verb, "--help").out
    assert not {"uvicorn", "httpx2", "openai"} & set(done.stderr.split())


def test_the_limit_on_open_files_is_raised(tmp_path):
    (tmp_path / "app.py").write_text("from agui_hitl import Agent\nagent = Agent('gpt-4.1')\n")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        with Served("app:agent", cwd=tmp_path) as server:
            raised, _ = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert raised == min(hard, 65_536)
