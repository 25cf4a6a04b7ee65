"""Markdown as HTML that is safe to put in a page: no raw HTML, no image, no inline style, and only web links."""

import html
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

# Parsing is slow, so a longer text is shown as it was written.
_LONGEST = 50_000
_WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_LINK_ATTRIBUTES = {"target": "_blank", "rel": "noopener noreferrer nofollow"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB_LINK.match(url))


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        tokens[at].attrs.update(_LINK_ATTRIBUTES)
        return self.renderToken(tokens, at, options, env)

    def image(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        """Show a link in its place. Loading the image would send its host whatever a model put in the address."""
        source = str(tokens[at].attrs["src"])
        link = Token("link_open", "a", 1, attrs={"href": source, **_LINK_ATTRIBUTES})
        return f"<a{self.renderAttrs(link)}>{html.escape(tokens[at].content or source)}</a>"

    def th_open(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        if style := tokens[at].attrs.pop("style", None):
            tokens[at].attrs["align"] = str(style).removeprefix("text-align:")
        return self.renderToken(tokens, at, options, env)

    td_open = th_open


_parser = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": 20}, renderer_cls=_Renderer)


def verbatim_html(text: str) -> str:
    """Text that is no Markdown, as one paragraph with its line breaks."""
    return "<p>{}</p>".format(html.escape(text).replace("\n", "<br>\n"))


def to_html(text: str) -> str:
    """Render Markdown. A very long text is returned as escaped, preformatted text."""
    return str(_parser.render(text)) if len(text) <= _LONGEST else f"<pre>{html.escape(text)}</pre>"
