"""Text as people's editors save it."""

import codecs

from keepmind.errors import InvalidInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def detect_encoding(start: bytes) -> str:
    """The codec for a file that begins with these bytes."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # UTF-16 without a mark shows as a NUL beside most ASCII characters.
    even, odd = start[0:512:2], start[1:512:2]
    if odd.count(0) > len(odd) / 4 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 4 > odd.count(0):
        return "utf-16-be"
    return "utf-8"


def decode_text(data: bytes, source: str) -> str:
    """Decode a whole file, with `\\n` for line ends. An error names the place in `source`."""
    encoding = detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
        raise InvalidInput(
            f"{source} has a byte that is not text at line {line}, column {column} "
            f"(0x{error.object[error.start]:02x}). Save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
