"""The IPython extension: shows the report under a cell, if that explains why the cell failed."""

from __future__ import annotations

import html
import json
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from gpushim import recording

# Every exception that a report can explain has one of these. Any other costs no time at all.
MAY_CONCERN_GPU = re.compile(
    r"cuda|cublas|cudnn|cufft|cusolver|cusparse|nccl|nvidia|gpu|driver|memory|kernel image|ptx"
    r"|toolchain|exhausted",
    re.IGNORECASE,
)
# The sandbox keeps the page from the notebook's scripts, styles and cookies, and so also from its
# own frame's height. It reports that through the port.
FRAME = """\
<iframe title="gpushim's report" sandbox="allow-scripts" allow="clipboard-write" srcdoc='{page}' \
style="width: 100%; height: 480px; border: 0" onload="const channel = new MessageChannel(); \
channel.port1.onmessage = (event) => this.style.height = Number(event.data) + 'px'; \
this.contentWindow.postMessage('height', '*', [channel.port2])"></iframe>
<details><summary>gpushim's report as text</summary><pre>{text}</pre></details>"""


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and those that it was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def has_something_to_add(verdict: dict[str, Any]) -> bool:
    only_repeats_it = verdict["cause"] == "framework-error" and not verdict["kind"]
    return verdict["cause"] not in ("none", "unknown") and not only_repeats_it


def make_recorded(error: BaseException) -> None:
    """gpushim records an exception whose traceback is read while it is being handled."""
    original = error.__traceback__
    try:
        raise error
    except type(error):
        traceback.format_exc()
    finally:
        error.__traceback__ = original


def may_be_from(cell: int, event: dict[str, Any]) -> bool:
    """The outermost cell of a stack was running; the others only define functions."""
    files = [frame["file"] for frame in event["stack"]["python"]]
    return [file for file in files if file.startswith("Cell In[")][-1:] in (
        [],
        [f"Cell In[{cell}]"],
    )


def is_same(recorded: dict[str, Any], error: BaseException) -> bool:
    """By its type and its traceback, since a recorded message is masked and cut short."""
    raised = [(f.f_code.co_name, line) for f, line in traceback.walk_tb(error.__traceback__)]
    frames = [(frame["function"], frame["line"]) for frame in recorded["stack"]["python"]]
    is_alike = all(a == b for a, b in zip(reversed(raised), frames))
    return is_alike and recorded["type"] == type(error).__name__


def is_about(process: dict[str, Any], error: BaseException, cell: int) -> bool:
    """A kernel's trace holds the failures of all its cells, and the report is about one."""
    if not any(
        is_same(recorded, each) and may_be_from(cell, recorded)
        for recorded in process["exceptions"][:1]
        for each in chain_of(error)
    ):
        return False
    failure = process["failure"]
    # These two last for as long as the process does, whichever cell met them first.
    if failure is None or failure["outcome"] == "fault" or failure["call"] == "cuInit":
        return True
    return may_be_from(cell, failure)


class Reporter:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.is_kernel = hasattr(shell, "kernel")
        self.fault_shown_at: int | None = None
        self.before_cell(None)

    def before_cell(self, _: Any) -> None:
        # Holding the exception itself would keep its tensors alive.
        self.earlier_error = id(getattr(sys, "last_value", None))

    def after_cell(self, result: Any) -> None:
        # The result lacks an exception that `%run` showed by itself.
        error = getattr(sys, "last_value", None)
        try:
            if result is not None and error is not None and id(error) != self.earlier_error:
                self.explain(error, result.execution_count)
        except KeyboardInterrupt:
            pass
        except Exception as problem:  # noqa: BLE001 - nothing may be raised into the notebook
            print(f"gpushim could not make its report: {problem}", file=sys.stderr)

    def explain(self, error: BaseException, cell: int) -> None:
        lines = (
            line
            for each in chain_of(error)
            for line in traceback.format_exception_only(type(each), each)
        )
        if not any(map(MAY_CONCERN_GPU.search, lines)):
            return
        if self.shell.InteractiveTB.mode == "Minimal":
            make_recorded(error)
        trace = recording.own_trace()
        if trace is None:
            return
        report = json.loads(recording.ask("report", trace, "--format", "json"))
        (process,) = (each for each in report["processes"] if each["trace"])
        if not has_something_to_add(report["verdict"]) or not is_about(process, error, cell):
            return
        is_fault = process["failure"] and process["failure"]["outcome"] == "fault"
        if is_fault and self.fault_shown_at is not None:
            self.remind(report["verdict"])
            return
        self.show(trace)
        if is_fault:
            self.fault_shown_at = cell

    def remind(self, verdict: dict[str, Any]) -> None:
        """After a fault every cell that uses the GPU fails, and one page is enough."""
        place = "\n  at {file}:{line}".format(**verdict["location"]) if verdict["location"] else ""
        process = "the notebook's kernel" if self.is_kernel else "IPython"
        print(
            f"gpushim: this is still the GPU error of cell [{self.fault_shown_at}]. "
            f"Restart {process} to use the GPU again.\n"
            f"  {verdict['summary']}{place}"
        )

    def show(self, trace: str) -> None:
        text = recording.ask("report", trace)
        forms = {"text/plain": text}
        if self.is_kernel:
            page = recording.ask("report", trace, "--format", "html", "--brief")
            # Quoted with apostrophes, since the page has thousands of the other kind.
            quoted = page.replace("&", "&amp;").replace("'", "&#39;")
            # An untrusted notebook loses the frame, and keeps the text.
            forms["text/html"] = FRAME.format(page=quoted, text=html.escape(text))
        self.shell.display_pub.publish(data=forms)


_reporters: dict[Any, Reporter] = {}


def load(shell: Any) -> None:
    reporter = Reporter(shell)
    try:
        steps = recording.how_to_turn_on(is_kernel=reporter.is_kernel)
    except (OSError, ImportError, subprocess.SubprocessError) as problem:
        steps = f"gpushim cannot report on this notebook: {problem}"
    if steps:
        print(steps, file=sys.stderr)
        return
    unload(shell)
    _reporters[shell] = reporter
    shell.events.register("pre_run_cell", reporter.before_cell)
    shell.events.register("post_run_cell", reporter.after_cell)


def unload(shell: Any) -> None:
    if reporter := _reporters.pop(shell, None):
        shell.events.unregister("pre_run_cell", reporter.before_cell)
        shell.events.unregister("post_run_cell", reporter.after_cell)
