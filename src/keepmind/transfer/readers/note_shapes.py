"""What other programs' and people's memory files have, and memory.md has not. Every line keeps its number."""

import re
from collections.abc import Iterator

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n([\w-]+:.*\n(?:(?:[\w-]+:|[ \t#]|- ).*\n|\n){0,100}?)---[ \t]*$", re.MULTILINE
)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(?:[>|][+-]?$)?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•◦▪–]|\d{1,3}[.)])\s")
_REASON = re.compile(
    r"(\s*(?:[-*+]\s+)?)(?:\*\*|__)?(why|how to apply)(?:[:：](?:\*\*|__)?|(?:\*\*|__)[:：])", re.IGNORECASE
)
_DECORATED = re.compile(
    r"""(?:\*{3}|\*|_)([^*_\s][^*_]*?)[:：]?(?:\*{3}|\*|_)[:：]? | 【([^】]+)】[:：]? | \[([^][]+)\][:：]?
      | [=~─━-]{2,}\ ?([^=~─━|\s-][^=~─━]*?)\ ?[=~─━-]{2,} | <(?:h\d|b|strong|u)>([^<]+)</\w+>[:：]?
      | \#([^#\s\d!][^#]*) | (?:[■□◆▶]|[一二三四五六七八九十]+、)\ ?(.+)""",
    re.VERBOSE,
)
_NUMBERED_BOLD = re.compile(r"\d{1,3}[.)]\s+\*\*([^*]+?)[:：]?\*\*[:：]?")
_STOPS = tuple(".!?。！？")
_LABEL_CHARS = 80


def split_front_matter(text: str) -> tuple[dict[str, str], list[str]]:
    """Return the fields of the front matter, and the file's lines with empty ones in its place."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text.split("\n")
    fields = {key.lower(): " ".join(value.split()).strip("\"'") for key, value in _FIELD.findall(found[1])}
    return fields, ("\n" * found[0].count("\n") + text[found.end() :]).split("\n")


def _outside_code(lines: list[str]) -> Iterator[int]:
    in_code = False
    for at, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and line.strip() and "<!--" not in line:
            yield at


def take_reasons(lines: list[str]) -> dict[int, str]:
    """Empty the lines of each "Why:" and "How to apply:", and return their texts by line number."""
    reasons = {}
    for start in list(_outside_code(lines)):
        if not (label := _REASON.match(lines[start])):
            continue
        parts, in_list, end = [f"{label[2]}: {lines[start][label.end() :].strip()}".strip()], False, start + 1
        for at in range(start + 1, len(lines)):
            line = lines[at]
            if not line.strip():
                continue
            if _REASON.match(line) or line.startswith(("#", "```", "---", "§")) or "<!--" in line:
                break
            is_open = parts[-1].endswith((":", "："))
            if _BULLET.match(line):
                in_list = len(line) - len(line.lstrip()) >= len(label[1]) and (in_list or is_open)
                if not in_list:
                    break
            elif at > end and not is_open:
                break
            parts.append(line.strip())
            end = at + 1
        reasons[start + 1] = "\n".join(parts)
        lines[start:end] = [""] * (end - start)
    return reasons


def plain_labels(lines: list[str]) -> None:
    """Write each heading and label in a style that the parser of memory.md knows."""
    for at in _outside_code(lines):
        line = lines[at].rstrip()
        if len(line) > _LABEL_CHARS or line[0].isspace():
            continue
        below = next((each for each in lines[at + 1 : at + 4] if each.strip()), "")
        over_list = bool(_BULLET.match(below))
        found = _DECORATED.fullmatch(line) or (_NUMBERED_BOLD.fullmatch(line) if below[:2] in ("- ", "* ") else None)
        if found and below and not _DECORATED.fullmatch(below.strip()):
            label = found[found.lastindex or 0].strip().rstrip(":：")
            if not label.endswith(_STOPS) and (over_list or len(label.split()) <= 3):
                lines[at] = f"**{label}**"
        elif over_list and _is_bare_label(lines, at):
            lines[at] = f"{line}:"


def _is_bare_label(lines: list[str], at: int) -> bool:
    """A few words that stand alone above a list. Further above it they may be a title or a fact, unless in capitals."""
    line = lines[at].strip()
    is_plain = line[-1].isalnum() and line[0] not in "#>|*_" and not _BULLET.match(line) and len(line.split()) <= 4
    if not is_plain or (at and lines[at - 1].strip()):
        return False
    return bool(lines[at + 1].strip()) or line.isupper() or len(line.split()) == 1
