import os
import subprocess

import pytest

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import StrictProvider, call
from tests.cli.driving import COMMAND, Terminal


def demo(folder, *options, **env):
    return subprocess.run(
        [*COMMAND, "demo", *options],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )


def with_key(provider):
    return {"OPENAI_API_KEY": "a-real-key", "OPENAI_BASE_URL": provider.base_url}


@pytest.mark.parametrize(("options", "why"), [(["--yes"], "--yes"), ([], "there is no terminal")])
def test_with_no_key_it_runs_the_three_steps_and_leaves_nothing(tmp_path, options, why):
    done = demo(tmp_path, *options)
    assert (done.returncode, done.stderr) == (0, "")
    intro, rest = done.stdout.split("1. Pause")
    pause, rest = rest.split("2. Approve")
    approval, replay = rest.split("3. Replay")
    assert "scripted" in intro
    assert "+ assistant  confirm_changes" in pause
    assert "has not run, and the value is 10" in pause
    assert f"answers itself, since {why}" in pause
    assert "- assistant  confirm_changes" in approval
    assert "+ tool       Changed the value from 10 to 15." in approval
    assert "confirm_changes" not in replay
    assert "It is 15." in replay
    assert "ran once" in replay
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("answer", "ending"),
    [("y", "ran once, and the value is 15"), ("n", "not run, and the value is 10")],
)
def test_a_terminal_is_asked(answer, ending):
    with Terminal("demo") as terminal:
        terminal.answer("Change the value by +5? [y/n]", "")
        terminal.answer("Change the value by +5? [y/n]", answer)
        terminal.expect("3. Replay")
        terminal.expect(ending)
        assert terminal.wait() == 0


def test_ctrl_c_at_the_question_cleans_up(tmp_path):
    with Terminal("demo", env={"TMPDIR": str(tmp_path)}) as terminal:
        terminal.expect("[y/n]")
        terminal.interrupt()
        assert terminal.wait() == 130
    assert list(tmp_path.iterdir()) == []


def test_with_a_key_it_asks_that_provider(tmp_path):
    replies = [call("get_value"), ["On it.", call("apply_delta", delta=5)], "Added.", "Fifteen."]
    with StrictProvider(*replies) as provider:
        done = demo(tmp_path, "--yes", "--model", "their-model", **with_key(provider))
    assert done.returncode == 0, done.stderr
    assert "their-model, since OPENAI_API_KEY is set" in done.stdout
    assert "Fifteen." in done.stdout
    assert [request.body["model"] for request in provider.requests] == ["their-model"] * 4


@pytest.mark.parametrize(
    ("reply", "message"),
    [(ModelError("Bad key.", code="model_auth"), "scripted model"), ("No.", "did not call")],
)
def test_a_model_that_fails_gets_a_message(tmp_path, reply, message):
    with StrictProvider(reply) as provider:
        done = demo(tmp_path, "--yes", **with_key(provider))
    assert done.returncode == 1
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr
