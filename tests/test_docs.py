"""The manual's code runs, page by page, in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def runnable(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(file, language, code) for file, language, code in blocks if file or language in ("python", "sh")]


@pytest.mark.filterwarnings("ignore::likarchive.LikarchiveWarning")
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.stem)
def test_code_runs(page, cli):
    """A failed assertion in the page, an exception, or a command that does not exit 0 fails the test."""
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "__main__"}
    for file, language, code in runnable(page):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for program, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
                assert program == "likarchive"
                cli(*(each for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
