"""The events of a streamed response, in the order that OpenAI's clients need."""

import itertools
from collections.abc import Iterator

from keepmind.messages.responses import output_text
from keepmind.server.responses.shapes import ItemStatus, Json, MessageItem, OutputItem, ResponseObject

# The protocol has no event for a cancelled response; it ends as incomplete, with its own status inside.
_LAST_EVENT = {"completed": "response.completed", "failed": "response.failed"}


class ResponseEvents:
    """Makes one response's numbered events. `output` holds the items that have been completed so far."""

    def __init__(self) -> None:
        self.output: list[OutputItem] = []
        self._numbers = itertools.count()
        self._open_message_id: str | None = None
        self._pieces: list[str] = []

    def begin(self, response: ResponseObject) -> Iterator[Json]:
        """The two events that open every stream."""
        yield self._event("response.created", response=response.model_dump())
        yield self._event("response.in_progress", response=response.model_dump())

    def text(self, message_id: str, delta: str) -> Iterator[Json]:
        """The events for a piece of a message's text. A new message first ends the one before it."""
        if message_id != self._open_message_id:
            yield from self.end_text()
            self._open_message_id = message_id
            yield self._item("added", MessageItem(id=message_id, role="assistant", status="in_progress", content=[]))
            yield self._in_text("response.content_part.added", part=output_text(""))
        self._pieces.append(delta)
        yield self._in_text("response.output_text.delta", delta=delta, logprobs=[])

    def end_text(self, status: ItemStatus = "completed") -> Iterator[Json]:
        """The events that end the message being written, if there is one."""
        if self._open_message_id is None:
            return
        part = output_text("".join(self._pieces))
        yield self._in_text("response.output_text.done", text=part["text"], logprobs=[])
        yield self._in_text("response.content_part.done", part=part)
        yield self._done(MessageItem(id=self._open_message_id, role="assistant", status=status, content=[part]))
        self._open_message_id, self._pieces = None, []

    def whole(self, item: OutputItem) -> Iterator[Json]:
        """All the events for an item that is already complete."""
        if isinstance(item, MessageItem):
            yield from self.text(item.id, "".join(part.get("text", "") for part in item.content))
            yield from self.end_text(item.status)
            return
        place = {"item_id": item.id, "output_index": len(self.output)}
        yield self._item("added", item.model_copy(update={"arguments": "", "status": "in_progress"}))
        yield self._event("response.function_call_arguments.delta", **place, delta=item.arguments)
        yield self._event("response.function_call_arguments.done", **place, name=item.name, arguments=item.arguments)
        yield self._done(item)

    def end(self, response: ResponseObject) -> Json:
        """The last event, which holds the whole response."""
        return self._event(_LAST_EVENT.get(response.status, "response.incomplete"), response=response.model_dump())

    def error(self, error: Json) -> Json:
        """The error is given twice: OpenAI's client raises on a nested `error`, and its types want top-level fields."""
        return self._event("error", error=error, **{key: error[key] for key in ("code", "message", "param")})

    def _done(self, item: OutputItem) -> Json:
        event = self._item("done", item)
        self.output.append(item)
        return event

    def _item(self, stage: str, item: OutputItem) -> Json:
        return self._event(f"response.output_item.{stage}", output_index=len(self.output), item=item.model_dump())

    def _in_text(self, kind: str, **fields: object) -> Json:
        return self._event(
            kind, item_id=self._open_message_id, output_index=len(self.output), content_index=0, **fields
        )

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": kind, "sequence_number": next(self._numbers), **fields}
