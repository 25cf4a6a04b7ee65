"""Starting a turn under a conversation's id, and following or stopping one that may run on another node."""

import asyncio

from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.errors import KeepmindError, NotFound
from keepmind.server.auth.identity import Identity
from keepmind.server.services import Services
from keepmind.server.turns.running import RunningTurn
from keepmind.turns.values import Turn, TurnInput, TurnOptions

_POLL_SECONDS = 0.1
_STOPPING_SECONDS = 15


async def start_turn(
    services: Services,
    who: Identity,
    conversation_id: str | None,
    text: TurnInput,
    channel: str | None,
    options: TurnOptions,
) -> RunningTurn:
    """In the token's own conversation of that id, made if need be. A refused turn leaves no conversation behind."""
    await services.runner.admit(who)
    caller = services.memory.caller(who.name)
    chat = None if conversation_id is None else await asyncio.to_thread(_find, caller, conversation_id)
    if chat is not None or not options.store:
        return await services.runner.start(who, chat or caller, text, channel=channel, options=options)
    chat = await asyncio.to_thread(caller.conversations.open, conversation_id)
    try:
        return await services.runner.start(who, chat, text, channel=channel, options=options)
    except KeepmindError:
        await asyncio.to_thread(chat.delete_if_empty)
        raise


async def ended(services: Services, caller: Caller, turn: Turn) -> Turn:
    """Wait for a turn's end. One whose node died ends when its lease runs out."""
    while turn.status == "running":
        await asyncio.sleep(_POLL_SECONDS)
        turn = await asyncio.to_thread(services.agent.turns.get, caller, turn.id)
    return turn


async def stop_turn(services: Services, caller: Caller, turn: Turn) -> Turn:
    """Stop this turn, and never a later one of its conversation. Returns its record as it then is."""
    if turn.status == "running" and turn.conversation_id is not None:
        chat = await asyncio.to_thread(caller.conversations.get, turn.conversation_id)
        await asyncio.to_thread(chat.stop, turn.id)
    try:
        return await asyncio.wait_for(ended(services, caller, turn), _STOPPING_SECONDS)
    except TimeoutError:
        return turn


def _find(caller: Caller, conversation_id: str) -> Conversation | None:
    try:
        return caller.conversations.get(conversation_id)
    except NotFound:
        return None
