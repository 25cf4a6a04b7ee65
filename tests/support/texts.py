"""Strategies for text that looks like the syntax around it."""

import re

from hypothesis import strategies as st

_SYNTAX = (
    *("- ", "--", "#", "## ", "> ", "```", "|", "§", "**", "=", "1. ", ":", "\\", '"', "word", "😀"),
    *("<br>", "<!--", "-->", "<!--km:bcd-->", "&#10;", "[pinned] "),
    *("\n", "\n\n", "\r\n", "\r", " ", "\t", "\u2028", "\x85", "\ufeff", "\xa0", "\x1b"),
)
_PIECES = st.sampled_from(_SYNTAX) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4)

awkward_texts = st.lists(_PIECES, min_size=1, max_size=6).map("".join).filter(str.strip)
awkward_lines = awkward_texts.map(lambda text: re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029]", "?", text))
