"""The packed @agui-hitl/react in an empty Vite app, with the manual's own page and server."""

import json
import os
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright, expect

from agui_hitl.testing import StrictProvider, call
from tests.browser.desk import HERE, PATIENCE_SECONDS, Desk, Process
from tests.support.browser import OFFLINE_FLAGS, find_chromium
from tests.support.redis_servers import HOST

ROOT = HERE.parents[1]
MANUAL = (ROOT / "docs/copilotkit.md").read_text()
FIRST_PAGE, OWN_CARDS = re.findall(r"^```tsx\n(.*?)^```", MANUAL, re.S | re.M)
[SERVER] = re.findall(r"^```python\n(.*?)^```", MANUAL, re.S | re.M)
PAGE_URL, SERVICE_URL = "http://localhost:5173", "http://localhost:8000"

MAIN = """
import { Approvals } from "@agui-hitl/react";
import { CopilotChat, CopilotKit, CopilotKitProvider, useAgent } from "@copilotkit/react-core/v2";
import { type ReactNode, StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { Requests } from "./Requests";

// As in an app that loads its cards lazily, they mount when the thread is already being read.
function Late() {
  const [hasStarted, setHasStarted] = useState(false);
  if (useAgent().agent.isRunning && !hasStarted) setHasStarted(true);
  return hasStarted && <Approvals />;
}
function SecondChat() {
  const { isReady } = useAgent({ agentId: "second", runtimeAgentId: "default", threadId: "t1" });
  return isReady && <CopilotChat agentId="second" threadId="t1" />;
}
const given = { agentId: "default", threadId: "t1", url: "http://localhost:8000/" };
const pages: Record<string, ReactNode> = {
  "?own-cards": <><Approvals {...given} headers={{ "X-Desk": "7" }} cards={false} /><Requests /></>,
  "?late": <><Late /><CopilotChat threadId="t1" /></>,
  "?two": <><Approvals receipts={false} /><CopilotChat threadId="t2" /><SecondChat /></>,
};
const Provider = location.search === "?two" ? CopilotKit : CopilotKitProvider;
const other = (
  <Provider runtimeUrl="http://localhost:8000" enableInspector={false}>
    {pages[location.search]}
  </Provider>
);
createRoot(document.getElementById("root")!).render(
  <StrictMode>{location.search ? other : <App threadId="t1" />}</StrictMode>,
);
"""
FILES = {
    "index.html": '<!doctype html><link rel="icon" href="data:,"><div id="root"></div>'
    '<script type="module" src="/main.tsx"></script>',
    "main.tsx": MAIN,
    "App.tsx": FIRST_PAGE,
    "Requests.tsx": OWN_CARDS,
}
TYPE_CHECK = "--noEmit --strict --skipLibCheck --jsx react-jsx --types vite/client main.tsx"


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def built(tmp_path):
    run("npm", "pack", "--workspace=react", f"--pack-destination={tmp_path}", cwd=ROOT)
    [packed] = tmp_path.glob("*.tgz")
    app = tmp_path / "app"
    app.mkdir()
    # Other packages are linked, not downloaded. The app gets only those that this one declares.
    declared = json.loads((ROOT / "react/package.json").read_text())
    names = [*declared["dependencies"], *declared["peerDependencies"]]
    names += ["react-dom", "vite", "@types/react", "@types/react-dom"]
    linked = {name: f"file:{ROOT / 'node_modules' / name}" for name in names}
    manifest = json.dumps({"type": "module", "dependencies": linked})
    for name, text in (FILES | {"package.json": manifest}).items():
        (app / name).write_text(text)
    run("npm", "install", "--offline", "--ignore-scripts", "--no-audit", packed, cwd=app)
    assert not (app / "node_modules/@agui-hitl/react").is_symlink()

    programs = ROOT / "node_modules/.bin"
    run(programs / "tsc", *TYPE_CHECK.split(), cwd=app)
    # Only a development build has CopilotKit's inspector, which would call out.
    run(programs / "vite", "build", "--minify=false", cwd=app, NODE_ENV="development")
    return app / "dist"


@pytest.fixture
def service(tmp_path, monkeypatch):
    replies = [call("refund", order=order, amount="19.90") for order in ("1043", "1045")]
    (tmp_path / "manual.py").write_text(SERVER)
    monkeypatch.chdir(tmp_path)
    with StrictProvider(replies[0], "It is paid.", replies[1], "So is that.") as provider:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        uvicorn = [sys.executable, "-m", "uvicorn", "manual:app", "--port"]
        with Process(lambda port: [*uvicorn, port], tmp_path / "server.log") as server:
            yield server
        assert provider.refusals == []


@pytest.fixture
async def context(built, service, tmp_path):
    """A browser in which the manual's two addresses lead to free ports, and no other resolves."""
    faults = []

    def check_address(request):
        if not request.url.startswith((f"{PAGE_URL}/", f"{SERVICE_URL}/", "data:")):
            faults.append(request.url)

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    files = [sys.executable, "-m", "http.server", "--bind", HOST, "--directory", built]
    with Process(lambda port: [*files, port], tmp_path / "files.log") as site:
        ports = {PAGE_URL: site.port, SERVICE_URL: service.port}
        rules = [f"MAP {urlsplit(url).netloc} {HOST}:{port}" for url, port in ports.items()]
        flags = [*OFFLINE_FLAGS, f"--host-resolver-rules={','.join(rules)},MAP * ~NOTFOUND"]
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=find_chromium(), args=flags)
            context = await browser.new_context()
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            context.on("request", check_address)
            context.on("weberror", lambda thrown: faults.append(thrown.error))
            context.on("console", lambda message: print(message.text[:500]))
            yield context
            await browser.close()
    assert faults == []


async def test_the_manuals_pages_approve_a_call(context):
    desk = Desk(await context.new_page())
    async with desk.page.expect_response("**/connect"):
        await desk.page.goto(PAGE_URL)
    await desk.say("Refund order 1043")
    await expect(desk.card("Refund $19.90 on order 1043")).to_have_css("display", "grid")
    await desk.approve("1043")
    await expect(desk.receipts).to_contain_text("Refunded $19.90.")
    await desk.hears("It is paid.")

    await desk.say("And 1045")
    await expect(desk.card("1045")).to_be_visible()
    await desk.page.goto(f"{PAGE_URL}/?two")
    await desk.page.add_style_tag(content=":root { --hitl-accent: rgb(1, 2, 3) }")
    approve = desk.card("1045").get_by_role("button", name="Approve")
    await expect(approve).to_have_css("background-color", "rgb(1, 2, 3)")
    await expect(desk.cards).to_have_count(1)
    await expect(desk.receipts).to_have_count(0)

    await desk.page.goto(f"{PAGE_URL}/?late")
    await expect(desk.card("1045")).to_be_visible()
    own_page = await context.new_page()
    async with own_page.expect_response(f"{SERVICE_URL}/approvals/*") as read:
        await own_page.goto(f"{PAGE_URL}/?own-cards")
    assert (await read.value).request.headers["x-desk"] == "7"
    own_card = own_page.get_by_role("group", name="Refund $19.90 on order 1045")
    await own_card.get_by_role("button", name="Yes").click()
    await expect(own_card).to_have_count(0)
    await desk.hears("So is that.")

    await desk.page.route(f"{SERVICE_URL}/**", lambda route: route.abort())
    await desk.page.goto(PAGE_URL)
    await expect(desk.error).to_have_text("The service did not answer.Reload the page")
