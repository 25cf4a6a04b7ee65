"""Cutting a text into sentences."""

import re

Span = tuple[int, int]

# A full stop after one of these, or after an initial, does not end a sentence.
_ABBREVIATIONS = r"Mr Mrs Ms Dr Prof St Sr Sra vs approx ca bzw Nr e\.g i\.e"
_NO_ABBREVIATION = "".join(rf"(?<!\b{each}\.)" for each in _ABBREVIATIONS.split())
_NO_ABBREVIATION += r"(?<!\b[A-HJ-Z]\.)(?<!\bz\.)(?<!^\d\.)"
_END = re.compile(rf"[.!?…]{_NO_ABBREVIATION}[\"'”’»)*]{{0,3}}(?=\s)|[。！？]+|\n", re.MULTILINE)


def sentence_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Return where each sentence of `text[start:end]` begins and ends, without the white space around it."""
    end = len(text) if end is None else end
    spans = []
    for stop in [*(match.end() for match in _END.finditer(text, start, end)), end]:
        piece = text[start:stop]
        if size := len(piece.strip()):
            first = stop - len(piece.lstrip())
            spans.append((first, first + size))
        start = stop
    return spans
