"""The agent card."""

from typing import Any

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict

import keepmind


def card_for(url: str) -> dict[str, Any]:
    """The card in A2A 1.0's form, plus the fields that 0.3 clients read. It is public, so it reveals no setting."""
    bearer = types.HTTPAuthSecurityScheme(scheme="bearer", bearer_format="JWT")
    skill = types.AgentSkill(
        id="chat",
        name="Chat",
        description="Answers a message. Send the same contextId again to continue a conversation.",
        tags=["chat", "memory"],
    )
    card = types.AgentCard(
        name="keepmind",
        description="An agent that remembers its conversations.",
        version=keepmind.__version__,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"bearer": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})],
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )
    return agent_card_to_dict(card)
