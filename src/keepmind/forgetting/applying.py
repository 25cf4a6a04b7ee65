"""Withholding or erasing the parts of messages that a forget has decided on. Many of them go in steps."""

from collections.abc import Mapping
from typing import Literal

from keepmind._util.clock import new_id
from keepmind.conversations import removal
from keepmind.conversations import withheld as stored
from keepmind.messages.message import Message, Parts
from keepmind.store import steps
from keepmind.store.database import Transaction
from keepmind.store.steps import Kind, Stepper, Work

Action = Literal["withhold", "hide", "cut", "erase"]
AT_ONCE = 12


def apply(tx: Transaction, caller: str, action: Action, parts: Mapping[str, Parts]) -> None:
    """`parts` is by message id. `hide` withholds and never erases, `cut` erases the parts, and `erase` the messages."""
    if len(parts) <= AT_ONCE:
        _apply(tx, caller, action, parts)
        return
    ids = sorted(parts)
    groups = ({id: dict(parts[id]) for id in ids[at : at + AT_ONCE]} for at in range(0, len(ids), AT_ONCE))
    steps.leave(tx, [Work(caller, Kind.WITHHOLDING, new_id("part"), {action: group}) for group in groups])
    tx.erased = tx.erased or action != "hide"


def _apply(tx: Transaction, caller: str, action: str, parts: Mapping[str, Parts]) -> None:
    if not parts:
        return
    if action == "erase":
        removal.erase_messages(tx, caller, parts, with_summaries=False)
    elif action == "cut":
        stored.cut_out(tx, caller, parts)
    elif action == "hide":
        stored.withhold(tx, caller, parts)
    else:
        withhold(tx, caller, parts)


def withhold(tx: Transaction, caller: str, parts: Mapping[str, Parts]) -> list[Message]:
    """Withhold the parts within this transaction. Returns the messages that changed.

    With no model, keepmind writes the replies itself, and they only quote memory. There the text is erased.
    """
    if not parts:
        return []
    quotes = stored.own_replies(tx, caller, parts)
    cut = stored.cut_out(tx, caller, {id: parts[id] for id in quotes})
    return cut + stored.withhold(tx, caller, {id: each for id, each in parts.items() if id not in quotes})


def _work(stepper: Stepper, work: Work) -> None:
    with stepper.step(work.caller) as tx:
        if steps.find(tx, work):
            for action, group in work.details.items():
                parts = {id: {at: tuple(map(tuple, spans)) for at, spans in each.items()} for id, each in group.items()}
                _apply(tx, work.caller, action, parts)
                # Whoever finishes must scrub, for the process that erased the fact may have died before it could.
                tx.erased = tx.erased or action != "hide"
            steps.remove(tx, work)


steps.register(Kind.WITHHOLDING, _work)
