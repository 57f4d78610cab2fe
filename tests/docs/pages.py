"""Every page of the project, and the code and links in it."""

import functools
import itertools
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    code: str

    @property
    def file(self):
        """The file that its first line names, as in `# recipe.yaml`."""
        return named[1] if (named := re.match(r"# (\S+\.(?:py|yaml))\n", self.code)) else None

    @property
    def lines(self):
        return [line for line in self.code.replace("\\\n", " ").splitlines() if line.strip()]


@functools.cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _inline(page, kind):
    return [child for token in _tokens(page) for child in token.children or () if child.type == kind]


def blocks(page):
    """An indented block holds commands."""
    found = (token for token in _tokens(page) if token.type in ("fence", "code_block"))
    return [Block(token.info or "sh", token.content) for token in found]


def code_spans(page):
    return [token.content for token in _inline(page, "code_inline")]


def links(page):
    targets = (
        token.attrs.get("href") or token.attrs["src"]
        for kind in ("link_open", "image")
        for token in _inline(page, kind)
    )
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    titles = (text.content for token, text in itertools.pairwise(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
