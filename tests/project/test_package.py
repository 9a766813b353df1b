"""What is public, and that the package works when it is installed elsewhere."""

import ast
import importlib
import inspect
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from textwrap import dedent
from typing import TypeVar, get_args, get_origin, get_type_hints

import pytest
from openai import AsyncOpenAI

from agui_hitl.notify import Apprise, Slack
from agui_hitl.types import Store

ROOT = Path(__file__).parents[2]
PUBLIC = {
    "agui_hitl": "Agent Approval ApprovalEvent Caller Error Limits Model ModelRouter OpenAIModel "
    "RunContext Service Tool ToolContext ToolOutput Toolset Webhook ask_user tool",
    "agui_hitl.auth": "ApiKeys JWT OIDC",
    "agui_hitl.client": "AsyncClient Client",
    "agui_hitl.errors": "Conflict Error Forbidden InvalidInput ModelError NotFound OutcomeUnknown "
    "RateLimited StoreError TooLarge Unauthenticated Unavailable",
    "agui_hitl.models": "CallDelta Model ModelCall ModelEvent ModelRequest OpenAIModel "
    "ReasoningDelta Reply TextDelta",
    "agui_hitl.policy": "Policy Proposal Verdict allow ask ask_for ask_unless deny deny_tools "
    "deny_unless",
    "agui_hitl.testing": "MemoryStore ProviderRequest ScriptedModel StrictProvider call think",
    "agui_hitl.types": """
        AnswerCallback ApprovalEvent ApprovalFilter ApprovalPage ApprovalRecord ApprovalSort
        ApprovalStatus Approvals Audit AuditEntry Call CallDelta CallStatus Caller Calls Choice
        Commit Content DepsFactory Document Duration Enabled Entry Erasure Hook Instructions
        JournalEntry Json KeyedCall Message Model ModelCall ModelEvent ModelRequest Outcome Page
        Pause Policy Predicate Proposal ReasoningDelta Record Reply Rewritten Router RuleRecord
        RunContext RunRecord RunStatus Status Store TextDelta ThreadEvent ThreadExport ThreadRecord
        ThreadStatus ThreadSummary Threads Tool ToolContext ToolSpec Toolset Turn Usage Verdict
        VersionConflict VoteRecord
    """,
}


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names(module):
    assert sorted(importlib.import_module(module).__all__) == PUBLIC[module].split()


def is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] == "agui_hitl"


def exported():
    modules = map(importlib.import_module, PUBLIC)
    named = [getattr(module, name) for module in modules for name in module.__all__]
    return [*named, Apprise, Slack]


def public_api():
    """Each exported class and function, with the classes' methods and properties, by name."""
    found = {}
    for value in exported():
        if is_ours(value) and (inspect.isclass(value) or inspect.isfunction(value)):
            found[value.__qualname__] = value
        for owner in filter(is_ours, value.__mro__) if inspect.isclass(value) else ():
            for name, member in dict(vars(owner)).items():
                for wrapped in ("fget", "func", "__func__"):
                    member = getattr(member, wrapped, member)
                is_public = not name.startswith("_") or name == "__init__"
                if is_public and inspect.isfunction(member) and is_ours(member):
                    found.setdefault(f"{value.__name__}.{name}", member)
    return found


def has_docstring(value):
    if inspect.isclass(value):  # A dataclass makes up a `__doc__`.
        return ast.get_docstring(ast.parse(dedent(inspect.getsource(value))).body[0])
    owner, _, name = value.__qualname__.partition(".")
    # That class implements the protocol without inheriting from it.
    return inspect.getdoc(getattr(Store, name) if owner == "MemoryStore" else value)


def classes_in(hint):
    if isinstance(hint, TypeVar):
        return
    generic = getattr(hint, "__pydantic_generic_metadata__", {})
    kind = generic.get("origin") or get_origin(hint) or hint
    if inspect.isclass(kind) and is_ours(kind):
        yield kind
    for inner in hint if isinstance(hint, list) else generic.get("args") or get_args(hint):
        yield from classes_in(inner)


def test_all_that_is_public_has_a_docstring():
    api = public_api()
    assert {"Service", "Service.router", "Tool.from_schema", "Approvals.wait", "tool"} <= set(api)
    # A class's docstring describes its arguments.
    described = {name: value for name, value in api.items() if not name.endswith(".__init__")}
    assert [name for name, value in described.items() if not has_docstring(value)] == []


INTERNAL = {
    # The service makes these objects.
    *("Approvals.__init__: Worker", "Audit.__init__: Worker", "Threads.__init__: Worker"),
    "Calls.__init__: Worker",
    # Only the service calls these.
    *("Apprise.jobs: Job", "Apprise.jobs: Worker", "Slack.jobs: Job", "Slack.jobs: Worker"),
    # Both are None in every call that a model is given.
    *("Call: ApprovalRequest", "Call.decision: Decision"),
}


def test_every_type_in_a_public_signature_is_exported():
    known = [value for value in exported() if inspect.isclass(value)]
    hidden = {
        f"{name}: {kind.__name__}"
        for name, value in public_api().items()
        for hint in get_type_hints(value, localns={"AsyncOpenAI": AsyncOpenAI}).values()
        for kind in classes_in(hint)
        if kind not in known
    }
    assert hidden == INTERNAL


def test_a_started_service_has_imported_no_extra(tmp_path):
    program = """
        import sys
        from fastapi import FastAPI
        from fastapi.testclient import TestClient
        from agui_hitl import Agent, Service

        app = FastAPI()
        app.include_router(Service(Agent()).router)
        with TestClient(app) as client:
            assert client.get("/approvals").status_code == 200
        print(*sys.modules)
    """
    extras = {"agui_hitl.mcp", "apprise", "authlib", "mcp", "mcp_types", "psycopg", "slack_sdk"}
    extras |= {"aiohttp", "jsonschema", "jwt"}  # These are slow, and not every service needs them.
    assert extras.isdisjoint(run(sys.executable, "-c", dedent(program), cwd=tmp_path).split())


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ran = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.programs
@pytest.mark.timeout(900)
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    packed = zipfile.ZipFile(wheel).namelist()
    assert "agui_hitl/py.typed" in packed
    assert any(name.endswith(".html") for name in packed)

    # Only the declared dependencies are here, so one that is missing from the list fails.
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv/bin"
    pip = programs / "python", "-m", "pip"
    for source in (wheel, f"git+{ROOT.as_uri()}"):
        run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", source, cwd=tmp_path)
        assert "apply_delta" in run(programs / "agui-hitl", "demo", "--yes", cwd=tmp_path)
        run(*pip, "uninstall", "--yes", "agui-hitl", cwd=tmp_path)
