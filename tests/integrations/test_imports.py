import subprocess
import sys

HEAVY = "a2a agents anthropic fastapi langchain langchain_core mcp openai pydantic_ai starlette uvicorn"


def test_the_library_loads_nothing_of_the_server_the_providers_or_the_frameworks(tmp_path):
    code = f"""
import sys, keepmind
with keepmind.Memory(sys.argv[1], {{"recall": {{"encoder": "none"}}}}) as memory:
    chat = memory.caller("alice").conversations.open()
    chat.record([{{"type": "human", "content": "Hi"}}]), chat.briefing("Hi"), chat.memory_tools()
print(*sys.modules.keys() & set({HEAVY!r}.split()))
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "memory.db"], text=True).split() == []
