"""The manual's pages: their commands, links and quoted reports."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[3]
QUOTED_REPORT = re.compile(r"(<!-- report: (\w+) -->\n```text\n)(.*?)(```)", re.DOTALL)


class Page:
    def __init__(self, path: Path):
        self.path = path
        self.name = str(path.relative_to(CHECKOUT))
        self.text = path.read_text()
        self.blocks = MarkdownIt().enable("table").parse(self.text)
        self.spans = [span for block in self.blocks for span in block.children or []]

    @property
    def commands(self) -> list[str]:
        """The lines of its blocks of code, but for output and files, without their comments."""
        lines = []
        for block in self.blocks:
            if block.type in {"fence", "code_block"} and block.info not in {
                "text",
                "yaml",
                "python",
            }:
                lines += re.sub(r"\\\n *", "", block.content).splitlines()
        return [command for line in lines if (command := re.sub(r"(^| +)# .*", "", line))]

    @property
    def code(self) -> list[str]:
        """Its commands, the code in its sentences, and the lines of its YAML."""
        inline = [span.content for span in self.spans if span.type == "code_inline"]
        yaml = "".join(block.content for block in self.blocks if block.info == "yaml")
        return self.commands + inline + yaml.splitlines()

    @property
    def links(self) -> list[str]:
        targets = (span.attrGet("href") or span.attrGet("src") for span in self.spans)
        return [target for target in targets if target and not re.match("https?:", target)]

    @cached_property
    def anchors(self) -> set[str]:
        """As GitHub makes them from the headings."""
        pairs = zip(self.blocks, self.blocks[1:])
        titles = (title for opening, title in pairs if opening.type == "heading_open")
        texts = ("".join(span.content for span in title.children) for title in titles)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}

    def section(self, title: str) -> str:
        found = re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", self.text, re.MULTILINE | re.DOTALL)
        return found[1] if found else ""

    @property
    def reports(self) -> dict[str, str]:
        return {found[2]: found[3] for found in QUOTED_REPORT.finditer(self.text)}


PAGES = [Page(path) for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]]
