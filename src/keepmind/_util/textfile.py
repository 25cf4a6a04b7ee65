"""Text as people's editors save it."""

import codecs
import io
from collections.abc import Callable

from keepmind.errors import InvalidInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_START = 512


def detect_encoding(start: bytes) -> str:
    """The codec for a file that begins with these bytes. It leaves a byte-order mark in the text."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # UTF-16 without a mark shows as a NUL beside most ASCII characters.
    even, odd = start[0:_START:2], start[1:_START:2]
    if odd.count(0) > len(odd) / 4 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 4 > odd.count(0):
        return "utf-16-be"
    return "utf-8"


class TextReader:
    """Decodes a stream, with `\\n` for line ends and no byte-order mark. An error names the place in `source`."""

    def __init__(self, read: Callable[[int], bytes], source: str) -> None:
        self._read, self._source = read, source
        self._waiting = read(_START)
        self.encoding = detect_encoding(self._waiting)
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        self._line = self._column = 1

    def read(self, size: int) -> str:
        """About `size` bytes' worth of text. It is empty only at the end."""
        while True:
            data, self._waiting = self._waiting + self._read(size), b""
            try:
                text = self._advance(self._decoder.decode(data, not data), not data)
            except UnicodeDecodeError as error:
                self._advance(error.object[: error.start].decode(self.encoding, "replace"), True)
                advice = "Save it as UTF-8." if data else "It is truncated, or was not saved as UTF-8."
                raise InvalidInput(
                    f"{self._source} has a byte that is not text at line {self._line}, column {self._column} "
                    f"(0x{error.object[error.start]:02x}). {advice}"
                ) from None
            if text or not data:
                return text

    def _advance(self, text: str, final: bool) -> str:
        if self._line == self._column == 1:
            text = text.lstrip("\ufeff")
        text = self._line_ends.decode(text, final)
        lines = text.count("\n")
        self._line += lines
        self._column = len(text) - text.rfind("\n") if lines else self._column + len(text)
        return text


def decode_text(data: bytes, source: str) -> str:
    """Decode a whole file, as `TextReader` does."""
    reader = TextReader(io.BytesIO(data).read, source)
    return "".join(iter(lambda: reader.read(len(data)), ""))
