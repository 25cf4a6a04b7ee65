"""The main job, from a plain install outside the checkout: the README's example, the commands and the server."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import keepmind

PROGRAM = Path(sys.executable).with_name("keepmind")


def run(*arguments: str) -> str:
    return subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def fetch(url: str, token: str = "") -> str:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=60) as answer:
        return answer.read().decode()


def main() -> None:
    assert Path(keepmind.__file__).is_relative_to(sys.prefix), keepmind.__file__
    assert Path(keepmind.__file__).with_name("py.typed").exists()
    Path("keepmind.toml").touch()
    os.environ["KEEPMIND_DB"] = "memory.db"
    example = re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text(encoding="utf-8"), re.DOTALL)[0]
    printed = subprocess.run([sys.executable, "-c", example], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "allergic to peanuts" in printed, printed

    hits = json.loads(run("recall", "a railway journey in Belgium", "--caller", "alice", "--json"))
    assert hits[0]["excerpt"].startswith("Which trains go to Bruges?"), hits
    run("remember", "Drinks green tea")
    with subprocess.Popen([PROGRAM, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (re.search(r"(http://\S+)/#token=(\S+)", line) for line in server.stdout)
            url, token = next(filter(None, links)).groups()
            assert "green tea" in fetch(f"{url}/api/facts", token)
            script = re.search(r'src="([^"]+\.js)"', fetch(url)).group(1)
            assert fetch(f"{url}/{script.lstrip('./')}")
            assert "keepmind" in fetch(f"{url}/.well-known/agent-card.json")
        finally:
            server.terminate()
    print(f"keepmind works from {Path.cwd().name}")


if __name__ == "__main__":
    main()
