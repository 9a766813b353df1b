"""A service on a real socket, inside the test's own event loop."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import httpx
import uvicorn
from fastapi import FastAPI


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def serving(service, prefix=""):
    """Yields an HTTP client whose base URL is the service's, and whose `service` is the service."""
    router = service.router
    if prefix:
        app = FastAPI()
        app.include_router(router, prefix=prefix)
    else:
        # To include a router builds each of its routes again, which is a third of a usual test.
        app = FastAPI(routes=router.routes, lifespan=router.lifespan_context)
    async with serving_app(app, prefix) as http:
        http.service = service
        yield http


@asynccontextmanager
async def serving_app(app, prefix=""):
    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
    server = _Server(config)
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}"
        task = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started or task.done())
        try:
            async with http_client(url) as client:
                yield client
        finally:
            server.should_exit = True
            await task


def http_client(url):
    # Loading the trust store takes longer than most tests.
    return httpx.AsyncClient(base_url=url, timeout=60, verify=False, trust_env=False)


async def eventually(condition, timeout=60):
    """Wait until a function, sync or async, gives something true, and return that."""
    async with asyncio.timeout(timeout):
        while True:
            result = condition()
            if asyncio.iscoroutine(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.01)
