"""The SDK's dispatcher, without its spans. Their exceptions can quote a request.

The variable that turns them off comes too late in a program that has already imported the SDK.
"""

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher


class UntracedDispatcher(JsonRpcDispatcher):
    pass


for _name, _method in vars(JsonRpcDispatcher).items():
    if getattr(_method, "__globals__", {}).get("__name__") == "a2a.utils.telemetry":
        setattr(UntracedDispatcher, _name, _method.__wrapped__)
