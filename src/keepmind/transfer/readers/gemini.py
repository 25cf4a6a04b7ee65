"""Gemini in Google Takeout: a list of activities, with no ids or conversations."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import fields_of, items_of, text_message, title_from
from keepmind.transfer.readers.html_text import text_of_html
from keepmind.transfer.readers.records import BrokenEntry, ReadConversation, ReadMessage, Record, Skipped

_GAP = timedelta(minutes=30)


class Activities:
    """Gathers one file's prompts, which come newest first. Pass each entry to `read`, and then call `flush`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._turns: list[tuple[datetime, str, str]] = []
        self._others = 0

    def read(self, entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
        verb, prompt = [*str(entry["title"]).split(maxsplit=1), "", ""][:2]
        if verb.lower() != "prompted":
            self._others += 1
        elif at := dates.read(entry.get("time"), where):
            items = (fields_of(item, "a reply") for item in items_of(entry.get("safehtmlitem"), "its safeHtmlItem"))
            reply = "\n\n".join(text_of_html(str(item.get("html") or "")) for item in items)
            self._turns.append((at, prompt.strip() or "[file]", reply.strip()))
        else:
            raise BrokenEntry("it has no time")
        return iter(())

    def flush(self) -> Iterator[Record]:
        """Yield a conversation for each run of prompts with no long gap. Their times serve as ids."""
        if self._others:
            yield Skipped(
                self._name, f'Entries whose title does not begin "Prompted" are no messages ({self._others:,}).'
            )
        runs: list[tuple[datetime, list[ReadMessage]]] = []
        last = None
        # Prompts of one time keep their order, which is newest first.
        self._turns.reverse()
        for at, prompt, reply in sorted(self._turns, key=lambda turn: turn[0]):
            if last is None or at - last > _GAP:
                runs.append((at, []))
            last = at
            said = (("user", prompt), ("assistant", reply))
            runs[-1][1].extend(
                ReadMessage(f"{at.isoformat()} {role}", text_message(role, text, at)) for role, text in said if text
            )
        for start, messages in runs:
            id = f"gemini-{start:%Y%m%d-%H%M%S}"
            where = f"{self._name}, {start:%Y-%m-%d %H:%M}"
            yield ReadConversation(
                "gemini", where, id, id, title_from(messages), start, messages, title_is_derived=True
            )
