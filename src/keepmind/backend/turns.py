"""The records of turns, and the switches for their tools."""

from dataclasses import dataclass

from keepmind._util.checks import check_count, check_flag
from keepmind.conversations import places, removal
from keepmind.errors import Busy
from keepmind.runtime import Runtime
from keepmind.store import tool_switches
from keepmind.store.database import DEPLOYMENT
from keepmind.store.tool_switches import Switches
from keepmind.turns import looking_back, records
from keepmind.turns.records import TurnFilter
from keepmind.turns.values import ContextSize, SeenContext, Turn
from keepmind.values import Page


@dataclass(frozen=True)
class LocalTurns:
    runtime: Runtime

    def get(self, caller: str, turn_id: str) -> Turn:
        with self.runtime.db.read(caller) as tx:
            return records.get(tx, caller, turn_id, self.runtime.leases.holders(caller))

    def page(self, caller: str, wanted: TurnFilter, before: str | None, limit: int) -> Page[Turn]:
        with self.runtime.db.read(caller) as tx:
            return records.page(
                tx, caller, wanted, before, check_count(limit, "limit"), self.runtime.leases.holders(caller)
            )

    def count(self, caller: str, wanted: TurnFilter) -> int:
        with self.runtime.db.read(caller) as tx:
            return records.count(tx, caller, wanted, self.runtime.leases.holders(caller))

    def context(self, caller: str, turn_id: str) -> SeenContext:
        return looking_back.seen_context(self.runtime, caller, turn_id)

    def context_size(self, caller: str, id: str, instructions: str | None, reserved: int) -> ContextSize:
        return looking_back.context_size(self.runtime, caller, id, instructions, reserved)

    def delete(self, caller: str, turn_id: str, with_messages: bool) -> None:
        with self.runtime.db.write(caller) as tx:
            turn = records.get(tx, caller, turn_id, self.runtime.leases.holders(caller))
            records.remove(tx, caller, turn_id)
            if check_flag(with_messages, "with_messages") and turn.conversation_id:
                if turn.status == "running":
                    raise Busy("The turn is still running. Stop it first, or wait for it to end.")
                # A later turn may have taken over the input of one that failed.
                found = places.locate(tx, caller, turn.input_ids + turn.output_ids)
                removal.erase_messages(tx, caller, [place.id for place in found if place.turn_id == turn.id])
                removal.erase_if_empty(tx, caller, turn.conversation_id)

    def tool_switches(self) -> Switches:
        with self.runtime.db.read() as tx:
            return tool_switches.read(tx)

    def switch_tool(self, name: str, channel: str | None, enabled: bool | None) -> None:
        with self.runtime.db.write(DEPLOYMENT) as tx:
            tool_switches.put(tx, name, channel, None if enabled is None else check_flag(enabled, "enabled"))
