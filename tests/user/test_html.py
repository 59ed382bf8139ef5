"""The HTML report, in headless Chromium."""

import gzip
import json
import re
import shutil

import pytest
from home import CHECKOUT, DEADLINE_SECONDS, THIRD_STEP_FAULTS, assert_names_the_fault, line_of
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<!--<script><img src=x onerror=alert(1)>&amp;\"'\udcff"
FIXTURES = CHECKOUT / "tests" / "fixtures" / "0.3.0"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(home, browser):
    """Opens the newest run's page. No test may cause an error, a dialog or a request."""
    problems = []

    def show(*arguments, **options):
        home.ask("report", *arguments, "-o", "report.html")
        address = (home.folder / "report.html").as_uri()
        page = browser.new_page(offline=True, **options)
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: request.url == address or problems.append(request))
        page.goto(address)
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert problems == []


def open_everything(page):
    """What is opened may hold more to open, which is made only then."""
    page.evaluate("""async () => {
      for (let closed; (closed = [...document.querySelectorAll("details:not([open])")]).length; ) {
        const toggled = (each) => new Promise((done) => each.addEventListener("toggle", done));
        await Promise.all(closed.map((each) => [toggled(each), (each.open = true)][0]));
      }
    }""")


def test_it_leads_with_the_run_the_answer_and_the_line_in_its_source(home, show):
    source = (home.folder / "train.py").read_text()
    secret = '    password = """first\n    swordfish"""\n'
    (home.folder / "train.py").write_text(
        source.replace(
            "    check(cuda.cuLaunchKernel(*launch_of(k",
            secret + "    check(cuda.cuLaunchKernel(*launch_of(k",
        )
    )
    home.train(status=1, GPUSHIM_RUN="nightly", **THIRD_STEP_FAULTS)
    page = show(viewport={"width": 1200, "height": 700})
    expect(page.locator(".run")).to_contain_text(re.compile(r"nightly, started \d{4}-.*, ended "))
    assert page.locator("#verdict dt").all_inner_texts()[:3] == ["Cause", "Where", "Next"]
    expect(page.locator(".advice li").first).to_be_in_viewport()
    expect(page.locator("#verdict .location + .badge")).to_have_text("best guess")

    lines = (home.folder / "train.py").read_text().splitlines()
    number = int(page.inner_text(".excerpt .marked .number"))
    assert lines[number - 1].endswith("# guilty")
    shown = page.locator(".excerpt code").all_text_contents()
    assert shown[3:] == lines[number - 1 : number + 2]
    assert "password" in shown[1]
    assert "swordfish" not in (home.folder / "report.html").read_text()

    home.ask("bundle", "-o", "run.bundle")
    (home.folder / "train.py").write_text("# Edited since.\n" + source)
    expect(show().locator(".excerpt")).to_have_count(0)
    assert show("run.bundle").locator(".excerpt code").all_text_contents() == shown


def words_of(text):
    return " ".join(re.findall(r"[\w.]*\w", text.lower()))


def assert_says_all_that_the_text_does(page):
    text = page.evaluate("() => textReport.textContent")
    said = ""
    for device in page.locator("#memory > .switcher button").all() or [page.locator("h1")]:
        device.click()
        open_everything(page)
        page.evaluate("() => textReport.remove()")
        said += words_of(page.inner_text("main"))
    # Not the labels, nor the terminal's offers of more; and a row of a table is a cell at a time.
    body = [line[9:] for line in text.splitlines()[2:] if "--full" not in line]
    phrases = [words_of(cell.removeprefix("from ")) for line in body for cell in line.split("   ")]
    sentences = [phrase for phrase in phrases if phrase.count(" ") >= 3]
    assert sentences
    assert [each for each in sentences if each not in said] == []


@pytest.mark.parametrize("run", sorted(FIXTURES.iterdir()), ids=lambda run: run.name)
def test_it_has_every_sentence_caveat_and_warning_of_the_text(home, show, run):
    for trace in run.glob("*.gz"):
        (home.folder / trace.stem).write_bytes(gzip.decompress(trace.read_bytes()))
    (home.folder / "damaged.gpushim").write_text("not a trace")
    page = show(".")
    expect(page.locator("#verdict")).to_contain_text("damaged.gpushim")
    assert_says_all_that_the_text_does(page)


def test_fault_shows_the_verdict_the_suspects_and_their_stacks(home, show):
    home.train(status=1, **THIRD_STEP_FAULTS)
    verdict = json.loads(home.ask("report", "--format", "json"))["verdict"]
    page = show()
    expect(page.locator("#verdict .summary")).to_have_text(verdict["summary"])
    expect(page.locator("#suspects .kernel strong")).to_have_text(["gather", "embed", "all_reduce"])
    expect(page.locator("#suspects .odd")).to_have_text("largest grid so far (was 5)")
    assert f"Suspects {page.inner_text('#suspects .lead')}\n" in home.ask("report")
    page.locator("#suspects summary", has_text="gather").click()
    expect(page.locator("#suspects .frames")).to_contain_text(line_of("guilty"))

    expect(page.locator(".lane-titles div")).to_have_count(2)
    expect(page.locator(".lane-grid .op.finished")).to_have_count(6)
    expect(page.locator(".lane-grid .op.suspect")).to_have_count(3)
    page.get_by_label("gather: Suspect").click()
    expect(page.locator("#streams .chosen")).to_contain_text("grid 6, block 32")
    expect(page.locator("#streams .chosen")).to_contain_text("launch_of(kernel_name, compute")
    page.locator("#where summary").first.click()
    expect(page.locator("#where .frames")).to_contain_text(line_of("noticed"))
    page.locator("#setup .paths summary").click()
    expect(page.locator("#setup .paths")).to_contain_text("driver/libcuda.so.1")


def test_markers_leave_only_the_guilty_launch_marked_on_its_stream(home, show):
    home.train(status=1, GPUSHIM_BLAME="markers", **THIRD_STEP_FAULTS)
    page = show()
    expect(page.get_by_label("gather: Suspect")).to_have_count(1)
    expect(page.get_by_label("embed: Suspect")).to_have_count(0)


def test_out_of_memory_marks_the_limit_and_the_failure_and_names_the_holder(home, show):
    home.train("100", "gather", "256", status=1, GPUSHIM_LIMIT="2G")
    page = show()
    expect(page.locator(".mark.limit")).to_have_text("Limit 2.0 GiB")
    expect(page.locator(".mark.failure")).to_contain_text("Failed at")
    # The process held exactly its limit, so its band must end on that line.
    band_top = page.locator(".band").first.evaluate("band => band.getBBox().y")
    assert band_top == pytest.approx(float(page.locator(".ceiling.limit").get_attribute("y1")))

    leak = page.locator(".flame button", has_text=line_of("leak"))
    weights = page.locator(".flame button", has_text=line_of("weights"))
    expect(leak).to_contain_text("1.5 GiB")
    ratio = leak.bounding_box()["width"] / weights.bounding_box()["width"]
    assert ratio == pytest.approx(3, rel=0.02)
    leak.click()
    expect(weights).to_have_count(0)


def test_healthy_run_tells_the_peak_from_the_end(home, show):
    home.train()
    page = show()
    expect(page.locator("#verdict.good")).to_be_visible()
    expect(page.locator("#suspects, #ranks, .mark.failure")).to_have_count(0)
    expect(page.locator(".figures b").first).to_have_text("9")
    scratch = page.locator(".flame button", has_text=line_of("scratch"))
    expect(scratch).to_have_count(1)
    page.get_by_text("At the end").click()
    expect(scratch).to_have_count(0)


def test_ranks_at_a_glance(home, show):
    for rank in "013":
        home.train(GPUSHIM_RUN="job", RANK=rank)
    home.train(status=1, GPUSHIM_RUN="job", RANK="2", **THIRD_STEP_FAULTS)
    page = show()
    expect(page.locator(".branch-name")).to_have_text([f"rank {rank}" for rank in range(4)])
    expect(page.locator(".life i")).to_have_class(["healthy", "healthy", "first", "healthy"])
    names, fate = page.locator("#ranks tbody tr").last.locator("td").all_inner_texts()[:2]
    assert names == "ranks 0-1, 3"
    assert f"{names}   {fate}\n" in home.ask("report")


def test_many_ranks_are_a_tile_each(home, show):
    for rank in range(25):
        fault = {"status": 1, **THIRD_STEP_FAULTS} if rank == 17 else {}
        home.train(GPUSHIM_RUN="job", RANK=str(rank), GPUSHIM_TRACE_SIZE="1M", **fault)
    page = show()
    expect(page.locator("span.tile")).to_have_text([str(rank) for rank in range(25)])
    expect(page.locator("span.tile.first")).to_have_text("17")


def test_a_child_is_drawn_under_its_parent_and_coloured_by_its_role(home, show):
    (home.folder / "parent.py").write_text(
        "import subprocess, sys\nsubprocess.run([sys.executable, 'train.py'], check=True)\n"
    )
    home.train(script="parent.py", status=1, **THIRD_STEP_FAULTS)
    page = show()
    expect(page.locator(".branch-name")).to_contain_text(["parent.py", "└ pid"])
    expect(page.locator(".life i")).to_have_class(["followed", "first"])
    expect(page.locator(".story tbody tr")).to_contain_text(["train.py", "CalledProcessError"])
    assert_says_all_that_the_text_does(page)


def test_text_from_the_trace_stays_text(home, show):
    script = home.folder / f"{HOSTILE}.py"
    source = (home.folder / "train.py").read_text()
    comment = "# </script></pre><img src=x>"
    script.write_text(source.replace("# guilty", comment).replace("# noticed", comment))
    kernel = f"gather</script></title>{HOSTILE}"
    home.train("3", kernel, script=script, status=1, **THIRD_STEP_FAULTS)
    page = show()
    open_everything(page)
    page.locator(".lane-grid .suspect").nth(1).click()
    page.locator(".flame button").last.click()
    shown = HOSTILE.replace("\udcff", "\\xff")
    expect(page.locator("h1 .name")).to_have_text(f"{shown}.py")
    assert page.title().startswith(shown)
    expect(page.locator("#suspects")).to_contain_text(comment)
    expect(page.locator("#text-report")).to_contain_text(comment)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)


def test_without_scripts_it_shows_the_text_report(home, show):
    home.train(status=1, **THIRD_STEP_FAULTS)
    assert_names_the_fault(show(java_script_enabled=False).inner_text("main"))


# The lowest ratio of contrast, as WCAG defines it, between any text and what is behind it.
WORST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) =>
    each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
  const hasText = (each) => [...each.childNodes].some((node) => node.nodeType === Node.TEXT_NODE);
  const ratios = [...document.querySelectorAll("main *, nav *")].filter(hasText).map((each) => {
    const style = getComputedStyle(each);
    const ratio = luminance(behind(each)) / luminance([each.ownerSVGElement ? style.fill : style.color]);
    return [Math.max(ratio, 1 / ratio), each.textContent];
  });
  return [...ratios.sort((a, b) => a[0] - b[0])[0], luminance(behind(document.body))];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_reads_well_on_a_phone_in_either_scheme(home, show, scheme):
    home.train(status=1, GPUSHIM_LIMIT="1G", **THIRD_STEP_FAULTS)
    page = show(color_scheme=scheme, viewport={"width": 390, "height": 800})
    expect(page.locator(".chart .axis.title")).to_have_text(
        ["Time since the process started", "Memory allocated"]
    )
    open_everything(page)
    contrast, text, brightness = page.evaluate(WORST_CONTRAST)
    assert contrast >= 4.5, text
    assert (brightness > 0.5) == (scheme == "light")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
