"""Every command of the manual that needs no model. Two pages are run where their needs are met."""

import re

import pytest
from support.helpers import ROOT
from support.manual import PAGES, commands_of, run_page

ELSEWHERE = {"docs/own-tasks.md": "tests/cli/test_init.py", "docs/harnesses.md": "tests/harnesses/test_harnesses.py"}
SIGNS = {"docs/server.md": r'"reward": ?1', "README.md": r"Mean reward +1\.000", "docs/reports.md": r"\$/task"}


@pytest.mark.manual
@pytest.mark.parametrize("page", [page for page in PAGES if page not in ELSEWHERE and commands_of(page)])
def test_the_commands_of_a_page_run(page, tmp_path):
    assert re.search(SIGNS.get(page, r"\w"), run_page(page, tmp_path))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target
