"""Turning the bytes of a person's file into text."""

import codecs
import io
from collections.abc import Callable

from keepmind.errors import InvalidInput

# No legacy code page is listed: a wrong guess between those would store garbled text without a word of warning.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_SAMPLE_BYTES = 512


class Truncated(InvalidInput):
    """A file ends in the middle of something, as one does that is still being written."""


class TextReader:
    """Reads a stream of bytes as text, with `\\n` for every line end and no byte-order mark.

    Args:
        read: Returns up to the given number of bytes, and none at the end.
        source: The file's name, for error messages.
    """

    def __init__(self, read: Callable[[int], bytes], source: str) -> None:
        import chardet

        self._read, self._source = read, source
        self._sample = read(_SAMPLE_BYTES)
        encoding = chardet.detect(self._sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")["encoding"]
        # These are the two halves of `io.TextIOWrapper`, which cannot tell on which line it failed.
        self._decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
        self._line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        self._line = self._column = 1

    def read(self, size: int) -> str:
        """Return the text of about `size` more bytes. It is empty only at the end.

        Raises:
            InvalidInput: A byte is not text. The message gives its line and column.
        """
        while True:
            data, self._sample = self._sample + self._read(size), b""
            try:
                text = self._advance(self._decoder.decode(data, not data), final=not data)
            except UnicodeDecodeError as error:
                # Decode what comes before the bad byte, to count its lines.
                self._advance(self._decoder.decode(data[: error.start - len(error.object)]), final=True)
                advice = "Save it as UTF-8." if data else "It is truncated, or was not saved as UTF-8."
                raise (InvalidInput if data else Truncated)(
                    f"{self._source} has a byte that is not text at line {self._line}, column {self._column} "
                    f"(0x{error.object[error.start]:02x}). {advice}"
                ) from None
            if text or not data:
                return text

    def _advance(self, text: str, *, final: bool) -> str:
        """Return `text` with its line ends translated, and move the line and column past it."""
        if self._line == self._column == 1:
            text = text.lstrip("\ufeff")
        text = self._line_ends.decode(text, final)
        lines = text.count("\n")
        self._line += lines
        self._column = len(text) - text.rfind("\n") if lines else self._column + len(text)
        return text


def decode_text(data: bytes, source: str) -> str:
    """Return a whole file's text, read as by `TextReader`."""
    reader = TextReader(io.BytesIO(data).read, source)
    return "".join(iter(lambda: reader.read(len(data)), ""))
