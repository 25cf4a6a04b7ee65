"""Wrote `memory.db.gz`, with release 0.1.0 (format 5) on the path. The texts are model-written."""

import contextlib
import gzip
import sqlite3
import tempfile
from pathlib import Path

from keepmind import Memory

SAID = {
    "wohnort": "Wir haben lange in Leipzig gewohnt.",
    "allergie": "Ich habe eine Erdnussallergie.",
    "buecher": "Im Keller stehen noch drei Kisten mit Büchern.",
    "arznei": "Ich nehme jeden Morgen Levothyroxin für die Schilddrüse.",
    "lang": "Das Protokoll ist wieder sehr lang geworden. " * 30 + "Die Verträge liegen bei der Notarin.",
    "archiv": "Die Fahrräder sind im Schuppen.",
}

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "memory.db")
    with Memory(path, {"recall": {"encoder": "none"}}) as memory:
        anna, bernd = memory.caller("anna"), memory.caller("bernd")
        for id, text in SAID.items():
            message = {"role": "user", "content": text, "name": "Anna", "metadata": {"kanal": "Rauchzeichen"}}
            anna.conversations.open(id).append([message])
        anna.conversations.get("archiv").clear()
        notes = (f"Ich bin heute mit Aufgabe {number} fertig." for number in range(600))
        anna.conversations.open("notizen").append([{"role": "user", "content": note} for note in notes])
        anna.facts.add("Nimmt Levothyroxin für die Schilddrüse")
        anna.facts.add("Züchtet Tauben")
        bernd.conversations.open("garten").append([{"role": "user", "content": "Ich pflanze zwei Apfelbäume."}])
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM")
    Path(__file__).with_name("memory.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
