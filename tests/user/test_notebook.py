"""`%load_ext gpushim`, under ipykernel with real PyTorch on the simulator."""

import gzip
import json
import re
import shutil

import pytest
from home import CHECKOUT, ENVS, THIRD_STEP_FAULTS, assert_names_the_fault
from playwright.sync_api import expect
from test_html import browser  # noqa: F401

PYTHON = ENVS / "notebook" / "bin" / "python"
LOAD = "%load_ext gpushim"


def run_cells(home, *cells, kernel="python3", **variables):
    """Each cell's outputs. The shim's own lines are left out."""
    script = CHECKOUT / "tests" / "user" / "run_cells.py"
    return json.loads(
        home.run(PYTHON, script, kernel, *cells, GPUSHIM_QUIET="1", **variables).stdout
    )


def kinds(outputs):
    return [output["output_type"] for output in outputs]


def report_in(outputs):
    assert kinds(outputs) == ["error", "display_data"]
    return outputs[1]["data"]


@pytest.fixture
def user(home, build):
    """Has the package as `pip install --target` lays it out. test_wheel.py has the real thing."""
    packages = home.folder / "packages"
    shutil.copytree(CHECKOUT / "scripts" / "packaging" / "gpushim", packages / "gpushim")
    (packages / "bin").mkdir()
    (packages / "bin" / "gpushim").symlink_to(home.gpushim)
    libraries = f"{build / 'sim'}:{build / 'sim' / 'standins'}"
    home.environment.update(PYTHONPATH=packages, LD_LIBRARY_PATH=libraries)
    return home


@pytest.fixture
def recorded(user, build):
    user.environment["LD_PRELOAD"] = build / "libgpushim.so"
    return user


def test_each_report_is_under_the_cell_that_it_explains(recorded, browser):  # noqa: F811
    too_large = "torch.empty({} << 30, dtype=torch.uint8, device='cuda')"
    cells = {
        "load": LOAD,
        "early typo": "cuda",
        "model": "import torch\ndef activate(x):\n    # '</iframe>&amp;\n    return x.sigmoid()",
        "start": "x = torch.ones(8, device='cuda')",
        "out of memory": too_large.format(20),
        "typo": "x.cudaa()",
        "own words": "raise ValueError('the GPU needs more memory')",
        "again": too_large.format(30),
        "caught": f"try:\n    {too_large.format(40)}\nexcept RuntimeError:\n    pass\ngpu",
        "launch": "torch.cuda.synchronize()\ny = activate(x)",
        "fault": "y.cpu()",
        "later typo": "x.cudaa()",
        "echo": "x.cpu()",
    }
    outputs = run_cells(recorded, *cells.values(), CUDASIM_FAULT="kernel=sigmoid")
    shown = dict(zip(cells, outputs))
    assert shown["load"] == []
    for name in ("early typo", "typo", "own words", "caught", "later typo"):
        assert kinds(shown[name]) == ["error"], name
    first, second = (report_in(shown[name])["text/plain"] for name in ("out of memory", "again"))
    assert re.search(r"Cause .*20\.0 GiB.*Where +Cell In\[5\]:1", first, re.DOTALL)
    assert re.search(r"Cause .*30\.0 GiB.*Where +Cell In\[8\]:1", second, re.DOTALL)
    fault = report_in(shown["fault"])
    assert re.search(r"Where +Cell In\[3\]:4 in activate", fault["text/plain"])
    assert kinds(shown["echo"]) == ["error", "stream"]
    assert "error of cell [11]. Restart" in shown["echo"][1]["text"]

    # It is saved in the notebook, and goes wherever that does.
    assert len(fault["text/html"]) < 100_000
    assert "PYTHONPATH" not in fault["text/html"]
    assert "libtorch" not in fault["text/html"]

    page = browser.new_page(offline=True)
    page.set_content(f"<style>p {{ display: none !important }}</style>{fault['text/html']}")
    frame = page.frame_locator("iframe")
    expect(frame.locator(".summary")).to_be_visible()
    expect(frame.locator(".excerpt code")).to_have_text(cells["model"].splitlines())
    assert frame.locator(".marked code").text_content() == "    return x.sigmoid()"
    expect(frame.locator(".advice")).to_contain_text("Restart")
    frame.locator("#suspects > summary").click()
    height = frame.locator("main").evaluate("main => main.offsetHeight")
    expect(page.locator("iframe")).to_have_css("height", f"{height}px")
    assert frame.locator("main").evaluate("() => origin") == "null"
    page.close()


def test_a_bundle_lists_every_line_of_the_cells_that_it_holds(recorded):
    used = "import torch\ncustomer = 'Initech'\nkey = 'hunter2'\n" + "pass\n" * 5
    run_cells(recorded, "unused = 'Globex'", used + "torch.ones(8, device='cuda')")
    del recorded.environment["LD_PRELOAD"]
    assert "The whole text of 1 cell " in recorded.ask("bundle", "-o", "sent.gz")
    held = gzip.decompress((recorded.folder / "sent.gz").read_bytes()).decode(errors="replace")
    listed = recorded.ask("bundle", "--dry-run", "--full")
    assert "customer = 'Initech'" in listed
    for private in ("hunter2", "Globex"):
        assert private not in held + listed


def test_a_gpu_that_will_not_start(recorded):
    cells = [LOAD, "import torch\ntorch.cuda.is_available()", "torch.ones(1).cuda()"]
    outputs = run_cells(
        recorded, *cells, CUDA_VISIBLE_DEVICES="", CUDASIM_FAIL="call=cuInit,code=100"
    )
    assert "CUDA_VISIBLE_DEVICES" in report_in(outputs[2])["text/plain"]


def test_the_steps_that_it_prints_turn_recording_on(user):
    ((steps,),) = run_cells(user, LOAD)
    assert "not recording" in steps["text"]
    (command,) = re.findall(r"^ +(!.*)$", steps["text"], re.MULTILINE)
    run_cells(user, command)
    loaded, failed = run_cells(user, LOAD, "%run train.py", kernel="gpushim", **THIRD_STEP_FAULTS)
    assert loaded == []
    assert_names_the_fault(report_in(failed)["text/plain"])


def test_it_needs_no_traceback_to_be_shown(recorded):
    cells = [f"{LOAD}\n%xmode Minimal\nimport sys\nsys.argv[1:] = []", "import train"]
    _, failed = run_cells(recorded, *cells, **THIRD_STEP_FAULTS)
    assert_names_the_fault(report_in(failed)["text/plain"])


def test_a_report_that_cannot_be_made_costs_one_line(recorded):
    cells = [f"{LOAD}\n%reload_ext gpushim\n!ln -sf /bin/false packages/bin/gpushim"]
    _, failed, after = run_cells(recorded, *cells, "%run train.py", "1 + 1", **THIRD_STEP_FAULTS)
    assert kinds(failed) == ["error", "stream"]
    assert re.fullmatch("gpushim could not make its report: .*\n", failed[1]["text"])
    assert kinds(after) == ["execute_result"]


def test_a_terminal_gets_the_text(user):
    command = [PYTHON, "-m", "IPython", "--ext=gpushim", "-c", "%run train.py"]
    unrecorded = user.run(*command)
    assert "run -- " in unrecorded.stderr
    recorded = user.run(user.gpushim, "run", "--", *command, **THIRD_STEP_FAULTS)
    assert_names_the_fault(recorded.stdout[recorded.stdout.index("\nCause ") :])
