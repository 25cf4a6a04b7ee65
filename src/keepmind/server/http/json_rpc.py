"""What the two JSON-RPC routes, A2A and MCP, share."""

from typing import Any

from fastapi import Request

from keepmind import limits
from keepmind._util.checks import check_json

_CALL = {
    "type": "object",
    "required": ["jsonrpc", "method"],
    "properties": {
        "jsonrpc": {"const": "2.0"},
        "id": {"type": ["string", "integer"]},
        "method": {"type": "string"},
        "params": {"type": "object"},
    },
}
ANSWER = {"application/json": {"schema": {"type": "object", "required": ["jsonrpc"]}}}
REQUEST_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _CALL}}}}


async def check_call(request: Request) -> object:
    """Check a JSON-RPC call, and return its method, or None if it has none.

    Raises:
        InvalidInput: It holds a value that the SDK could read but not send back, such as a lone surrogate.
    """
    try:
        call: Any = await request.json()
    except ValueError:
        return None  # The SDK answers with its protocol's own parse error.
    check_json(call, "The request", 2 * limits.REQUEST_BYTES)
    return call.get("method") if isinstance(call, dict) else None
