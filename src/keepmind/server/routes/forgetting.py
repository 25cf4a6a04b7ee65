"""Previews of a forget, forgetting what was never saved, and readmitting what was withheld."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from keepmind.api.caller import Caller
from keepmind.errors import NotFound
from keepmind.forgetting import values
from keepmind.server.dependencies import FULL_ACCESS, PathId, Target, TargetFacts, api_router
from keepmind.server.http.shapes import Body, Shape
from keepmind.server.routes.facts import Choices, Fact
from keepmind.server.routes.messages import Message

router = api_router("forgetting", dependencies=FULL_ACCESS)

_WHOLE = "Show the messages whole, as `with_sources` would erase them."
_Text = Annotated[str, Field(description="What to forget, stated as a fact would be. It is not stored.")]
_SAYING = "For a text, the saved facts that say it. They stay until they are deleted."


class TextToPreview(Body):
    text: _Text
    with_sources: bool = Field(default=False, description=_WHOLE)


class TextToForget(Choices):
    text: _Text


class Readmission(Body):
    spans: list[Annotated[list[int], Field(min_length=2, max_length=2)]] | None = Field(
        default=None, description="Only these of `withheld_parts.text`. 409 if one is not among them."
    )


class Mention(Shape):
    message_id: str
    sentences: list[str] = Field(description="What would be withheld, or erased.")
    why: str = Field(description="`link`, `value`, `words`, `meaning`, `echo` or `answer`.")
    message: Message
    conversation_name: str | None = None


class ForgetPreview(Shape):
    object: Literal["forget_preview"] = "forget_preview"
    told: list[Mention] = Field(description="What is sure. It goes, unless it is named in `keep`.")
    possible: list[Mention] = Field(description="What is near. It stays, unless it is named in `also`.")
    facts: list[Fact] = Field(description=_SAYING)
    notice: str | None = Field(description="Says so when meaning was not compared.")


class ForgottenText(Shape):
    object: Literal["forgotten_text"] = "forgotten_text"
    id: str
    withheld: int = Field(description="The caller's messages that are now kept from models, whole or in part.")
    erased: int = Field(description="Messages that `with_sources` erased.")
    facts: list[Fact] = Field(description=_SAYING)


@router.get("/facts/{fact_id}/preview_forget")
def preview_forget_fact(
    caller: Target,
    facts: TargetFacts,
    fact_id: PathId,
    with_sources: Annotated[bool, Query(description=_WHOLE)] = False,
) -> ForgetPreview:
    """What deleting this fact would take of the caller's messages. It changes nothing."""
    return _with_names(caller, facts.preview_forget(fact_id, with_sources=with_sources))


@router.post("/preview_forget")
def preview_forget_text(caller: Target, body: TextToPreview) -> ForgetPreview:
    """What forgetting this text would take of the caller's messages. It changes nothing."""
    return _with_names(caller, caller.preview_forget(**dict(body)))


def _with_names(caller: Caller, found: values.ForgetPreview) -> ForgetPreview:
    preview = ForgetPreview.model_validate(found)
    mentions, names = [*preview.told, *preview.possible], {}
    for id in {each.message.conversation_id for each in mentions}:
        with suppress(NotFound):
            names[id] = caller.conversations.get(id).seen.name
    for each in mentions:
        each.conversation_name = names.get(each.message.conversation_id)
    return preview


@router.post("/forget")
def forget_text(caller: Target, body: TextToForget) -> ForgottenText:
    """Withhold what told of something that was said, and never saved as a fact."""
    return ForgottenText.model_validate(caller.forget(**dict(body)))


@router.post("/conversations/{conversation_id}/messages/{message_id}/readmit")
def readmit_message(
    caller: Target, conversation_id: PathId, message_id: PathId, body: Readmission | None = None
) -> Message:
    """Bring what is withheld of a message back into contexts and recall. No forgotten fact comes back."""
    spans = None if body is None or body.spans is None else [(start, end) for start, end in body.spans]
    return Message.model_validate(caller.conversations.get(conversation_id).readmit(message_id, spans=spans))
