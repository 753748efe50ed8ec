import networkx as nx
import numpy as np
import pytest

import downselect as ds

MARKUP = "<img src=x onerror=\"document.title='broken'\"> $\\oops$"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    random, made = np.random.default_rng(0), []
    for index in range(80):
        graph = nx.random_labeled_tree(5 + index % 4, seed=index)
        labels = [MARKUP, *random.choice(["a", "b"], len(graph) - 1).tolist()]
        nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
        made.append(nx.Graph(graph, id=f"g{index}{MARKUP}"))

    def evaluate(graph):
        J = sum(label == "a" for _, label in graph.nodes(data="label")) + random.normal(0, 0.1)
        return {"<i>J</i>": J, "note": MARKUP, "wave": J * np.sin(np.arange(9))}

    surrogate = ds.FieldSurrogate(["wave"], lambda fields: {"<i>J</i>": fields["wave"][:, 1]})
    goal = {"<i>J</i>": "min", "size": "min"}
    problem = ds.Problem(made, evaluate, goal, known={"size": len}, name=MARKUP)
    strategy = ds.Likeliest(ds.Blend([surrogate, ds.GaussianProcess()]))
    study = ds.Study(problem, top_k=8, strategy=strategy, path=tmp_path_factory.mktemp("study"))
    for _ in range(3):
        study.tell_all((graph.graph["id"], evaluate(graph)) for graph in study.ask(15))
    # The failure comes last, so that no second network is compiled to learn of it.
    study.tell(study.pool.ids[study.history().free[0]], {"failed": "<b>too small</b>"})
    result = study.result(refresh=False)
    result.save()
    return result


def test_the_users_text_stays_text_on_a_page_that_needs_no_network(result, page):
    page.open(result.study.path)
    assert page.browser.title.startswith(MARKUP) and page.every("h1") == [MARKUP]
    assert page.column("#top", "id") == list(result.top["id"])
    assert all(source.startswith("data:") for source in page.every("img", "src"))
    assert all(page.every("img", "naturalWidth"))
    assert len(page.every("#designs [data-design] img")) == len(result.families())
    titles = ["Trade-off front", "Progress", "Recall estimate", "Model quality", "PMSE map"]
    assert page.every(".plot h3") == titles and len(page.every("#shortlist tbody tr")) == 20
    page.click("#shortlist a")
    assert page.viewed() == result.shortlist["id"][0]
    assert MARKUP[:30] in " ".join(page.every("#viewer text"))
    assert page.column("#failures", "reason") == ["<b>too small</b>"]
    assert not page.every("link, iframe, [src=x], [onerror], td :not(a), i, script[src]")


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
