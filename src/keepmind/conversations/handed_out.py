"""The request of each conversation's latest context, by which `append` knows a copy that a framework has made."""

import threading
from collections import OrderedDict

_MOST = 10_000


class HandedOut:
    """It is held in this process alone, and holds Python's hash of a request, never its words."""

    def __init__(self) -> None:
        self._requests: OrderedDict[tuple[str, str], int] = OrderedDict()
        self._lock = threading.Lock()

    def note(self, caller: str, conversation_id: str, request: str) -> None:
        with self._lock:
            self._requests[caller, conversation_id] = hash(request)
            self._requests.move_to_end((caller, conversation_id))
            if len(self._requests) > _MOST:
                self._requests.popitem(last=False)

    def is_latest(self, caller: str, conversation_id: str, request: str) -> bool:
        return self._requests.get((caller, conversation_id)) == hash(request)
