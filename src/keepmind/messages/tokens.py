"""Token estimates by character class, and cutting a text down to an estimate."""

import string
from collections.abc import Iterable

_LEAST_SCALE, _MOST_SCALE = 0.7, 8.0


def _classes(rest: bytes, **members: Iterable[int]) -> bytes:
    """A table for `bytes.translate` that turns each member into its keyword's letter, and any other into `rest`."""
    table = bytearray(rest * 256)
    for name, values in members.items():
        for value in values:
            table[value] = ord(name)
    return bytes(table)


# Each UTF-8 byte becomes a letter for its class, so that counting runs in C. `p` is punctuation.
_CLASSES = _classes(
    b"p",
    c=string.ascii_lowercase.encode(),
    v=b"aeiouy",
    U=string.ascii_uppercase.encode(),
    d=string.digits.encode(),
    s=b" ",
    n=b"\t\n\r",
    _=range(0x80, 0xC0),
    A=range(0xC0, 0xC6),
    B=range(0xC6, 0xE0),
    C=range(0xE0, 0xF0),
    D=[*range(0xEA, 0xEE), *range(0xF0, 0x100)],
)
_LETTERS = bytes.maketrans(b"cvn", b"lls")
# What each pattern of classes costs, in hundredths of a token; `l` is any small letter and `s` any space.
# Most of a word's cost is its start. A change of class inside a word is a sign of random text, which costs more.
_WEIGHTS = ((b"l", 13), (b"sl", 60), (b"pl", 50), (b"p", 85), (b"ssss", 30))
_CAPITALS = ((b"U", 36), (b"sU", 50), (b"lU", 240))
_DIGITS = ((b"d", 128), (b"sd", 70), (b"dl", 40))
# Accented Latin letters, which split their word; other alphabets; CJK, Indic scripts and symbols; Hangul and emoji.
_WIDE = ((b"A", 300), (b"B", 110), (b"C", 230), (b"D", 330))
# Long runs of consonants or of vowels, and line breaks.
_RUNS = ((b"cccc", 400), (b"vvvv", 100), (b"n", 80))

# A tokenizer made for English splits the words of other Latin-script languages. These letters are signs of one.
_FOREIGN = (("a", 55), ("en", 260), ("i ", 290), ("ie ", 400), ("j", 400), ("z", 200), ("th", -360))
_FOREIGN_BY_CHANCE = 150

# Each turn estimates the same messages again. The cache's keys are hashes, so that it holds no erased text.
_known: dict[int, int] = {}
_MOST_KNOWN = 50_000


def estimate_tokens(text: str) -> int:
    """Estimate how many tokens a text has, without a tokenizer. The estimate tends to be high.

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
    fine = f" {text}".encode(errors="replace").translate(_CLASSES)
    coarse = fine.translate(_LETTERS)
    weights: tuple[tuple[bytes, int], ...] = _WEIGHTS
    if b"U" in coarse:
        weights += _CAPITALS
    if b"d" in coarse:
        weights += _DIGITS
    if not text.isascii():
        weights += _WIDE
    total = -_FOREIGN_BY_CHANCE
    for letters, weight in _FOREIGN:
        total += weight * text.count(letters)
    total = max(total, 0)
    for pattern, weight in weights:
        total += weight * coarse.count(pattern)
    for pattern, weight in _RUNS:
        total += weight * fine.count(pattern)
    return total // 100 + 1 if text else 0


def corrected_scale(scale: float, estimate: int, reported: int) -> float:
    """Work out the next `Budget.scale` from the tokens that a provider counted for a request.

    A scale that is up to 30% too high is kept. Each change moves the start of the window, which costs the provider's
    prompt cache.

    Args:
        scale: The scale that the request was built with.
        estimate: That request's `Context.estimate`.
        reported: The input tokens that the provider reported for it.

    Returns:
        `scale` itself if it is good enough, or if either count is 0. Otherwise a new scale between 0.7 and 8.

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
        end = kept // 4
        mark = f"[… shortened: {len(text) - kept:,} characters left out …]"
        shown = f"{text[: kept - end]}\n{mark}\n{text[len(text) - end :]}"
    return shown
