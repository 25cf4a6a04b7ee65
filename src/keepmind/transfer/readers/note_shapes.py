"""What other programs' and people's memory files have, and memory.md has not. Every line keeps its number."""

import re
from collections.abc import Iterator

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n([\w-]+:.*\n(?:(?:[\w-]+:|[ \t#]|- ).*\n|\n){0,100}?)---[ \t]*$", re.MULTILINE
)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(?:[>|][+-]?$)?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•◦▪–]|\d{1,3}[.)])\s")
_REASON = re.compile(
    r"(\s*(?:[-*+]\s+)?)(?:\*\*|__)?((?:why|how to apply)(?: (?:it|this) matters| \([^()]{1,40}\))?)"
    r"(?:[:：](?:\*\*|__)?|(?:\*\*|__)[:：])",
    re.IGNORECASE,
)
_DECORATED = re.compile(
    r"""(?:\*{3}|\*|_)([^*_\s][^*_]*?)[:：]?(?:\*{3}|\*|_)[:：]? | 【([^】]+)】[:：]? | \[([^][]+)\][:：]?
      | [=~─━-]{2,}\ ?([^=~─━|\s-][^=~─━]*?)\ ?[=~─━-]{2,} | <(?:h\d|b|strong|u)>([^<]+)</\w+>[:：]?
      | \#([^#\s\d!][^#]*) | (?:[■□◆▶]|[一二三四五六七八九十]+、)\ ?(.+)""",
    re.VERBOSE,
)
_NUMBERED_BOLD = re.compile(r"\d{1,3}[.)]\s+\*\*([^*]+?)[:：]?\*\*[:：]?")
_ORNAMENTS = re.compile(r"\A[^\w(\[\"'“$~./@]+|(?:[^\w)\]\"'”+#%.!?。！？])+\Z")
_STATEMENT = re.compile(
    r"(?:i|we|he|she|they|(?:the )?user|is|was|has|(?:dis)?likes|loves|hates|prefers|uses|lives|works|wants|speaks"
    r"|always|never|do|don)\b|.*[:：=,] ?\S",
    re.IGNORECASE,
)
_ONLY_TAGS = re.compile(r"(?:\s*</?details(?: open)?>)*(?:\s*<summary>(.*)</summary>)?\s*")
_DATED = re.compile(r"\[[^][]{4,30}\] ")
_STOPS = tuple(".!?。！？")
_LABEL_CHARS, _INTRODUCTION_CHARS = 80, 200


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


def one_rule(lines: list[str], description: str) -> str | None:
    """The whole of a note that gives one reason, and so is about one rule. Without a rule, its description is that."""
    prose = set(_outside_code(lines))
    labels = {at: found for at in sorted(prose) if (found := _REASON.match(lines[at]))}
    kinds = [found[2][:3].lower() for found in labels.values()]
    if not kinds or len(kinds) > len(set(kinds)):
        return None
    rule, reasons, heading = list[str](), list[str](), ""
    for at, line in enumerate(lines):
        if found := labels.get(at):
            reasons.append(f"{found[2]}: {line[found.end() :].strip()}".strip())
        elif at in prose and not rule and not reasons and re.match(r"#+ ", line):
            heading = line.lstrip("# ").strip()
        elif line.strip():
            (reasons or rule).append(line.rstrip())
    if len(rule) == 1:
        rule = [_BULLET.sub("", rule[0], 1) if _BULLET.match(rule[0]) else rule[0]]
    return "\n".join([*(rule or [heading or description]), *reasons]).strip()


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


def unfence(lines: list[str]) -> None:
    """Asked for its memories, a chat program lists them in a code block. A file that is only that block is the list."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    fences = [at for at in filled if lines[at].startswith("```")]
    is_block = fences and fences == [filled[0], filled[-1]] and lines[fences[0]].strip("` ") in ("", "text", "markdown")
    if is_block and 2 * sum(bool(_DATED.match(line) or _BULLET.match(line)) for line in lines) > len(filled) - 2:
        for at in filled:
            lines[at] = "" if at in fences else f"- {lines[at]}" if _DATED.match(lines[at]) else lines[at]


def plain_labels(lines: list[str]) -> None:
    """Write each heading and label in a style that the parser of memory.md knows."""
    bare: dict[int, str] = {}
    has_bare_facts = False
    for at in _outside_code(lines):
        if tags := _ONLY_TAGS.fullmatch(lines[at]):
            lines[at] = f"**{re.sub(r'</?[a-z]+>', '', tags[1])}**" if tags[1] else ""
            continue
        line = lines[at].rstrip()
        below = next((each for each in lines[at + 1 : at + 4] if each.strip()), "").rstrip()
        over_list, is_alone = bool(_BULLET.match(below)), not at or lines[at - 1].strip()[:1] in ("", "#")
        if line[0].isspace() or not below:
            continue
        if len(line) > _LABEL_CHARS:
            if over_list and is_alone:
                _introduce(lines, at)
            continue
        found = _DECORATED.fullmatch(line) or (_NUMBERED_BOLD.fullmatch(line) if below[:2] in ("- ", "* ") else None)
        if found and not _DECORATED.fullmatch(below.strip()):
            label = found[found.lastindex or 0].strip().rstrip(":：")
            if not label.endswith(_STOPS) and (over_list or len(label.split()) <= 3 or _is_over_prose(label, below)):
                # Italics stand below bold, as a label with a colon does.
                is_italic = found[1] and not line.startswith("***") and not below.startswith(("#", "**", "```"))
                lines[at] = f"{label}:" if is_italic else f"**{label}**"
        elif is_alone and (label := _bare_label(line)):
            is_marked = label != line or line.isupper()
            if over_list and (lines[at + 1].strip() or is_marked or len(label.split()) == 1):
                lines[at] = f"{label}:"
            elif (over_list and not _STATEMENT.match(label)) or _is_over_prose(label, below):
                bare[at] = label
            else:
                has_bare_facts = has_bare_facts or (at > 0 and not is_marked)
    # Unadorned words may be a fact. They are labels if the file has several, and each has something under it.
    if len(bare) > 1 and not has_bare_facts:
        for at, label in bare.items():
            lines[at] = f"{label}:"


def _is_over_prose(label: str, below: str) -> bool:
    return below.endswith(_STOPS) and not below.startswith("#") and not _STATEMENT.match(label)


def _bare_label(line: str) -> str | None:
    """A few words without their emoji, quotation marks or dashes, unless the parser knows the line's kind already."""
    is_known = line[0] in "#>|" or _BULLET.match(line) or re.fullmatch(r"(\*\*|__)[^*_]+\1[:：]?|[^*]*[:：]", line)
    label = _ORNAMENTS.sub("", line)
    if is_known or not label or label.endswith(_STOPS) or re.search(r"[:：]|\*\*|`", label):
        return None
    return label if len(label.split()) <= 4 else None


def _introduce(lines: list[str], at: int) -> None:
    """Words that lead up to a list, and are too many for a topic, become the parent of its items."""
    line = lines[at].rstrip()
    is_plain = line[0] not in "#>|" and not _BULLET.match(line) and ". " not in line
    if not (is_plain and line.endswith((":", "：")) and len(line) <= _INTRODUCTION_CHARS):
        return
    lines[at] = f"- {line}"
    for below in range(at + 1, len(lines)):
        if lines[below][:1].strip() and not _BULLET.match(lines[below]):
            break
        lines[below] = f"  {lines[below]}"
