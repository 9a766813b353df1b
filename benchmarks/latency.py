"""The time that a server adds, for one client at a time."""

import time
from collections.abc import Sequence
from statistics import median

from benchmarks.chat import Chat, events, new_id
from benchmarks.results import Results
from benchmarks.script import Script
from benchmarks.servers import BARE, RELAY, Lab, Server, Target

_WARM_UP = 5
# A second token a moment later, so that the end of the run never competes with the first.
_TOKENS, _RATE = 2, 200


async def measure(lab: Lab, targets: Sequence[Target], results: Results) -> None:
    targets, sizes = [target for target in targets if target is not BARE], results.sizes
    samples = -(-sizes.latency_samples // sizes.repeats)
    async with lab.serve_all(targets) as servers:
        for server in servers:
            await _sample(server, 0, _WARM_UP, Results(sizes=sizes))
        for _ in range(sizes.repeats):
            direct = median([await _provider_alone(lab) for _ in range(samples)])
            for server in servers:
                await _sample(server, direct, samples, results)


async def _sample(server: Server, direct: float, samples: int, results: Results) -> None:
    name = server.target.name
    for _ in range(samples):
        reply = await Chat(server).ask(_TOKENS, _RATE)
        results.add("first token", name, reply.first_token_at - reply.sent_at - direct)
        if server.target is not RELAY:
            results.add("tool start", name, await Chat(server).cycle(tokens=1))


async def _provider_alone(lab: Lab) -> float:
    script = Script(name=new_id(), user_messages=1, tokens=_TOKENS, rate=_RATE)
    body = {"messages": [{"role": "user", "content": script.encode()}]}
    sent_at = time.monotonic()
    async with lab.session.post(f"{lab.provider_url}/v1/chat/completions", json=body) as response:
        tokens = (e async for e in events(response) if e["choices"][0]["delta"].get("content"))
        arrivals = [time.monotonic() async for _ in tokens]
    return arrivals[0] - sent_at
