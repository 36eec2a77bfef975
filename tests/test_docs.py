"""The manual's examples run, and its links lead somewhere."""

import ast
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import plainbayes as pb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?")
RESULT = re.compile(r"  # → (.*)")


def run(example, scope):
    """Gives each value whose line ends in `# → ...`, with that comment."""
    lines = example.splitlines()
    for statement in ast.parse(example).body:
        if stated := RESULT.search(lines[statement.end_lineno - 1]):
            yield eval(ast.unparse(statement), scope | {"print": lambda x: x}), stated[1]
        else:
            exec(ast.unparse(statement), scope)


def missing_from(value, comment):
    """Those of a comment's numbers that the printed value does not show, to as many digits."""
    shown = np.array([as_number(text)[0] for text in NUMBER.findall(str(value))])
    stated = {text: as_number(text) for text in NUMBER.findall(comment)}
    assert stated, comment
    return [text for text, (x, unit) in stated.items() if not any(abs(shown - x) <= unit * 0.5001)]


def as_number(text):
    """And the size of its last digit."""
    number = Decimal(text.rstrip("%").replace(",", "")).scaleb(-2 * text.endswith("%"))
    return float(number), 10.0 ** number.as_tuple().exponent


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        for value, comment in run(example, scope):
            assert missing_from(value, comment) == [], f"{comment}\n{value}"
    pyplot.close("all")
    assert scope["pb"] is pb


def test_a_wrong_number_in_a_comment_is_caught():
    ((value, comment),) = run("x = 2 / 3\nprint(x)  # → 0.67, 67%, 0.66 or 1,200", {})
    assert missing_from(value, comment) == ["0.66", "1,200"]


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("results/*/README.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in pb.__all__ if getattr(pb, name) and name not in reference] == []
