"""The live check itself, against a stand-in. pytest never runs it against a real provider."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import StrictProvider, call

pytestmark = pytest.mark.slow


def obedient(request):
    asked = request.messages[-1]["content"] == "Add 5 to the value."
    return call("apply_delta", delta=5) if asked else "The value is 105."


def live(provider, *arguments, without=None):
    named = {
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "SECRET-KEY",
        "OPENAI_MODEL": "any",
    }
    named.pop(without, None)
    done = subprocess.run(
        [sys.executable, "-m", "tests.live", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | named,
        capture_output=True,
        text=True,
    )
    assert "SECRET-KEY" not in done.stdout + done.stderr
    return done, re.findall(r"^  (PASS|FAIL|NOT RUN)", done.stdout, re.MULTILINE)


def test_a_good_provider_passes_every_step_on_both_apis():
    with StrictProvider(obedient) as provider:
        done, verdicts = live(provider)
    assert (done.returncode, verdicts) == (0, ["PASS"] * 8), done
    assert [request.api for request in provider.requests] == ["chat"] * 4 + ["responses"] * 4
    assert not provider.refusals


def test_a_failure_names_its_api_step_and_cause():
    def script(request):
        if request.api == "chat" and request.messages[-1]["role"] == "tool":
            return ModelError("No results, please.", code="model_bad_request")
        return obedient(request)

    with StrictProvider(script) as provider:
        done, verdicts = live(provider)
    assert (done.returncode, verdicts) == (1, ["PASS", "FAIL", *["NOT RUN"] * 2, *["PASS"] * 4])
    assert re.search(r"FAIL +approve +model_bad_request: .*No results, please", done.stdout)
    assert done.stdout.endswith("Failed on Chat Completions.\n")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("I would rather not.", "did not call"), (call("apply_delta", delta=5), "tool again")],
)
def test_a_model_that_never_or_always_calls_the_tool_fails(reply, cause):
    with StrictProvider(lambda request: reply) as provider:
        done, _ = live(provider, "--api", "responses")
    assert done.returncode == 1
    assert cause in done.stdout
    assert {request.api for request in provider.requests} == {"responses"}


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "OPENAI_MODEL"])
def test_a_missing_setting_is_named_and_nobody_is_contacted(name):
    with StrictProvider(obedient) as provider:
        done, _ = live(provider, without=name)
    assert (done.returncode, re.findall(r"OPENAI_\w+", done.stderr)) == (2, [name])
    assert not provider.requests


def test_with_nothing_named_it_lists_every_setting(monkeypatch, capsys):
    from tests.live.__main__ import SETTINGS, main

    monkeypatch.setattr(sys, "argv", ["live"])
    assert main() == 2
    assert re.findall(r"OPENAI_\w+", capsys.readouterr().err) == list(SETTINGS)
