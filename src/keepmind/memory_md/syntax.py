"""Reading and writing the lines of a memory file. Nothing here touches the store."""

import re
from dataclasses import dataclass

from keepmind.errors import LimitExceeded

MAX_LINES = 250_000
TITLE = "Memory"
PINNED = "[pinned]"
PROJECT = "[project]"
# One backspace too many at the end of a line tears its marker.
_MARKER = re.compile(r"<!--\s*km:([a-z]*)\s*(?:-->|-{0,2}>?\Z)")
# A bullet as `bullet` writes it, which is nearly every line of an edit. Its text starts with a letter or a digit.
_AS_WRITTEN = re.compile(r"- ([^\W_][^<]*)(?<!\s) <!--km:([a-z]+)-->")
_BASE = re.compile(r"<!--\s*keepmind:([a-z-]+)")
_BULLET = re.compile(r"([-*+•◦▪–]|\d{1,3}[.)])(\s+|$)|[•◦▪]")
_HEADING = re.compile(r"(#{1,6})(?:\s+(.*)|$)|(#{2,6})([^#\s].*)")
_BOLD_LINE = re.compile(r"(\*\*|__)([^*_]{1,100}?)[:：]?\1[:：]?")
_FENCE = re.compile(r"(`{3,})[^`]*|(~{3,}).*")
_RULE = re.compile(r"[-*_=][-*_= ]{2,}")
_TABLE_RULE = re.compile(r"[|: ]*-[-|: ]*")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t]).*\n){0,50}---[ \t]*$", re.MULTILINE)
_TITLE_WORDS = re.compile(r"\b(memory|memories|notes|facts|export|exported|about|profile|title|md)\b", re.IGNORECASE)
_ESCAPED = re.compile(r"<br>|&#(\d{1,5});")
# Whatever the parser would take for structure, and whatever an editor or a terminal would not leave alone.
_NEEDS_ESCAPE = re.compile(
    r"&(?=#\d+;)|<(?=br>|!--)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]|\A\[(?=(?i:pinned|project)\])"
)
_STOPS = tuple(".!?。！？")
_COLONS = (":", "：")
_LABEL_LEVEL = 7
_MAX_PARENTS = 16


@dataclass(frozen=True, slots=True)
class Bullet:
    """One statement of a memory file. `marker` ties it to a stored fact."""

    text: str
    topic: str | None = None
    pinned: bool = False
    marker: str | None = None
    line: int = 0
    project: str | None = None


@dataclass(frozen=True)
class Document:
    entries: tuple[Bullet, ...]
    base: str | None
    titles: tuple[Bullet, ...]
    """Plain lines at the top that were taken for a title, not for a fact."""
    empty_headings: tuple[Bullet, ...]


def escape(text: str) -> str:
    """`text` on one line, in a form that `parse` turns back into exactly `text`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"&#{ord(found[0])};", text).replace("\n", "<br>")


def _unescape(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1] is None:
            return "\n"
        code = int(found[1])
        return found[0] if code == 0 or 0xD800 <= code <= 0xDFFF else chr(code)

    return _ESCAPED.sub(character, text) if "<br>" in text or "&#" in text else text


def bullet(entry: Bullet) -> str:
    pin = f"{PINNED} " if entry.pinned else ""
    marker = f" <!--km:{entry.marker}-->" if entry.marker else ""
    text = escape(entry.text)
    if _RULE.fullmatch(f"- {text}"):
        text = f"&#{ord(text[0])};{text[1:]}"
    return f"- {pin}{text}{marker}"


def heading(topic: str) -> str:
    return f"## {_as_heading(topic)}"


def project_heading(project: str) -> str:
    return f"# {PROJECT} {_as_heading(project)}"


def _as_heading(text: str) -> str:
    return re.sub(r"#\Z", "&#35;", escape(text))


def comment(text: str) -> str:
    return f"<!-- {escape(text).replace('-->', '--&#62;')} -->"


@dataclass(slots=True)
class _Block:
    kind: str
    parts: list[str]
    line: int
    depth: int = 0
    """A heading's level, or the indentation of anything else."""
    marker: str | None = None
    code: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(self.parts)

    @property
    def project(self) -> str | None:
        """The project that this heading opens, if it opens one."""
        opens = self.kind == "heading" and self.text[: len(PROJECT)].lower() == PROJECT
        return _unescape(self.text[len(PROJECT) :].strip()) if opens else None


def parse(text: str) -> Document:
    """The statements of a Markdown or plain text file, each with the headings and bullets above it."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise LimitExceeded(f"A memory file is past the limit of {MAX_LINES:,} lines.")
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    base = _BASE.search(text)
    blocks = _Scanner(text.split("\n")).scan()
    count = _count_titles(blocks, text.count("\n", 0, base.start()) + 1 if base else None)
    titles = tuple(Bullet(block.text, line=block.line) for block in blocks[:count] if block.kind == "prose")
    empty = _settle_empty_headings(blocks[count:])
    return Document(_entries(blocks[count:]), base[1] if base else None, titles, empty)


class _Scanner:
    """Groups lines into headings, bullets and prose. CommonMark would merge a file of one fact a line into one."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.at = 0
        self.blocks: list[_Block] = []
        self.open: _Block | None = None
        self.columns: list[str] = []
        self.paragraph_end = 0
        self.sectioned = any(line.strip() == "§" for line in lines)
        self.last_comment_end = max((index for index, line in enumerate(lines) if "-->" in line), default=-1)

    def scan(self) -> list[_Block]:
        while self.at < len(self.lines):
            line = self.lines[self.at]
            self.at += 1
            if found := _AS_WRITTEN.fullmatch(line):
                self.columns = []
                self._add(_Block("bullet", [found[1]], self.at, 0, found[2]))
                continue
            indent = len(line[: len(line) - len(line.lstrip())].expandtabs(4))
            if fence := _FENCE.fullmatch(line.strip()):
                self._code(fence[1] or fence[2], line, indent)
                continue
            number, marker = self.at, _MARKER.search(line.rstrip())
            content = self._without_comments(_MARKER.sub("<!---->", line.rstrip())).strip()
            self._line(_Block("prose", [content], number, indent, marker[1] if marker else None))
        return self.blocks

    def _without_comments(self, line: str) -> str:
        kept, at = [], 0
        while (start := line.find("<!--", at)) >= 0:
            end = line.find("-->", start)
            # Only a comment that starts its line may run on, or a stray "<!--" would swallow the facts below it.
            if end < 0 and (line[:start].strip() or not self._skip_comment()):
                break
            kept.append(line[at:start].rstrip())
            if end < 0:
                line, end = self.lines[self.at - 1], self.lines[self.at - 1].find("-->")
            at = end + 3
        return "".join([*kept, line[at:]])

    def _skip_comment(self) -> bool:
        for index in range(self.at, self.last_comment_end + 1):
            if "<!--" in self.lines[index]:
                break
            if "-->" in self.lines[index]:
                self.at = index + 1
                return True
        return False

    def _line(self, block: _Block) -> None:
        text, last = re.sub(r"\A(>\s?)+", "", block.text), self.open
        block.parts = [text]
        if not text.startswith("|"):
            self.columns = []
        if not text:
            if block.marker and last and not last.marker and block.depth >= 2:
                last.marker = block.marker
            self.open = last if self.sectioned and last and last.kind == "prose" else None
        elif text == "§" or _RULE.fullmatch(text):
            underlines = set(text) in ({"="}, {"-"})
            if underlines and last and last.kind == "prose" and not last.marker and _is_label(last.text):
                last.kind, last.depth = "heading", 1 if text[0] == "=" else 2
            self.open = None
        elif found := _BULLET.match(text):
            self._add(_Block("bullet", [text[found.end() :].strip()], block.line, block.depth, block.marker))
        elif not block.marker and (found := _HEADING.fullmatch(text)):
            title = re.sub(r"(?<=\s)#+\Z", "", found[2] or found[4] or "").strip()
            self._add(_Block("heading", [title], block.line, len(found[1] or found[3])))
        elif not block.marker and not block.depth and (found := _BOLD_LINE.fullmatch(text)):
            kind, depth = ("prose", 0) if found[2].endswith(tuple(".!。！")) else ("heading", _LABEL_LEVEL)
            self._add(_Block(kind, [found[2]], block.line, depth))
        elif text.startswith("|") and text.endswith("|"):
            self._table_row(block)
        elif last and self.sectioned and last.kind == "prose":
            last.parts += ["\n", text]
        elif last and not (last.marker and block.marker) and _continues(last, block, self._in_sentences()):
            last.parts += [" ", text]
            last.marker = last.marker or block.marker
        else:
            self._add(block)

    def _in_sentences(self) -> bool:
        """Whether this paragraph ends as wrapped prose does, and a list of one fact a line does not."""
        self.paragraph_end = max(self.paragraph_end, self.at)
        while self.paragraph_end < len(self.lines):
            line = self.lines[self.paragraph_end].strip()
            if not line or line.startswith(("#", "```", "<!--")) or _BULLET.match(line):
                break
            self.paragraph_end += 1
        return self.lines[self.paragraph_end - 1][-20:].rstrip(" \t)\"'”*_`").endswith((*_STOPS, ":"))

    def _add(self, block: _Block) -> None:
        self.blocks.append(block)
        self.open = None if block.kind == "heading" else block

    def _table_row(self, block: _Block) -> None:
        cells = [cell.strip() for cell in block.text[1:-1].split("|")]
        if self.at < len(self.lines) and _TABLE_RULE.fullmatch(self.lines[self.at].strip()):
            self.columns = cells
            self.at += 1
        else:
            names = self.columns if len(self.columns) == len(cells) else [""] * len(cells)
            pairs = (f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell)
            self.blocks.append(_Block("bullet", ["; ".join(pairs)], block.line, block.depth))
        self.open = None

    def _code(self, fence: str, opening: str, indent: int) -> None:
        number, code = self.at, [opening.strip()]
        while self.at < len(self.lines) and not _MARKER.search(line := self.lines[self.at]):
            self.at += 1
            code.append(line[min(indent, len(line) - len(line.lstrip())) :])
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                break
        last = self.blocks[-1] if self.blocks and self.blocks[-1].kind != "heading" else None
        if last and (indent > last.depth or last.parts[-1].endswith(_COLONS)):
            last.code += tuple(code)
        else:
            self.blocks.append(_Block("prose", [""], number, indent, code=tuple(code)))
        self.open = None


def _continues(last: _Block, block: _Block, in_sentences: bool) -> bool:
    """Whether a line is the wrapped rest of the one above, or a statement of its own."""
    if last.kind == "bullet" and block.depth > last.depth:
        return True
    above = last.parts[-1]
    if last.marker or above.endswith(_STOPS):
        return False
    if above.endswith(",") or (len(above) >= 70 and (in_sentences or block.text[0].islower())):
        return True
    return block.text[0].islower() and (last.kind == "bullet" or (len(above) >= 30 and not above[0].islower()))


def _is_label(text: str) -> bool:
    return len(text) <= 80 and "\n" not in text and not text.endswith(_STOPS)


def _count_titles(blocks: list[_Block], base_line: int | None) -> int:
    """How many blocks at the top name the file and say nothing."""
    for count, block in enumerate(blocks[:4]):
        if block.kind == "bullet" or block.marker or block.code or block.project is not None:
            return count
        below_our_title = base_line and any(_is_our_title(above) for above in blocks[:count])
        if below_our_title and (block.kind == "heading" or not _is_label(block.text)):
            return count
        if not (block.line < base_line if base_line else _is_title(block, blocks[count + 1 :], first=count == 0)):
            return count
    return min(len(blocks), 4)


def _is_our_title(block: _Block) -> bool:
    return (block.kind, block.depth, block.text) == ("heading", 1, TITLE)


def _is_title(block: _Block, rest: list[_Block], *, first: bool) -> bool:
    named = bool(_TITLE_WORDS.search(block.text))
    if block.kind == "heading":
        # A lone "# Allergies" gives its bullets their meaning, and so does each of several such headings.
        sections = [other.depth for other in rest if other.kind == "heading"]
        above_another = bool(rest) and rest[0].kind == "heading"
        return block.depth == 1 and (named or above_another or (bool(sections) and 1 not in sections))
    if not rest or not _is_label(block.text):
        return False
    if first and rest[0].kind != "prose" and not block.text.endswith(_COLONS):
        return True
    return named and len(block.text.split()) <= 5 and (first or rest[0].kind != "prose")


def _settle_empty_headings(blocks: list[_Block]) -> tuple[Bullet, ...]:
    """The headings with nothing under them. Several words in bold are then a statement, and become prose."""
    empty = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        ends_here = following is None or (following.kind == "heading" and following.depth <= block.depth)
        if block.kind == "heading" and ends_here and block.text and not _is_our_title(block) and not block.project:
            if block.depth == _LABEL_LEVEL and len(block.text.split()) > 3:
                block.kind, block.depth = "prose", 0
            else:
                empty.append(Bullet(_unescape(block.text), line=block.line))
    return tuple(empty)


def _entries(blocks: list[_Block]) -> tuple[Bullet, ...]:
    entries: list[Bullet] = []
    headings: list[_Block] = []
    parents: list[_Block] = []
    places = _places_under(headings)
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        next_bullet = following if following and following.kind == "bullet" else None
        text = block.text
        plain = not block.marker and not block.code
        # Above code or JSON, such a line introduces it, and is no topic.
        above_words = following and following.kind == "prose" and following.text[:1] not in ("", "{")
        if (
            block.kind == "prose"
            and plain
            and (next_bullet or above_words)
            and text.endswith(_COLONS)
            and _is_label(text)
        ):
            block = _Block("heading", [text[:-1].strip()], block.line, _LABEL_LEVEL + 1)
        if block.kind == "heading":
            headings = [above for above in headings if above.depth < block.depth]
            headings += [] if _is_our_title(block) else [block]
            parents, places = [], _places_under(headings)
            continue
        parents = [parent for parent in parents if parent.depth + 2 <= block.depth]
        pinned = text[: len(PINNED)].lower() == PINNED
        if pinned:
            text = text[len(PINNED) :].lstrip()
        context = [] if block.marker else [parent.text for parent in parents]
        if block.kind == "bullet" and len(parents) < _MAX_PARENTS and text:
            parents.append(_Block("bullet", [text.rstrip(":：. ")[:200]], block.line, block.depth))
            only_a_label = text.rstrip("*_").endswith(_COLONS) or len(text.split()) <= 2
            has_new_child = next_bullet and next_bullet.depth >= block.depth + 2 and not next_bullet.marker
            if plain and only_a_label and has_new_child:
                continue
        text = "\n".join([_unescape(": ".join([*context, text]) if text else ""), *block.code]).strip()
        if text:
            topic, project = places[bool(block.marker)]
            entries.append(Bullet(text, topic, pinned, block.marker, block.line, project))
    return tuple(entries)


def _places_under(headings: list[_Block]) -> list[tuple[str | None, str | None]]:
    """The topic and the project of a new line under these headings, and those of a line with a marker."""
    places = []
    for has_marker in (False, True):
        # A "Label:" typed above new bullets must not take in the stored facts below them.
        over = [above for above in headings if above.text and not (has_marker and above.depth > _LABEL_LEVEL)]
        topic = " / ".join(_unescape(above.text) for above in over if above.project is None)
        project = next((above.project for above in reversed(over) if above.project is not None), None)
        places.append((topic or None, project))
    return places
