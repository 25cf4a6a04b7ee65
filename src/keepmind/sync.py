"""The same facts on all of a person's devices, through one hub."""

from keepmind.api.background_sync import BackgroundSync
from keepmind.syncing.values import MemoryState, SyncStatus, UnfinishedErasure

__all__ = ["BackgroundSync", "MemoryState", "SyncStatus", "UnfinishedErasure"]
