import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from keepmind import Settings
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_example_runs_as_written_and_again(tmp_path):
    for _ in range(2):
        printed = run(blocks(ROOT / "README.md", "python")[0], tmp_path)
        assert printed.startswith("The parcel arrived damaged.\n")
        assert printed.count("Uses bun") == 1


@pytest.mark.parametrize("name", ["conversations", "facts", "recall", "context", "agent"])
def test_a_pages_first_example_runs(name, tmp_path):
    assert run(blocks(ROOT / "docs" / f"{name}.md", "python")[0], tmp_path)


def test_the_examples_run_one_after_another_in_one_folder_and_again(tmp_path):
    # Those of protocols.md need a server, and run in tests/server.
    examples = [block for page in PAGES if page.name != "protocols.md" for block in blocks(page, "python")]
    printed = run("\n".join(examples * 2), tmp_path)
    assert printed.count("[('created', None), ('updated', 'Lives in Oslo')]\nLives in Oslo\n") == 2
    assert printed.count("updated Uses bun\ncreated Uses vim\n") == 2


def test_settings_in_the_docs_are_valid():
    found = [Settings(**tomllib.loads(block)) for page in PAGES for block in blocks(page, "toml")]
    assert any(each.model.name for each in found)


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run scripts/reference.py"
