"""The manual's examples run on a plain install, and its links lead somewhere."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from agui_hitl.testing import StrictProvider, call
from tests.support.chat import Chat
from tests.support.serving import serving

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_READMES = [ROOT / "react/README.md", *sorted(ROOT.glob("examples/*/README.md"))]
# The modules of the extras that a page tells its reader to install.
EXTRAS = {"monitoring.md": {"prometheus_client"}, "models.md": {"pydantic_ai"}}
# These examples need other frameworks, so `make recipes` runs them.
RECIPES = ROOT / "docs/frameworks.md"


def python_in(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


each_page_with_examples = pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_in(page) and page != RECIPES],
    ids=lambda page: page.name,
)


@each_page_with_examples
def test_the_examples_run_twice_in_one_folder(page, tmp_path):
    source = python_in(page)
    (tmp_path / "example.py").write_text(source)
    runner = ["-m", "pytest"] if "\ndef test_" in source else []
    with StrictProvider() as provider:
        env = {
            **os.environ,
            "OPENAI_API_KEY": "test",
            "OPENAI_BASE_URL": provider.base_url,
            # A reader who installs pytest has none of our plugins.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        for attempt in ("first", "second"):
            ran = subprocess.run(
                [sys.executable, *runner, "example.py"],
                env=env,
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert ran.returncode == 0, f"The {attempt} run failed:\n{ran.stdout}{ran.stderr}"
            if [each.name for each in tmp_path.iterdir()] == ["example.py"]:
                break  # It has left nothing that a second run could meet.


@pytest.fixture(scope="module")
def plain_install():
    """The top-level modules that can be imported after `pip install .`, with no extras."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pending, seen = [(project["dependencies"], "")], set()
    while pending:
        lines, chosen_extra = pending.pop()
        for requirement in map(Requirement, lines):
            if requirement.marker and not requirement.marker.evaluate({"extra": chosen_extra}):
                continue
            name = canonicalize_name(requirement.name)
            for extra in ("", *requirement.extras):
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    pending.append((requires(name) or [], extra))
    installed = {name for name, _ in seen}
    modules = {
        module
        for module, distributions in packages_distributions().items()
        if installed.intersection(map(canonicalize_name, distributions))
    }
    return {"agui_hitl", *modules, *sys.stdlib_module_names}


def test_a_plain_install_has_indirect_dependencies_but_no_test_tools(plain_install):
    assert {"httpx2", "starlette", "cryptography"} <= plain_install
    assert plain_install.isdisjoint({"httpx", "pytest", "playwright"})


@each_page_with_examples
def test_the_examples_import_only_what_a_plain_install_has(page, plain_install):
    imported = set()
    for node in ast.walk(ast.parse(python_in(page))):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    missing = {name.partition(".")[0] for name in imported} - plain_install
    assert missing <= EXTRAS.get(page.name, set())


@pytest.mark.parametrize(
    "page", PAGES + OTHER_READMES, ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([^)#]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


async def test_the_readmes_program_does_the_main_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with StrictProvider(call("apply_delta", delta=5), "Done.", call("get_value"), "5.") as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        program = {}
        exec(python_in(ROOT / "README.md"), program)
        async with serving(program["service"]) as http:
            chat = Chat(http)
            await chat.say("Add 5 to the value.")
            assert program["value"] == 0
            await chat.approve()
            await chat.say("What is the value now?")
    assert [result["content"] for result in chat.results] == ["The value is now 5.0.", "5.0"]


async def test_the_workspace_policy_confines_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/link").symlink_to(tmp_path)
    blocks = python_in(ROOT / "docs/approvals.md")
    page = {}
    exec(blocks[blocks.index("from pathlib") : blocks.index("import asyncio")], page)

    def action(path):
        proposal = page["policy"].Proposal("write_file", {"path": path}, None, "thread", {})
        return page["inside_workspace"](proposal).action

    assert action("notes/a.txt") == "allow"
    assert {action(path) for path in ("../a", "/etc/a", "link/a", "../workspace2/a")} == {"deny"}
