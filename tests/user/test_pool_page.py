"""What the page draws of a pool that ran out, with real PyTorch on the simulator."""

from pathlib import Path

from home import ENVS
from playwright.sync_api import expect
from test_html import assert_says_all_that_the_text_does, browser, show  # noqa: F401

SCRIPT = Path(__file__).resolve().parents[1] / "frameworks" / "scripts" / "torch_pool.py"


def run_out(home, build, case):
    libraries = f"{build / 'sim'}:{build / 'sim' / 'standins'}"
    command = [ENVS / "torch" / "bin" / "python", SCRIPT, case]
    home.run(home.gpushim, "run", "--", *command, status=1, LD_LIBRARY_PATH=libraries)


def test_segments_are_drawn_with_their_holes_to_the_scale_of_the_request(home, build, show):  # noqa: F811
    run_out(home, build, "fragmentation")
    page = show()
    expect(page.locator(".pool .legend li")).to_contain_text(["tensors", "cached but unused"])
    expect(page.locator(".pool-tensors")).to_contain_text("lasting[*]")
    expect(page.locator(".segment")).to_have_count(15)
    hole, request = (page.locator(each).first.bounding_box() for each in (".hole", ".request"))
    assert abs(hole["width"] / request["width"] - 900 / 2000) < 0.02
    assert_says_all_that_the_text_does(page)


def test_the_flame_graph_hides_wrappers_until_asked(home, build, show):  # noqa: F811
    run_out(home, build, "kept_outputs")
    page = show()
    expect(page.locator(".flame")).to_contain_text("linear.py")
    expect(page.locator(".flame")).not_to_contain_text("_call_impl")
    page.get_by_role("button", name="With wrappers").click()
    expect(page.locator(".flame")).to_contain_text("_call_impl")
