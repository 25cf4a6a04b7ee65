"""Token estimates by character class, and cutting a text down to an estimate.

The weights are a least-squares fit to the counts of OpenAI's `o200k_base`, aimed a little high.
"""

import functools
import itertools
import string
from collections.abc import Iterable

_LEAST_SCALE, _MOST_SCALE = 0.05, 20.0


def _classes(rest: bytes, **members: Iterable[int]) -> bytes:
    """A table for `bytes.translate` that turns each member into its keyword's letter, and any other into `rest`."""
    table = bytearray(rest * 256)
    for name, values in members.items():
        for value in values:
            table[value] = ord(name)
    return bytes(table)


# Each character becomes a letter for its class, so that counting runs in C. `p` is punctuation, `c` a consonant, `v` a
# vowel or an accented letter, and `w` any other character beyond ASCII.
_CLASSES = _classes(
    b"p",
    c=string.ascii_lowercase.encode(),
    v=b"aeiouy\xc3\xc4\xc5",
    U=string.ascii_uppercase.encode(),
    d=string.digits.encode(),
    s=b" \t",
    n=b"\n\r",
    w=[0xC2, *range(0xC6, 0x100)],
)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_LETTERS = bytes.maketrans(b"cvn", b"lls")
# What each pattern of classes costs, in hundredths of a token; `l` is any small letter and `s` any space.
# Most of a word's cost is its start. A change of class inside a word is a sign of random text, which costs more.
# A negative weight is for characters that often share a token.
_WEIGHTS = ((b"l", 3), (b"sl", 85), (b"pl", 78), (b"lllllllll", 40), (b"p", 92), (b"pp", -70), (b"ssss", 26))
_CAPITALS = ((b"U", 27), (b"sU", 10), (b"Ul", 62), (b"lU", 133))
_DIGITS = ((b"d", 36), (b"sd", 157), (b"pd", 80), (b"dl", 63), (b"ld", 101))
# Long runs of consonants, and line breaks.
_RUNS = ((b"ccccc", 400), (b"n", 100), (b"pn", -60))

# Words of other Latin-script languages split more often than English ones. These letters tell the two apart.
_FOREIGN = (
    ("a", 22),
    ("en", 35),
    ("i ", 112),
    ("v", 78),
    ("j", 31),
    ("z", 114),
    ("k", 80),
    ("th", -460),
    ("you", -677),
)

# What a character costs, from each code point up to the next.
_SCRIPTS = {
    0x0000: 0,  # ASCII
    0x0080: 100,  # signs
    0x00C0: 73,  # accented Latin
    0x0100: 94,  # more Latin
    0x0250: 174,  # phonetic letters, combining marks
    0x0370: 46,  # Greek
    0x0400: 100,  # capitals of Cyrillic beyond Russian
    0x0410: 34,  # basic Cyrillic
    0x044A: 110,  # ъ, a sign of Bulgarian, which splits more
    0x044B: 0,  # ы, ь and э, signs of Russian, which splits less
    0x044E: 34,  # ю and я
    0x0450: 100,  # other Cyrillic
    0x0530: 32,  # Armenian
    0x0590: 50,  # Hebrew
    0x0600: 42,  # Arabic
    0x0700: 200,  # scripts that the vocabulary hardly has
    0x0900: 39,  # Devanagari
    0x0980: 43,  # Bengali
    0x0A00: 69,  # Gurmukhi
    0x0A80: 43,  # Gujarati
    0x0B00: 129,  # Odia
    0x0B80: 41,  # Tamil
    0x0C00: 54,  # Telugu
    0x0C80: 46,  # Kannada
    0x0D00: 39,  # Malayalam
    0x0D80: 70,  # Sinhala
    0x0E00: 46,  # Thai
    0x0E80: 200,  # Lao, Tibetan
    0x1000: 62,  # Myanmar
    0x10A0: 36,  # Georgian
    0x1100: 300,  # Hangul's parts
    0x1200: 222,  # Ethiopic
    0x13A0: 300,  # rare scripts
    0x1780: 70,  # Khmer
    0x1800: 300,  # rare scripts
    0x1E00: 4,  # Vietnamese
    0x1F00: 200,  # polytonic Greek
    0x2000: 100,  # punctuation
    0x2070: 150,  # symbols
    0x3000: 100,  # CJK punctuation
    0x3040: 77,  # kana
    0x3100: 300,  # rare CJK
    0x4E00: 147,  # Han, but for the commonest
    0xA000: 300,  # rare scripts
    0xAC00: 82,  # Hangul
    0xD7B0: 300,  # private use, presentation forms
    0xFE00: 100,  # variation selectors, full-width forms
}
_COMMON_HAN, _ASTRAL = 80, 220
_COST_UNIT = 2

# Each turn estimates the same messages again. The cache's keys are hashes, so that it holds no erased text.
_known: dict[int, int] = {}
_MOST_KNOWN = 50_000


def estimate_tokens(text: str) -> int:
    """Estimate how many tokens a text has, without a tokenizer. It aims a little above the count of `o200k_base`.

    Args:
        text: Text in any language, or code.

    Returns:
        The estimate, which is 0 only for an empty text.

    Example:
        ```python
        budget = Budget(8000, reserved=estimate_tokens(json.dumps(tools)))
        ```
    """
    if (tokens := _known.get(key := hash(text))) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        tokens = _known[key] = _count(text)
    return tokens


def _count(text: str) -> int:
    fine = f" {text}".encode(errors="replace").translate(_CLASSES, _CONTINUATION_BYTES)
    coarse = fine.translate(_LETTERS)
    weights: tuple[tuple[bytes, int], ...] = _WEIGHTS
    if b"U" in coarse:
        weights += _CAPITALS
    if b"d" in coarse:
        weights += _DIGITS
    total = 0
    for letters, weight in _FOREIGN:
        total += weight * text.count(letters)
    total = max(total, 0)
    for pattern, weight in weights:
        total += weight * coarse.count(pattern)
    for pattern, weight in _RUNS:
        total += weight * fine.count(pattern)
    if not text.isascii():
        total += _script_cost(text)
    return total // 100 + 1 if text else 0


def _script_cost(text: str) -> int:
    """What the characters beyond ASCII cost, in hundredths of a token."""
    # Each character becomes its cost. Those past the table's end, such as emoji, stay and are then left out.
    costs = text.translate(_cost_table()).encode("latin-1", errors="ignore")
    return sum(costs) * _COST_UNIT + (len(text) - len(costs)) * _ASTRAL


@functools.cache
def _cost_table() -> bytes:
    """Each character's cost by its code point, in `_COST_UNIT`s so that it fits in a byte."""
    table = bytearray(0x10000)
    for start, end in itertools.pairwise([*_SCRIPTS, len(table)]):
        table[start:end] = [round(_SCRIPTS[start] / _COST_UNIT)] * (end - start)
    # The first level of GB 2312 is the 3,755 commonest Chinese characters.
    codes = (bytes((row, cell)) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    for character in "".join(code.decode("gb2312", errors="ignore") for code in codes):
        table[ord(character)] = round(_COMMON_HAN / _COST_UNIT)
    return bytes(table)


def corrected_scale(scale: float, estimate: int, reported: int) -> float:
    """Work out the next `Budget.scale` from the tokens that a provider counted for a request.

    A scale that is up to 30% too high is kept. Each change moves the start of the window, which costs the provider's
    prompt cache.

    Args:
        scale: The scale that the request was built with.
        estimate: That request's `Context.estimate`.
        reported: The input tokens that the provider reported for it.

    Returns:
        `scale` itself if it is good enough, or if either count is 0. Otherwise a new scale between 0.05 and 20.

    Example:
        ```python
        context = build(chat, text, budget=Budget(8000, scale=scale))
        answer = client.chat.completions.create(model=model, messages=context.messages)
        scale = corrected_scale(scale, context.estimate, answer.usage.prompt_tokens)
        ```
    """
    if estimate <= 0 or reported <= 0:
        return scale
    ratio = reported / estimate
    if ratio <= scale <= ratio * 1.3:
        return scale
    return min(max(ratio * 1.1, _LEAST_SCALE), _MOST_SCALE)


def shorten(text: str, tokens: int) -> str:
    """Cut out the text's middle until it fits, and say so in its place. That note stays even if it does not fit."""
    kept, shown = len(text), text
    while kept and (cost := estimate_tokens(shown)) > tokens:
        kept = int(kept * max(tokens, 0) / cost * 0.95)
        shown = without_middle(text, kept)
    return shown


def without_middle(text: str, kept: int) -> str:
    """This many of the text's characters, around a note that says how many are left out."""
    end = kept // 4
    mark = f"[… shortened: {len(text) - kept:,} characters left out …]"
    return f"{text[: kept - end]}\n{mark}\n{text[len(text) - end :]}"


def chars_kept(text: str, shown: str) -> int:
    """How many of the text's characters `shorten` kept in `shown`."""
    if shown in (text, ""):
        return len(shown)
    return next(kept for kept in range(min(len(text), len(shown)), -1, -1) if without_middle(text, kept) == shown)
