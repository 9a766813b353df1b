"""The keyed calls API."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from agui_hitl.core.values import Caller
from agui_hitl.operations import calls
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.schemas import MAX_WAIT, CallBody, KeyedCall
from agui_hitl.web.guard import Guard, documented
from agui_hitl.web.route import later

_CALL = "/calls/{key:agui_hitl_text}"

Key = Annotated[str, Path()]
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT)]


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    def holding(wait: float) -> AbstractContextManager[None]:
        """A request that waits holds a connection, as a stream does."""
        return guard.opening_stream() if wait else nullcontext()

    @router.put(_CALL, tags=["calls"], response_model=KeyedCall, openapi_extra=documented(CallBody))
    @later
    async def make_call(
        key: Key, request: Request, wait: Wait = 0, caller: Caller = guard.caller
    ) -> Response:
        """Call one tool through the gate, and wait up to `wait` seconds for the call to end.

        Repeating the request returns the same call. Another call under the same key gets 409.
        """
        body = await guard.body(request, CallBody, exact_fields=("args",))
        worker = await backend.ready()
        with holding(wait):
            return _reply(
                await calls.submit(worker, **dict(body), key=key, wait=wait, caller=caller)
            )

    @router.get(_CALL, tags=["calls"], response_model=KeyedCall)
    @later
    async def get_call(key: Key, wait: Wait = 0, caller: Caller = guard.caller) -> Response:
        """Get one of the caller's calls, after waiting up to `wait` seconds for it to end."""
        with holding(wait):
            return _reply(await backend.calls.get(key, wait=wait, caller=caller))

    @router.delete(_CALL, tags=["calls"])
    async def withdraw_call(key: Key, caller: Caller = guard.caller) -> KeyedCall:
        """Take back a call whose tool has not started. The key goes on naming it."""
        return await backend.calls.withdraw(key, caller=caller)


def _reply(call: KeyedCall) -> Response:
    return Response(call.model_dump_json(), media_type="application/json")
