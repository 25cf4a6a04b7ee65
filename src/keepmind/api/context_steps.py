"""The steps of building a context and its summaries, for a turn loop of your own."""

from collections.abc import Collection, Sequence
from typing import Any

from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.inside import backend_of, call_site
from keepmind.contexts import replay
from keepmind.contexts.compaction import Piece
from keepmind.contexts.material import Frame
from keepmind.contexts.values import Budget, Context
from keepmind.conversations.summaries import Summary
from keepmind.messages.drafts import Draft
from keepmind.settings import Recall


def build(
    target: Conversation | Caller,
    text: str | None = None,
    *,
    budget: Budget,
    instructions: str | None = None,
    pending: Sequence[Draft] = (),
    live_tools: Collection[str] = (),
    recall: Recall | None = None,
    dated: bool = False,
) -> Context:
    """`Conversation.context`, with a `Budget` that can reserve tokens and correct the estimates.

    Args:
        target: The conversation, or a caller for a context with no transcript.
        text: The user's next message. By default the context is for the newest one that is stored.
        budget: What the context may take.
        instructions: Your system prompt, which comes first.
        pending: Checked messages that follow the transcript and are not stored.
        live_tools: The tools whose results go stale, beside those in the settings.
        recall: Where excerpts may come from, in place of the setting `context.recall`.
        dated: Tell the model today's date and the days of earlier messages, as `Agent` does.

    Raises:
        InvalidInput: `recall` is not `off`, `conversation` or `caller`.
        LimitExceeded: The request, the instructions and the pinned facts alone pass the budget.
    """
    at, frame = call_site(target), Frame(budget, instructions, pending, live_tools, recall, dated)
    return at.backend.contexts.build(at.caller, at.conversation_id, text, frame)


def own_words(messages: Any, chat: Conversation | None = None) -> Any:
    """The messages that `append` would store.

    Args:
        messages: A list that may hold a context. The blocks of facts, summary and excerpts are taken out.
        chat: The conversation that the context came from. The history that it replays is then taken out too.
    """
    if chat is None:
        return replay.own_words(messages)
    return backend_of(chat).contexts.own_words(chat.seen.caller, chat.id, messages)


def plan_compaction(
    chat: Conversation,
    budget: Budget,
    *,
    instructions: str | None = None,
    live_tools: Collection[str] = (),
    force: bool = False,
    dated: bool = False,
) -> int | None:
    """The position that a summary should reach, or `None` while there is room.

    Args:
        chat: The conversation.
        budget: What its contexts may take.
        instructions: As for `build`, since they take room too.
        live_tools: As for `build`.
        force: Summarise all but the newest turn, even if there is room.
        dated: As for `build`.

    Example:
        through = plan_compaction(chat, budget)
        while piece := next_piece(chat, through, budget):
            save_summary(chat, piece, ask_model(piece.messages))
    """
    frame = Frame(budget, instructions, live_tools=live_tools, dated=dated)
    return backend_of(chat).contexts.plan_compaction(chat.seen.caller, chat.id, frame, force)


def next_piece(
    chat: Conversation, through: int | None, budget: Budget, *, live_tools: Collection[str] = ()
) -> Piece | None:
    """The next request for a summary, or `None` when the summary has reached `through`.

    Args:
        chat: The conversation.
        through: The result of `plan_compaction`.
        budget: What the request and its answer may take together.
        live_tools: As for `build`.

    Raises:
        LimitExceeded: The budget is too small to write a summary in.
    """
    frame = Frame(budget, live_tools=live_tools)
    return backend_of(chat).contexts.next_piece(chat.seen.caller, chat.id, through, frame)


def save_summary(chat: Conversation, piece: Piece, text: str) -> Summary | None:
    """Store a model's answer to a piece.

    Args:
        chat: The conversation.
        piece: The result of `next_piece`.
        text: The model's answer.

    Returns:
        The summary, or `None` if something was forgotten, erased or cleared since the piece was read.

    Raises:
        ModelError: The answer is empty.
    """
    return backend_of(chat).contexts.save_summary(chat.seen.caller, chat.id, piece, text)
