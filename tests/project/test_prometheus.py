"""The manual's Prometheus recipe, on a real Prometheus."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

from agui_hitl import Caller
from tests.notify.parts import ask, service_on
from tests.project.test_docs import ROOT, python_in
from tests.support.redis_servers import HOST, RedisServer, free_port
from tests.support.serving import eventually, http_client

PAGE = ROOT / "docs/monitoring.md"
TWO_HOURS = 7200


@contextmanager
def running(*command, folder, **env):
    process = subprocess.Popen(list(map(str, command)), cwd=folder, env=os.environ | env)
    try:
        yield
    finally:
        process.kill()
        process.wait()


async def test_the_gauges_are_read_from_the_store_and_raise_the_alerts(tmp_path, monkeypatch):
    app_port, port = free_port(), free_port()
    config, rules = re.findall(r"^```yaml\n(.*?)^```", PAGE.read_text(), re.S | re.M)
    (tmp_path / "app.py").write_text(python_in(PAGE))
    (tmp_path / "alerts.yml").write_text(rules)
    (tmp_path / "prometheus.yml").write_text(
        config.replace("15s", "500ms").replace(":8000", f":{app_port}")
    )
    app = sys.executable, "-m", "uvicorn", "app:app", "--port", app_port, "--no-access-log"
    prometheus = "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"

    with RedisServer(tmp_path / "redis", password="hidden") as redis:
        async with service_on(redis.url) as service, http_client(f"http://{HOST}:{port}") as http:

            async def until(query, value):
                """Wait until a query gives one sample of this value, and return its labels."""

                async def answered():
                    with suppress(httpx.TransportError):
                        answer = await http.get("/api/v1/query", params={"query": query})
                        found = answer.json()["data"]["result"] if answer.is_success else []
                        return [each["value"][1] for each in found] == [str(value)] and found[0]

                return (await eventually(answered))["metric"]

            with monkeypatch.context() as past:
                past.setattr(time, "time", lambda now=time.time: now() - TWO_HOURS)
                oldest = await ask(service, "the baker")
            async for _ in service.run("the butcher", caller=Caller("requester", tenant="acme")):
                pass

            # The worker that is scraped has asked for neither approval, and decides none.
            with (
                running(*app, folder=tmp_path, AGUI_HITL_STORE=redis.url),
                running(*prometheus, f"--web.listen-address={HOST}:{port}", folder=tmp_path),
            ):
                labels = await until("agui_hitl:approvals_waiting:max", 2)
                assert labels["agui_hitl_store"] == f"redis://{redis.address}/0?prefix=agui-hitl"
                await until("floor(agui_hitl_approvals_oldest_age_seconds / 3600)", 2)
                await until('ALERTS{alertname="ApprovalWaitsTooLong", alertstate="firing"}', 1)

                await service.approvals.decide(oldest, approved=False)
                await until("agui_hitl:approvals_waiting:max", 1)
                await until("absent(ALERTS)", 1)

                redis.kill()
                await until('ALERTS{alertname="ApprovalsCannotBeCounted"}', 1)
                redis.start()
                await until("agui_hitl:approvals_waiting:max", 1)
