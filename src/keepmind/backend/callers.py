"""A caller as a whole: the memory switch, sync and erasure."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keepmind.access import leaving
from keepmind.runtime import Runtime
from keepmind.store import callers, erasing
from keepmind.syncing import hub, switch
from keepmind.syncing.device import Device
from keepmind.syncing.protocol import Offer
from keepmind.syncing.values import MemoryState, SyncStatus


@dataclass(frozen=True)
class LocalCallers:
    runtime: Runtime

    def names(self) -> list[str]:
        with self.runtime.db.read() as tx:
            return callers.names(tx)

    def memory_enabled(self, caller: str) -> bool:
        with self.runtime.db.read() as tx:
            return self.runtime.scope_of(caller).is_on_for(tx, caller)

    def memory_state(self, caller: str) -> MemoryState:
        return switch.state(Device(self.runtime, caller).local)

    def disable_memory(self, caller: str, everywhere: bool, if_count: int | None) -> int:
        return Device(self.runtime, caller).turn_memory_off(everywhere=everywhere, if_count=if_count)

    def enable_memory(self, caller: str) -> None:
        switch.turn_on(Device(self.runtime, caller).local)

    def sync(self, caller: str, remote: str | os.PathLike[str] | None, token: str | None) -> None:
        Device(self.runtime, caller).sync(remote, token)

    def sync_status(self, caller: str) -> SyncStatus:
        return Device(self.runtime, caller).status()

    def sync_off(self, caller: str) -> None:
        Device(self.runtime, caller).detach()

    def check_remote(self, caller: str, remote: str, token: str | None) -> None:
        Device(self.runtime, caller).check(remote, token)

    def catch_up(self, caller: str) -> bool:
        return Device(self.runtime, caller).catch_up()

    def finish_erasure(self, caller: str, remote: str | None, token: str | None) -> None:
        Device(self.runtime, caller).finish_erasure(remote, token)

    def abandon_erasure(self, caller: str, remote: str) -> None:
        Device(self.runtime, caller).abandon_erasure(remote)

    def may_sync(self, caller: str) -> bool:
        return self.runtime.scope_of(caller).keeper == caller

    def answer_device(self, caller: str, offer: Mapping[str, Any]) -> dict[str, Any]:
        hub.require_right_to_sync(scope := self.runtime.scope_of(caller), caller)
        return hub.exchange(
            self.runtime.db, scope, caller, Offer.from_json(dict(offer)), self.runtime.planner
        ).to_json()

    def erase_with_tokens(self, caller: str) -> None:
        leaving.refuse_subject(self.runtime.db, self.runtime.settings.server.oidc, caller)
        with leaving.shut_out(self.runtime.db, caller):
            self.erase(caller)

    def erase(self, caller: str) -> None:
        leaving.refuse_subject(self.runtime.db, self.runtime.settings.server.oidc, caller)
        with self.runtime.db.write(caller, waits=False) as tx:
            erasing.erase_caller(tx, caller)
        self.runtime.drop_index(caller)
