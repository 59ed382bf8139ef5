"""The manual's links resolve, its names exist, it omits no flag, and its reports are today's."""

import re
import subprocess
from functools import cache

import picture
import pytest
from examples import EXAMPLES
from pages import CHECKOUT, PAGES, Page

BY_PATH = {page.path: page for page in PAGES}
FLAG = r"(?<![\w-])--?[a-z][a-z-]*"
SETTING = r"(?<!\w)GPUSHIM_[A-Z_]+"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def output(*command):
    return subprocess.check_output(command, text=True, cwd=CHECKOUT)


@pytest.fixture(scope="session")
def flags(build):
    """Each command's flags, from --help."""

    def listed(*command):
        rows = re.findall(r"^  (-\S+)", output(build / "gpushim", *command, "--help"), re.MULTILINE)
        return set(re.findall(FLAG, " ".join(rows)))

    commands = re.findall(r"^  ([a-z]+) {2,}", output(build / "gpushim", "--help"), re.MULTILINE)
    found = {command: listed(command) for command in commands}
    assert "--blame" in found["run"]
    return found


@pytest.fixture(scope="session")
def settings(build):
    found = set(re.findall(SETTING, output(build / "gpushim", "run", "--help")))
    assert "GPUSHIM_DIR" in found
    return found


@pytest.mark.parametrize("page", [*PAGES, Page(CHECKOUT / "CHANGELOG.md")], ids=lambda p: p.name)
def test_links_resolve(page):
    for link in page.links:
        file, _, anchor = link.partition("#")
        path = (page.path.parent / file).resolve() if file else page.path
        assert path.exists(), link
        assert not anchor or anchor in BY_PATH.get(path, page).anchors, link


def test_the_readme_lists_every_page():
    assert {CHECKOUT / link for link in PAGES[0].links} >= {page.path for page in PAGES[1:]}


def test_pages_that_sources_name_exist():
    for top in "shim", "tools", "scripts":
        for source in filter(lambda path: path.is_file(), (CHECKOUT / top).rglob("*")):
            for name in re.findall(r"\bdocs/[a-z/-]+\.md", source.read_text(errors="replace")):
                assert (CHECKOUT / name).exists(), source


@each_page
def test_its_commands_flags_and_settings_exist(page, flags, settings):
    """This covers the commands that cannot be run here, and those inside sentences."""
    for code in page.code:
        words = re.sub(r'[",]', "", re.sub(r"\{.*\}", "", code))  # Unlists YAML and Docker.
        uses = r"(?:^|[ /(\[!])(?<!--name )(?<!%load_ext )gpushim(?:\.exe)? ([a-z]+)(.*?)(?= -- |[|)\]]|$)"
        for command, arguments in re.findall(uses, words):
            assert command in flags, code
            assert set(re.findall(FLAG, arguments)) <= flags[command], code
    assert set(re.findall(SETTING, page.text)) <= settings


@each_page
def test_its_make_targets_exist(page):
    makefiles = [CHECKOUT / "Makefile", *CHECKOUT.glob("[st]*/**/*.mk")]
    rules = re.findall(
        r"^([a-z][\w. -]*):", "".join(f.read_text() for f in makefiles), re.MULTILINE
    )
    targets = set(" ".join(rules).split())
    for code in page.code:
        if found := re.match(r"(?:sudo )?make ([a-z][\w.-]*)", code):
            assert found[1] in targets, code


def test_every_command_flag_and_setting_is_described(flags, settings):
    commands = BY_PATH[CHECKOUT / "docs/reference/commands.md"]
    table = BY_PATH[CHECKOUT / "docs/reference/settings.md"].text
    for command, its_flags in flags.items():
        assert f"gpushim {command}" in commands.text or commands.section(command)
        text = table if command == "run" else commands.section(command)
        assert its_flags - {"-h", "--help"} <= set(re.findall(FLAG, text)), command
    assert settings <= set(re.findall(SETTING, table))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_shown_report_is_what_the_product_prints(name, reports):
    shown = [page.reports[name] for page in PAGES if name in page.reports]
    printed = reports[name]
    if name == picture.PICTURED:
        shown, printed = [picture.text_of(picture.PICTURE)], picture.screen(printed)
    expected = [picture.wording(picture.plain(printed))]
    assert [picture.wording(each) for each in shown] == expected, "run `make picture`"
