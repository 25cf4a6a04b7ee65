"""memory.md, import and export."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Header, Query, Request
from pydantic import Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Message

from keepmind import limits, transfer
from keepmind._util.checks import OWNER, check_line
from keepmind.errors import InvalidInput, StorageError
from keepmind.jobs.threads import in_thread
from keepmind.memory_md.editing import MarkdownConflict
from keepmind.memory_md.merge import EditConflict
from keepmind.memory_md.rendering import base_of
from keepmind.server.dependencies import FULL_ACCESS, Shared, TargetFacts, TargetOrEveryone, Who, api_router
from keepmind.server.http.errors import as_keepmind_error, error_body, explain_invalid
from keepmind.server.http.shapes import Body, ErrorBody, Shape
from keepmind.server.routes.facts import Event
from keepmind.values import to_json

router = api_router("transfer", dependencies=FULL_ACCESS)

_MARKDOWN, _LINES = "text/markdown", "application/x-ndjson"
_TEXT: dict[str, Any] = {"schema": {"type": "string"}}
_FILE: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
_HEARTBEAT_SECONDS = 10

_ReportProgress = Callable[[transfer.Progress], None]


class MemoryDocument(Body):
    markdown: str


class MemoryEdit(Shape):
    object: Literal["memory_edit"] = "memory_edit"
    applied: bool
    events: list[Event]
    notes: list[str] = Field(description="What was left as it is, and why.")
    markdown: str = Field(description="memory.md as it is now.")


class EditRefusal(ErrorBody):
    conflicts: list[EditConflict] = Field([])
    markdown: str | None = Field(None, description="The edit redone on the current facts, with each conflict marked.")


class Imported(Shape):
    object: Literal["import"] = "import"
    dry_run: bool
    formats: list[str]
    conversations: int
    messages: int
    facts: int
    suggested: int = Field(description="Facts that had no room, and wait as suggestions.")
    already_there: int = Field(description="Messages and facts that were not new.")
    skipped_count: int
    skipped: list[transfer.Skipped] = Field(description="The first 1,000.")
    warnings: list[str]


@router.get("/memory.md", response_class=Response, responses={200: {"content": {_MARKDOWN: _TEXT}}})
def get_memory_md(facts: TargetFacts) -> Response:
    """The facts as a document."""
    document = facts.markdown()
    return Response(document, media_type=_MARKDOWN, headers={"ETag": f'"{base_of(document)}"'})


@router.put(
    "/memory.md",
    response_model=MemoryEdit,
    responses={409: {"model": EditRefusal}},
    openapi_extra={"requestBody": {"required": True, "content": {_MARKDOWN: _TEXT}}},
)
async def put_memory_md(
    request: Request,
    response: Response,
    facts: TargetFacts,
    who: Who,
    preview: Annotated[bool, Query(description="Answer with the changes, and make none.")] = False,
    if_match: Annotated[str, Header(description="The copy's ETag, in case its first marker is gone.")] = "",
) -> MemoryEdit | Response:
    """Make an edit of the document, all of it or none. An edit of a stale copy is merged."""
    text: str | bytes = await request.body()
    if _content_type(request) == "application/json":
        try:
            text = MemoryDocument.model_validate_json(text).markdown
        except ValidationError as error:
            raise explain_invalid(error.errors()[0]) from None
    base = if_match.removeprefix("W/").strip('"')
    try:
        edit = await in_thread(facts.apply_markdown, text, preview=preview, base=base, actor=who.name)
    except MarkdownConflict as conflict:
        body = error_body(conflict) | {"conflicts": to_json(conflict.conflicts), "markdown": conflict.markdown}
        return JSONResponse(body, 409, {"x-should-retry": "false"})
    document = await in_thread(facts.markdown)
    if not preview:
        response.headers["ETag"] = f'"{base_of(document)}"'
    return MemoryEdit.model_validate({**vars(edit), "markdown": document})


@router.post(
    "/import",
    response_model=Imported,
    responses={200: {"content": {_LINES: _TEXT}}},
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}},
)
async def import_file(
    request: Request,
    services: Shared,
    caller: TargetOrEveryone,
    who: Who,
    name: Annotated[str, Query(description="The file's name, for the report and as a hint to its format.")] = "upload",
    dry_run: bool = False,
    dates: Annotated[Literal["day-first", "month-first"] | None, Query(description="How to read 01/02/2024.")] = None,
    project: Annotated[str | None, Query(description="For what comes from another system without one.")] = None,
) -> Imported | Response:
    """Import the file in the body. With `Accept: application/x-ndjson`, lines of progress come before the report."""
    async with AsyncExitStack() as files:
        take_room = files.enter_context(services.import_limits.upload_room())
        uploads = await _save_uploads(request, check_line(name, "name", limits.ID_CHARS), files, take_room)
        target = caller or services.memory.caller(OWNER)
        work = partial(transfer.import_files, target, uploads, dry_run=dry_run, dates=dates, project=project)
        if _LINES not in request.headers.get("accept", ""):
            return Imported.model_validate(await services.import_limits.run(work))
        lines = _progress_lines(
            lambda report: services.import_limits.run(partial(work, progress=report)),
            files.pop_all(),
            for_owner=who.is_owner,
        )
        return StreamingResponse(lines, media_type=_LINES, headers={"x-accel-buffering": "no"})


@router.get("/export", response_class=Response, responses={200: {"content": {_LINES: _TEXT, _MARKDOWN: _TEXT}}})
def export(services: Shared, caller: TargetOrEveryone, format: Literal["jsonl", "markdown"] = "jsonl") -> Response:
    """All of a caller's data: as JSON Lines to import elsewhere, or as Markdown to read."""
    kind, ending = (_MARKDOWN, "md") if format == "markdown" else (_LINES, "jsonl")
    headers = {"Content-Disposition": f'attachment; filename="keepmind-export.{ending}"'}
    return StreamingResponse(transfer.export_text(caller or services.memory, format=format), 200, headers, kind)


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _save_uploads(
    request: Request, name: str, files: AsyncExitStack, take_room: Callable[[int], None]
) -> list[transfer.Upload]:
    """Save the body to temporary files, because an import reads twice, and a zip file's index is at its end."""

    async def counted() -> Message:
        message = await request.receive()
        take_room(len(message.get("body", b"")))
        return message

    body = Request(request.scope, counted)
    try:
        if _content_type(request) == "multipart/form-data":
            form = await files.enter_async_context(body.form(max_fields=10))
            parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            if not parts:
                raise InvalidInput("The form holds no file.")
            return [transfer.Upload(check_line(part.filename or name, "name", 1000), part.file) for part in parts]
        file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        async for chunk in body.stream():
            await in_thread(file.write, chunk)
        return [transfer.Upload(name, file)]
    except HTTPException as error:
        raise InvalidInput(f"The form cannot be read: {error.detail}") from None
    except OSError as error:
        raise StorageError(f"The upload cannot be kept in the temporary folder: {error.strerror}.") from None


class _ClientLeft(Exception):
    """Stops an import whose client has left. What is committed stays, so sending the file again resumes it."""


def _progress_lines(
    work: Callable[[_ReportProgress], Awaitable[transfer.ImportReport]], files: AsyncExitStack, *, for_owner: bool
) -> AsyncIterator[str]:
    """Start the import, and return its lines of progress, which end with its report or its error.

    It starts before any line is read, so that the files are closed even if the client leaves at once.
    """
    loop, changed = asyncio.get_running_loop(), asyncio.Event()
    latest, listening = transfer.Progress("checking", 0, 1), True

    def report(progress: transfer.Progress) -> None:
        nonlocal latest
        if not listening:
            raise _ClientLeft
        latest = progress
        loop.call_soon_threadsafe(changed.set)

    async def run() -> dict[str, Any]:
        try:
            async with files:
                return Imported.model_validate(await work(report)).model_dump(mode="json")
        except _ClientLeft:
            return {}
        except Exception as error:
            return error_body(as_keepmind_error(error), for_owner=for_owner)
        finally:
            changed.set()

    async def lines() -> AsyncIterator[str]:
        nonlocal listening
        try:
            while not task.done():
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _HEARTBEAT_SECONDS)
                changed.clear()
                yield json.dumps({"object": "import.progress", **vars(latest)}) + "\n"
            yield json.dumps(task.result()) + "\n"
        finally:
            listening = False

    task = asyncio.create_task(run())
    return lines()
