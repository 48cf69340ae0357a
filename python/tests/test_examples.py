"""The examples, and the Python in the docs."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import loadloom
import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


def python(*arguments):
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", *arguments], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/python/*.py")), ids=lambda path: path.stem)
def test_the_example_runs(example):
    output = python(example)
    assert output
    if "agent" in example.name:
        responses = {name: float(seconds) for name, seconds in re.findall(r"(\S+) +mean response +(\S+) s", output)}
        assert responses["agent"] < 0.75 * responses["random"]
    if "from_the_queue" in example.name:
        slowdowns = {name: float(mean) for name, mean in re.findall(r"(\S+) +mean bounded slowdown +(\S+)", output)}
        assert slowdowns["agent"] < 0.75 * slowdowns["fcfs"]
    if "optimiser" in example.name:
        assert len(example.read_text().splitlines()) <= 25
        for name in ("tests.csv", "convergence-of-makespan.svg", "statistics-of-makespan.tex"):
            assert all(policy in Path("results", name).read_text() for policy in ("wolf", "genetic", "swarm"))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_python_of_the_page_runs(page, command):
    command("demo --save . --policy fcfs")
    python("-c", "\n".join(BLOCK.findall(page.read_text())))


def test_the_docstrings_are_true():
    failed, tried = doctest.testmod(loadloom)
    assert tried and not failed


def test_the_guide_names_everything_that_is_public():
    guide = (ROOT / "docs/python.md").read_text()
    classes = [
        getattr(loadloom, name)
        for name in ("Task", "Machine", "Machines", "View", "Placement", "Policy", "Run", "Comparison", "Sweep")
    ]
    names = [*loadloom.__all__, *(name for owner in classes for name in dir(owner) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", guide)] == []
    page, problem = (ROOT / "docs/optimisers.md").read_text(), loadloom.Problem([{"work": 1}])
    assert [name for name in dir(problem) if not name.startswith("_") and f"`{name}" not in page] == []
