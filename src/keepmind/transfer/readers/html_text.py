"""The words of a reply that an export holds as HTML."""

import re
from html.parser import HTMLParser

_BREAKS = {"br": "\n", "li": "\n- ", "tr": "\n", "td": " | ", "th": " | "}
_PARAGRAPHS = frozenset({"p", "div", "pre", "blockquote", "ul", "ol", "table", "hr", *(f"h{n}" for n in range(1, 7))})


def text_of_html(html: str) -> str:
    """Return the text, with its paragraphs, list items and the white space of its code."""
    parser = _Words()
    parser.feed(html)
    parser.close()
    return re.sub(r"\n(?: *\n)+", "\n\n", "".join(parser.pieces)).strip()


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces = ["\n"]
        self._within: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("pre", "script", "style"):
            self._within = tag
        if tag in _PARAGRAPHS and self.pieces[-1] != _BREAKS["li"]:
            self.pieces.append("\n\n")
        elif tag in _BREAKS and not (tag in ("td", "th") and self.pieces[-1] == "\n"):
            self.pieces.append(_BREAKS[tag])
        elif tag == "img":
            self.pieces.append("[image]")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._within:
            self._within = None
        if tag in _PARAGRAPHS:
            self.pieces.append("\n\n")

    def handle_data(self, data: str) -> None:
        if self._within is None:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.pieces[-1].endswith(("\n", " ")) else data
        if data and self._within in (None, "pre"):
            self.pieces.append(data)
