import os
import shutil

import numpy as np
import pytest

import downselect as ds

MARKUP = "<img src=x onerror=\"document.title='broken'\"> $\\oops$"


@pytest.fixture
def result(graphs, value, tmp_path):
    made = graphs(80)
    values = {}
    for graph in made:
        values[graph.graph["id"] + MARKUP] = value(graph)
        graph.graph["id"] += MARKUP
        graph.nodes[0]["label"] = MARKUP

    def evaluate(graph):
        if len(graph) == 5:
            raise ds.Failed(f"<b>too small</b> at step {graph.degree[0]}")
        J = values[graph.graph["id"]]
        return {"<i>J</i>": J, "size": len(graph), "note": MARKUP, "wave": J * np.sin(np.arange(9))}

    surrogate = ds.FieldSurrogate(["wave"], lambda fields: {"<i>J</i>": fields["wave"][:, 1]})
    problem = ds.Problem(made, evaluate, {"<i>J</i>": "min", "size": "min"}, name=MARKUP)
    strategy = ds.Likeliest(ds.Blend([surrogate, ds.GaussianProcess()]))
    return ds.search(problem, top_k=8, budget=45, batch=15, strategy=strategy, path=tmp_path / "s")


def test_the_page_in_a_browser(result, tmp_path):
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        pytest.skip("chromium and chromedriver are not installed")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"] + ["no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as browser:
        browser.get((tmp_path / "s/report.html").as_uri())

        def every(selector, what="textContent"):
            return browser.execute_script(
                f"return [...document.querySelectorAll('{selector}')].map(e => e.{what})"
            )

        assert browser.title.startswith(MARKUP) and every("h1") == [MARKUP]
        assert every("#top td:first-child") == list(result.top["id"])
        assert not every("script, link, iframe, td *, th *")
        assert all(source.startswith("data:") for source in every("img", "src"))
        assert all(every("img", "naturalWidth")) and len(every("#designs img")) == 6
        assert every("#figures h2") == [
            "Progress",
            "Recall estimate",
            "Trade-off front",
            "Model quality",
            "PMSE map",
        ]
        assert len(every("#failures tbody tr")) == 1 and len(every("#shortlist tbody tr")) == 20


def test_fields_are_forecast_before_evaluation_and_the_notebook_view_is_inert(result):
    predicted, actual = result.field("wave")
    assert 0 < len(actual) <= 30, "the first batch had no forecast"
    first = [wave for wave in result.history.stored("wave")[:15] if wave is not None]
    assert 0 < ds.mse(predicted, actual) < np.mean((actual - np.mean(first, axis=0)) ** 2)
    assert "&lt;img" in result._repr_html_() and "<img" not in result._repr_html_()


def test_a_picture_that_fails_does_not_cost_the_report(graphs, tmp_path):
    problem = ds.Problem(graphs(5), len, "min", draw=lambda graph, outcome: 1 / 0)
    ds.search(problem, budget=5, strategy="random", path=tmp_path)
    assert "ZeroDivisionError" in (tmp_path / "report.html").read_text()


def test_an_export_replaces_the_last_one_only(graphs, tmp_path):
    problem = ds.Problem(graphs(5), len, "min", export=lambda graph, outcome: {".txt": "x"})
    result = ds.search(problem, budget=5, strategy="random")
    (tmp_path / "mine.txt").touch()
    result.export(tmp_path)
    assert len(result.export(tmp_path, 2)) == 3 and len(list(tmp_path.glob("*.txt"))) == 3
