"""The backend of a store that this process has open."""

from keepmind.backend.callers import LocalCallers
from keepmind.backend.contexts import LocalContexts
from keepmind.backend.conversations import LocalConversations
from keepmind.backend.facts import LocalFacts
from keepmind.backend.forgetting import LocalForgetting
from keepmind.backend.messages import LocalMessages
from keepmind.backend.protocol import Backend, ToolOperations
from keepmind.backend.suggestions import LocalSuggestions
from keepmind.backend.turns import LocalTurns
from keepmind.runtime import Runtime


def local_backend(runtime: Runtime, tools: ToolOperations) -> Backend:
    return Backend(
        runtime.settings,
        LocalCallers(runtime),
        LocalConversations(runtime),
        LocalMessages(runtime),
        LocalFacts(runtime),
        LocalForgetting(runtime),
        LocalContexts(runtime),
        LocalTurns(runtime),
        tools,
        LocalFacts(runtime, common=True),
        LocalForgetting(runtime, common=True),
        LocalSuggestions(runtime),
    )
