"""Makes docs/console.png: the real console and server, with a scripted stand-in for the model.

Run it from the repository's root: .venv/bin/python -m scripts.screenshot
"""

import tempfile
from pathlib import Path

from tests.server.console.chromium import chromium
from tests.support.providers import StandIn, call
from tests.support.server import Server

PICTURE = Path(__file__).parents[1] / "docs" / "console.png"
FACTS = {
    "Preferences": ["Prefers metric units", "Wants short answers, with the command first"],
    "Project": ["The API runs on PostgreSQL 17", "Deploy keys are kept in the team vault, under ops/deploy"],
}
EARLIER = {
    "Returns policy": "Unopened items can be returned within 30 days.",
    "Ticket 4821: damaged parcel": "The parcel arrived damaged, and the customer wants a replacement.",
    "Database upgrade": "The upgrade to PostgreSQL 17 is planned for the first week of March.",
    "Onboarding notes": "New starters get read access on their first day.",
}
CHECKLIST = """Here is the checklist for **Tuesday’s** release:

1. Run `scripts/test`, and tag the commit.
2. Back up the PostgreSQL 17 database, then apply the migrations.
3. Fetch the deploy key from the team vault, under `ops/deploy`."""


def furnish(server, model):
    client = server.client()
    for topic, texts in FACTS.items():
        for text in texts:
            client.post("/api/facts", json={"text": text, "topic": topic, "reason": "said so"}).raise_for_status()
    for name, text in EARLIER.items():
        chat = server.memory.caller("owner").conversations.open(name=name)
        chat.append([{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}])
    model.script(
        call("remember_fact", text="Releases go out on Tuesdays, never on Fridays", reason="a team convention"),
        "Noted: releases go out on Tuesdays, and never on Fridays.",
        CHECKLIST,
    )
    client.post("/api/conversations", json={"id": "release", "name": "Release checklist"}).raise_for_status()
    for text in ("Remember that we release on Tuesdays, never on Fridays.", "Draft a checklist for the next one."):
        client.post("/api/conversations/release/turns", json={"input": text}).raise_for_status()


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn() as model,
        Server(Path(folder, "demo.db"), {"model": model.settings | {"context_window": 8192}}) as server,
    ):
        furnish(server, model)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1200, "height": 720}, device_scale_factor=1.5)
            page.goto(server.link)
            page.get_by_role("link", name="Release checklist").click()
            page.get_by_role("button", name="Context").wait_for()
            page.get_by_role("textbox", name="Message").blur()
            page.screenshot(path=PICTURE, animations="disabled")
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
