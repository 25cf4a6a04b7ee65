"""For tests that see every caller of a shared server."""


def erase_customers(server):
    for name in set(server.memory.callers()) - {"owner"}:
        server.memory.caller(name).erase()
