import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from keepmind import Settings
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "getting-started.md"
# Their examples run in tests/server and tests/handles.
NEED_A_SERVER = ("protocols.md", "remote.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_example_runs_as_written_and_again(tmp_path):
    for _ in range(2):
        printed = run(blocks(ROOT / "README.md", "python")[0], tmp_path)
        assert printed.count("Cooks for four") == printed.count("I'm allergic to peanuts") == 1
        assert "Bruges" not in printed


@pytest.mark.parametrize("name", ["conversations", "facts", "recall", "briefings", "context", "agent", "learning"])
def test_a_pages_first_example_runs(name, tmp_path):
    assert run(blocks(ROOT / "docs" / f"{name}.md", "python")[0], tmp_path)


def test_the_examples_run_one_after_another_in_one_folder_and_again(tmp_path):
    examples = [block for page in PAGES if page.name not in NEED_A_SERVER for block in blocks(page, "python")]
    printed = run("\n".join(examples * 2), tmp_path)
    assert printed.count("[('created', None), ('updated', 'Lives in Oslo')]\nLives in Oslo\n") == 2
    assert printed.count("updated Uses bun\ncreated Uses vim\n") == 2


def shown_with_output(page):
    """Each example that is followed by "It prints" and a block of text, with that text."""
    pattern = r"^```python\n((?:(?!```).)*)```\n\nIt prints[^`]*```text\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def assert_reads(printed, shown):
    """An ellipsis stands for what differs in each run, such as an id."""
    assert re.fullmatch(".+".join(map(re.escape, shown.split("…"))), printed), printed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != TUTORIAL and page.name not in NEED_A_SERVER and shown_with_output(page)],
    ids=lambda page: page.stem,
)
def test_examples_print_what_their_page_shows(page, tmp_path):
    examples, outputs = zip(*shown_with_output(page), strict=True)
    assert_reads(run("\n".join(examples), tmp_path), "".join(outputs))


def test_getting_started_can_be_followed(tmp_path):
    steps = shown_with_output(TUTORIAL)
    assert [code for code, _ in steps] == blocks(TUTORIAL, "python")
    for code, shown in steps:
        assert_reads(run(code, tmp_path), shown)

    lines = [shlex.split(line) for block in blocks(TUTORIAL, "sh") for line in block.splitlines()]
    commands = [[sys.executable, "-m", *line] for line in lines if line[0] == "keepmind" and line[1] != "serve"]
    _, facts, conversation, hits = (subprocess.check_output(each, cwd=tmp_path, text=True) for each in commands)
    assert ("Is vegetarian" in facts, "cabin" in conversation, "cabin" in hits) == (True, True, True)


def test_settings_in_the_docs_are_valid():
    found = [Settings(**tomllib.loads(block)) for page in PAGES for block in blocks(page, "toml")]
    assert any(each.model.name for each in found)


def test_links_lead_somewhere():
    for page in [*PAGES, *(ROOT / "docs" / "integrations").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run scripts/reference.py"
