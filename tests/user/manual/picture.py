"""Remakes the README's picture and the reports that the manual quotes. Usage: picture.py BUILD"""

from __future__ import annotations

import io
import re
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import examples
from pages import CHECKOUT, PAGES, QUOTED_REPORT
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

PICTURE = CHECKOUT / "docs" / "report.svg"
PICTURED = "bad_label"
PROMPT = "$ gpushim run -- python train.py"
COLUMNS = 100
COLOURS = ["484f58", "ff7b72", "3fb950", "d29922", "58a6ff", "bc8cff", "39c5cf", "b1bac4"]
THEME = TerminalTheme((13, 17, 23), (230, 237, 243), [tuple(bytes.fromhex(c)) for c in COLOURS])

# Rich's own template fetches a font, which a picture on a forge's page is not allowed to do.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def plain(coloured: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", coloured)


def wording(report: str) -> str:
    """A report without what differs from run to run: dates, times, pids, and so the wrapping."""
    text = " ".join(report.split())
    text = re.sub(r"\d{4}-?\d\d-?\d\d[\d:.T -]*\d", "DATE", text)
    text = re.sub(r"\bpid \d+", "PID", text)
    return re.sub(r"(\b|under )[\d.]+ (ms|s|min)\b( \d+ s\b)?", "TIME", text)


def screen(report: str) -> str:
    return f"\x1b[32m{PROMPT}\x1b[0m\n{report}"


def text_of(picture: Path) -> str:
    texts = ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(each.text or "" for each in texts)


def draw(coloured: str) -> str:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(coloured.rstrip()), no_wrap=True)
    return console.export_svg(title="", theme=THEME, code_format=TEMPLATE, unique_id="report")


def main(build: Path) -> None:
    """Leaves alone what has the same wording, so that a diff shows only real changes."""
    with tempfile.TemporaryDirectory() as folder:
        reports = examples.run_all(build, Path(folder))

    def requote(found: re.Match) -> str:
        report = plain(reports[found[2]])
        return found[0] if wording(report) == wording(found[3]) else found[1] + report + found[4]

    for page in PAGES:
        if page.reports:
            page.path.write_text(QUOTED_REPORT.sub(requote, page.text))
    pictured = screen(reports[PICTURED])
    if not PICTURE.exists() or wording(text_of(PICTURE)) != wording(plain(pictured)):
        PICTURE.write_text(draw(pictured))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
