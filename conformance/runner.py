"""Plays scenarios against a target."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from yarl import URL

from .backend import Backend
from .catalog import Scenario
from .endpoint import Exchange
from .replies import reply
from .scene import Scene
from .tab import Dialect
from .verdicts import Failure, NotApplicable
from .workers import Launch, StartError, Worker, listening, reference_env

AT_ONCE = 4
WORKER_ENVS: list[dict[str, str]] = [{}, {}, {"CONFORMANCE_OLDER": "1"}]
EXIT_SECONDS = 1
"""A dying process closes its connections a moment before it has a status."""


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_APPLICABLE = "n/a"


@dataclass
class Result:
    scenario: Scenario
    dialect: Dialect
    verdict: Verdict = Verdict.PASS
    reason: str = ""
    evidence: object = None
    output: str = ""
    """What the target wrote, if it exited or could not start."""
    known: bool = False
    """Whether the user has listed it as a known failure."""
    seconds: float = 0
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def is_new_failure(self) -> bool:
        return self.verdict is Verdict.FAIL and not self.known


@dataclass
class Stage:
    """A target that is up, and the backend that it talks to."""

    backend: Backend
    session: aiohttp.ClientSession
    address: str
    workers: Sequence[Worker]
    timeout: float

    def scene(self, dialect: Dialect) -> Scene:
        url = self.workers[0].url if self.workers else self.address
        return Scene(self.session, url, dialect, self.backend.new_counter(), self.workers)

    async def check_setup(self, dialects: Sequence[Dialect]) -> None:
        """A target that takes a plain run in no dialect would only get misleading verdicts."""
        problems = await asyncio.gather(*(self._plain_run(dialect) for dialect in dialects))
        if all(problems):
            output = [worker.output() for worker in self.workers[:1]]
            raise StartError("\n".join([problems[0], *output]))

    async def run(
        self,
        scenarios: Sequence[Scenario],
        dialects: Sequence[Dialect],
        on_result: Callable[[Result], None] = lambda _: None,
    ) -> list[Result]:
        offered = [dialect for dialect in dialects if await self._offers(dialect)]
        results = [Result(s, d) for s in scenarios for d in dialects if d in s.dialects]
        slots = asyncio.Semaphore(AT_ONCE)

        async def play_beside_others(result: Result) -> None:
            async with slots:
                await self._play(result, offered, is_alone=False)
            if not result.output:
                on_result(result)

        await asyncio.gather(*(play_beside_others(r) for r in results if not r.scenario.alone))
        for position, first in enumerate(results):
            # If the target has died, only a second try tells the cause from its victims.
            if first.scenario.alone or first.output:
                results[position] = result = Result(first.scenario, first.dialect)
                await self._play(result, offered, is_alone=True)
                on_result(result)
        return results

    async def _plain_run(self, dialect: Dialect) -> str:
        """What went wrong, if anything. A flaw in the stream is left for a scenario to judge."""
        scene, problem = self.scene(dialect), "the model was not called"
        try:
            async with asyncio.timeout(self.timeout):
                await scene.tab.say("Hello.")
        except TimeoutError:
            problem = f"no end within {self.timeout:g} s"
        except Failure as failure:
            problem = str(failure)
        [run] = scene.endpoint.exchanges
        if scene.model.requests and not run.failed:
            return ""
        if run.broken and self.workers:
            await self.workers[0].has_exited(within=EXIT_SECONDS)
        response = f"HTTP {run.status}: {run.body[-2000:].rstrip()}" if run.status else "none"
        return f"A plain run at {scene.tab.url} did not work: {problem}.\nResponse: {response}"

    async def _offers(self, dialect: Dialect) -> bool:
        """Only a pause in the other dialect excuses a target. Not pausing at all does not."""
        scene = self.scene(dialect)
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(self.timeout):
                await scene.ask(reply(scene.gated()))
        if scene.tab.interrupts:
            return dialect is Dialect.INTERRUPT
        return dialect is Dialect.CONFIRM or not scene.tab.confirm_cards

    async def _play(self, result: Result, offered: Sequence[Dialect], is_alone: bool) -> None:
        started = time.monotonic()
        try:
            if result.dialect not in offered:
                raise NotApplicable(f"the target does not offer {result.dialect}")
            if result.scenario.workers > len(self.workers):
                raise NotApplicable("needs a start command")
            # One that runs alone may follow one that left the target dead.
            for worker in self.workers[: result.scenario.workers or int(is_alone)]:
                await worker.start()
            await self._perform(result)
        except NotApplicable as excuse:
            result.verdict, result.reason = Verdict.NOT_APPLICABLE, str(excuse)
        except StartError as error:
            result.verdict, result.reason = Verdict.FAIL, "a worker could not start"
            result.output = str(error)
        except Failure as failure:
            result.verdict, result.reason = Verdict.FAIL, str(failure)
            result.evidence = failure.evidence
            if failure.evidence is None and result.exchanges:
                result.evidence = result.exchanges[-1].ending
            await self._note_exit(result)
        result.seconds = time.monotonic() - started

    async def _note_exit(self, result: Result) -> None:
        broken = any(exchange.broken for exchange in result.exchanges)
        for worker in self.workers[: result.scenario.workers or 1]:
            if await worker.has_exited(within=EXIT_SECONDS if broken else 0):
                result.reason += "; the target has exited"
                result.output = worker.output()
                return

    async def _perform(self, result: Result) -> None:
        scene = self.scene(result.dialect)
        result.exchanges = scene.endpoint.exchanges
        try:
            async with asyncio.timeout(self.timeout):
                await result.scenario.play(scene)
        except TimeoutError:
            raise Failure(f"no end within {self.timeout:g} s") from None
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
            raise Failure(f"the target sent something of an unexpected shape: {error!r}") from error
        finally:
            scene.tools.release.set()


@asynccontextmanager
async def stage(
    target: Launch | str,
    *,
    path: str = "/",
    backend_port: int = 0,
    timeout: float = 90,
    logs: Path | None = None,
) -> AsyncIterator[Stage]:
    """Serve the backend, and start the target unless it is given by its URL."""
    if isinstance(target, str):
        await _reach(target)
    # A connection per request: a pooled one may have been closed by a restart.
    connector = aiohttp.TCPConnector(force_close=True)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session,
        Backend().serving(backend_port) as backend,
    ):
        if isinstance(target, str):
            yield Stage(backend, session, target, (), timeout)
            return
        with TemporaryDirectory(prefix="conformance-") as folder:
            data = Path(folder)
            env = {**reference_env(backend.url, data), **target.env}
            workers = [
                Worker(replace(target, env=env | extra), path, log)
                for extra, log in zip(WORKER_ENVS, _empty_logs(logs or data), strict=True)
            ]
            try:
                await workers[0].start()
                yield Stage(backend, session, "", workers, timeout)
            finally:
                for worker in workers:
                    worker.kill()


def _empty_logs(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    logs = [folder / f"worker-{number}.log" for number, _ in enumerate(WORKER_ENVS, 1)]
    for log in logs:
        log.write_bytes(b"")
    return logs


async def _reach(address: str) -> None:
    try:
        url = URL(address)
    except ValueError as error:
        raise StartError(f"{address} is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or not url.port:
        raise StartError(f"{address} is not an HTTP URL.")
    if not await listening(url.host, url.port):
        raise StartError(f"Nothing listens at {address}.")
