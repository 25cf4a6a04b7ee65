import json
import subprocess
import sys

from tests.support.server import Server, new_chat, ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# The first two would have the server connect to a made-up address, and the third could revoke the run's own token.
LEFT_OUT = "^(set_remote|finish_erasure|revoke_token)$"
SETTINGS = """
[parameters]
"path.conversation_id" = "known"
"query.caller" = "owner"

[[operations]]
include-operation-id = ["delete_conversation", "get_conversation"]
parameters = { "path.conversation_id" = "another" }
"""


def test_schemathesis_finds_no_500_and_no_untrue_schema(tmp_path):
    """There is no model, so no made-up image address is ever fetched."""
    with Server(tmp_path / "m.db", {"server": {"wallet": {"enabled": True}}}) as server:
        owner = server.client()
        new_chat(owner, "Hello", "Hi", id="known")
        new_chat(owner, id="another")
        document = ok(owner.get("/api/openapi.json"))
        assert document["paths"]["/api/sync/remote"]["put"]["operationId"] == "set_remote"
        del document["paths"]["/api/sync/remote"]["put"], document["paths"]["/api/sync/unfinished"]["post"]
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        (tmp_path / "schemathesis.toml").write_text(SETTINGS)
        options = {
            "--url": server.url,
            "--header": f"Authorization: Bearer {server.token()}",
            "--checks": CHECKS,
            "--exclude-operation-id-regex": LEFT_OUT,
            "--phases": "fuzzing",
            "--max-examples": "8",
            "--seed": "1",
            "--generation-database": "none",
            "--suppress-health-check": "all",
            "--request-timeout": "120",
        }
        command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--no-shrink", "--no-color"]
        command += [f"{option}={value}" for option, value in options.items()]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout + run.stderr
        assert server.log.count("keepmind.requests") > 300 and "Unexpected" not in server.log
