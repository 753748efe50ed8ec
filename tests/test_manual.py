"""Every example of the README and the manual runs, and every link and public name is there."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import downselect as ds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell_examples(page, tmp_path):
    if not shutil.which("ngspice"):
        pytest.skip("ngspice is not installed")
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-ec", "".join(blocks(page, "sh"))], cwd=tmp_path, env=environment, check=True
    )
    for study in tmp_path.glob("runs/*"):
        assert set(ds.Study.open(study).result(refresh=False).evaluations["status"]) == {"ok"}


def test_the_worked_problem_beats_chance():
    example = ROOT / "docs/examples/task_graphs.py"
    assert len(example.read_text().splitlines()) < 40
    names = runpy.run_path(str(example), run_name="__main__")
    pool, simulate = names["problem"].pool, names["simulate"]
    best = sorted(pool.ids, key=lambda id: simulate(pool[id])["makespan"])[:10]
    assert len({*best} & {*names["result"].top["id"]}) >= 4, "chance finds 0.75 of them"


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in ds.__all__ if getattr(ds, name) and f"ds.{name}" not in text] == []
