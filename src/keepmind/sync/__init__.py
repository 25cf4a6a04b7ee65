"""The same facts on all of a person's devices, through one hub."""

from keepmind.sync.background import BackgroundSync
from keepmind.sync.values import MemoryState, SyncStatus

__all__ = ["BackgroundSync", "MemoryState", "SyncStatus"]
