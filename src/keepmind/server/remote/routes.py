"""The routes behind `keepmind.connect`. They are not in the OpenAPI document: other languages use REST."""

from typing import Any

from fastapi import Request
from pydantic import Field
from starlette.responses import JSONResponse, Response

from keepmind.api.inside import backend_of
from keepmind.api.memory import Memory
from keepmind.backend.remote import wire
from keepmind.backend.remote.decoding import ArgumentDecoder
from keepmind.backend.remote.encoding import encode_result, to_bytes
from keepmind.errors import KeepmindError, StorageError
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.identity import Identity
from keepmind.server.dependencies import Shared, Who, api_router
from keepmind.server.http.errors import error_body, error_response
from keepmind.server.http.shapes import Body
from keepmind.server.remote import rules
from keepmind.server.remote.once import run_once

router = api_router("remote", include_in_schema=False)


class Call(Body):
    operation: str
    key: str = Field(pattern="^[0-9a-f]{64}$", description="Random, and the same in each attempt at one call.")
    arguments: dict[str, Any]


@router.post("/remote/greeting")
async def greet_remote_handle(services: Shared, who: Who) -> Response:
    settings = wire.write_settings(services.settings) if who.full_access else {}
    return JSONResponse({"version": wire.VERSION, "caller": who.name, "settings": settings})


@router.post("/remote/call")
async def answer_remote_handle(request: Request, services: Shared, who: Who, call: Call) -> Response:
    try:
        result = await in_thread(_answer, services.memory, who, call, await request.body())
    except KeepmindError as error:
        usual = error_response(error, for_owner=who.is_owner, nothing_stored=True)
        headers = {name: value for name, value in usual.headers.items() if name != "content-length"}
        body = error_body(error, for_owner=who.is_owner) | wire.write_error(error)
        return Response(to_bytes(body), usual.status_code, headers)
    return Response(b'{"result":%b}' % result, media_type="application/json")


def _answer(memory: Memory, who: Identity, call: Call, body: bytes) -> bytes:
    operation, backend, decoder = rules.permitted_operation(who, call.operation), backend_of(memory), ArgumentDecoder()
    given = decoder.arguments(operation, call.arguments)

    def work() -> object:
        arguments = rules.permitted_arguments(who, backend, operation, given)
        return rules.shown_result(who, operation.run(backend, arguments))

    try:
        if operation.writes:
            return run_once(memory.db, who.name, body, work)
        return to_bytes(encode_result(work()))
    except Exception as error:
        is_deliberate = isinstance(error, KeepmindError) and not isinstance(error, StorageError)
        if decoder.doubts and not is_deliberate:
            raise decoder.doubts[0] from None
        raise
