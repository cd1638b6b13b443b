import re

import pytest
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_pages_examples_run_as_printed(store):
    names = {}
    for example in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text()):
        exec(example, names)
    _, low, high = names["audit"].noise_rate
    assert low <= (names["table"]["target"] != names["truth"]).mean() <= high
    assert names["model"].basis == "review"
    assert len(names["runs"]) == len(names["everything"]) == 4
    assert (names["draws"].mean(0).argmax(1) == names["test"].labels).mean() > 0.8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)(`+).*?\1", "", page.read_text())
    for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
