"""The manual and the OpenAPI document say what the server does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema

from tests.support.providers import call

PAGE = Path(__file__).parents[2] / "docs" / "protocols.md"


def test_the_examples_run(on_sqlite, provider, ann):
    provider.script("Saved.", "Over Responses.", "Over A2A.")
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    variables = {"URL": on_sqlite.url, "TOKEN": on_sqlite.token(ann), "NO_PROXY": "127.0.0.1"}
    variables["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    command = [sys.executable, "-c", "\n".join(examples)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    first, items, last = done.stdout.splitlines()
    assert (first, "The parcel arrived damaged." in items, last) == ("Over Responses.", True, "Over A2A.")


def test_answers_fit_the_openapi_document(on_sqlite, provider, ann):
    client = on_sqlite.client(ann)
    client.headers["Accept"] = "application/json, text/event-stream"
    document = client.get("/api/openapi.json").json()

    def ask(method, route, body=None, **ids):
        answer = client.request(method, route.format(**ids), json=body)
        kinds = document["paths"][route][method]["responses"][str(answer.status_code)]["content"]
        described = kinds[answer.headers["content-type"].partition(";")[0]]
        if "schema" in described:
            jsonschema.validate(answer.json(), {**described["schema"], "components": document["components"]})
        return answer

    provider.script(["Looking.", call("search_facts"), call("weather")])
    turn = {"input": "Hi", "conversation": "c", "tools": [{"type": "function", "name": "weather"}]}
    made = ask("post", "/api/responses", turn).json()
    ids = {"response_id": made["id"], "conversation_id": "c", "item_id": made["output"][1]["id"], "model": "default"}
    ask("post", "/api/responses", {"input": "Hi", "stream": True})
    items, response = "/api/conversations/{conversation_id}/items", "/api/responses/{response_id}"
    ask("post", items, {"items": [{"type": "reasoning", "summary": []}]}, **ids)
    for route in (
        items,
        items + "/{item_id}",
        response,
        response + "/input_items",
        "/api/models",
        "/api/models/{model}",
    ):
        ask("get", route, **ids)
    ask("post", response + "/cancel", **ids)
    ask("delete", items + "/{item_id}", **ids)
    ask("delete", response, **ids)
    ask("get", "/.well-known/agent-card.json")
    ask("post", "/api/a2a", {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": "unknown"}})
    ask("post", "/api/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
