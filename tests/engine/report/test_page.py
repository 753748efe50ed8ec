"""The report as a reader uses it, in a real browser."""

import base64
import re
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.report.drawing import colours_of
from downselect.report.style import RED

A4_TEXT_WIDTH = 688  # pixels: 210 mm less two margins of 14


def saved(folder, graphs, results, goal="min", **more):
    study = ds.Study(ds.Problem(graphs, goal=goal, **more), strategy="random", path=folder)
    study.tell_all(zip(study.pool.ids, results, strict=False))
    result = study.result(refresh=False)
    result.save()
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def result(folder):
    """Two goals, a limit, warnings, ten failures of one kind, and many more metrics."""
    random, graphs, results = np.random.default_rng(0), [], []
    for index in range(170):
        graph = nx.MultiDiGraph(nx.gn_graph(int(random.integers(5, 9)), seed=index), id=f"d{index}")
        for node in graph:
            graph.nodes[node]["label"] = str(random.choice(["pump", "tank", "valve"]))
        pumps = sum(label == "pump" for _, label in graph.nodes(data="label"))
        heat = random.random()
        metrics = {"cost": pumps + random.random() + (heat < 0.8), "flow": 9 * random.random()}
        metrics |= {f"stress_at_point_{point}": -random.random() / 1e5 for point in range(9)}
        graphs.append(graph)
        results.append(metrics | {"heat": heat, "warning": "coarse mesh" if index % 9 == 0 else ""})
    results[:10] = [{"failed": f"no convergence at step {step}"} for step in range(10)]
    goal = {"cost": "min", "flow": "max"}
    return saved(folder, graphs, results[:160], goal, limits={"heat": (None, 0.8)})


def test_the_page_opens_with_the_decision(result, page, folder):
    page.open(folder)
    assert page.every("section", "id")[:3] == ["advice", "designs", "rules"]
    assert page.every("#designs img", "getBoundingClientRect().bottom")[0] < 800
    assert page.every("#designs figcaption b a") == result.families()["id"].tolist()
    assert page.every("#rules figure b")[0] == f"Better cost: {result.explain()['rule'][0]}"
    layer = result.top.set_index("id")["layer"][result.families()["id"]]
    assert ["On the front" in text for text in page.every(".layer")] == (layer == 1).tolist()
    assert set(layer == 1) == {True, False}
    assert "audit" not in page.every("main")[0] and "layer" in page.every("#glossary dt")
    warned = result.top["id"][result.top["warning"] != ""].tolist()
    assert page.every('.warned [data-name="id"]') == warned
    assert f"{len(warned)} of the top" in page.every("#advice .warning")[0]


def test_every_link_leads_to_its_design_or_section(result, page, folder):
    page.open(folder)
    designs = page.browser.execute_script("return JSON.parse(gallery.textContent).designs")
    for id, address in zip(page.every("a.design"), page.every("a.design", "hash"), strict=True):
        design = designs[int(address.removeprefix("#design-"))]
        assert design["id"] == id and len(design["graph"]["nodes"]) == len(result.graph(id))
    assert all(page.every(address) for address in page.every("nav a", "hash"))
    assert page.column("#failures", "id") == [f"d{index}" for index in range(10)]

    for selector in ("#failures a", "#failures a", "#near-misses a", "#top tr:last-child a"):
        page.click(selector)
        graph = result.graph(page.viewed())
        assert graph.graph["id"] == page.every(selector)[0]
        assert page.every("#viewer text:not(.aside)") == [*dict(graph.nodes(data="label")).values()]
        assert len(page.every("#viewer .edge")) == graph.number_of_edges()
        places = page.every("#viewer circle", "getBoundingClientRect().toJSON()")
        assert len({(round(at["x"] / 9), round(at["y"] / 9)) for at in places}) == len(graph)
        page.close_viewer()


def test_a_point_of_the_front_leads_to_its_design_and_limit_breakers_are_marked(
    result, page, folder
):
    from matplotlib.colors import to_hex
    from selenium.webdriver import ActionChains

    figure = result.figures()["front"]
    figure.draw_without_rendering()
    axes, table = figure.axes[0], result.evaluations.set_index("id")
    crosses = next(dots for dots in axes.collections if dots.get_label() == "breaks a limit")
    assert set(crosses.get_urls()) == set(table.index[table["heat"] > 0.8])
    assert to_hex(crosses.get_edgecolor()[0]) == RED

    page.open(folder)
    id, image = table["cost"].idxmax(), page.find("#front img")
    pixels = axes.transData.transform(table.loc[id, ["flow", "cost"]].to_numpy(float))
    x, y = pixels / figure.bbox.size - 0.5
    offset = x * image.size["width"], -y * image.size["height"]
    ActionChains(page.browser, duration=0).move_to_element_with_offset(
        image, *offset
    ).click().perform()
    assert page.viewed() == id


def test_tables_sort_by_number_and_filter_by_words_and_tests(result, page, folder):
    page.open(folder)
    top, names = result.top, page.every("#top th")
    for name, ascending in ("flow", True), ("flow", False), ("cost", True):
        page.click(f"#top th:nth-child({names.index(name) + 1}) button")
        assert (
            page.column("#top", "id") == top.sort_values(name, ascending=ascending)["id"].tolist()
        )
    page.click("#top th:first-child button")
    assert page.column("#top", "id") == sorted(top["id"], key=lambda id: int(id[1:]))

    page.find("#top input").send_keys("COARSE flow > 4.5")
    wanted = top["id"][(top["flow"] > 4.5) & (top["warning"] != "")]
    assert 0 < len(wanted) < 10 and set(page.column("#top", "id")) == set(wanted)
    assert page.every("#top output")[0].startswith(f"{len(wanted)} of {len(top)} rows")


def test_close_values_long_texts_and_spaced_names_can_be_read_and_filtered(page, graphs, tmp_path):
    energies = -1234.5 - np.arange(4) / 1000
    results = [{"total energy": energy, "note": "word " * 50} for energy in energies]
    saved(tmp_path, graphs(9), results, {"total energy": "min"})
    page.open(tmp_path)
    assert page.column("#top", "total energy") == ["-1234.503", "-1234.502", "-1234.501", "-1234.5"]
    assert page.every(".metric")[0].endswith("-1234.503")
    assert page.every("#top .scroll", "scrollWidth") == page.every("#top .scroll", "clientWidth")
    page.find("#top input").send_keys("Total energy < -1234.5015 word")
    assert page.column("#top", "id") == ["g3", "g2"]
    assert page.every("#shortlist h2") == ["Not evaluated yet"], "a random search ranks nothing"


def test_a_narrow_window_scrolls_only_its_tables_and_says_so(result, page, folder):
    page.open(folder, width=340)
    assert page.every("html", "scrollWidth") == page.every("html", "clientWidth")
    note = page.until(lambda: page.every("#top .scroll-note")[0])
    assert "more rows" in note and "more columns" in note
    page.open(folder)
    page.until(lambda: page.every("#top .scroll-note")[0])
    assert page.every("#failures .scroll-note") == [""]


def test_on_a4_every_row_is_printed_whole(result, page, folder):
    page.open(folder, width=A4_TEXT_WIDTH, media="print")
    assert page.every("html", "scrollWidth") == page.every("html", "clientWidth")
    assert page.every(".scroll", "scrollHeight") == page.every(".scroll", "clientHeight")
    assert len(page.column("#top", "id")) == len(result.top) >= 100
    script = """return [...document.querySelectorAll('td[data-number]')].map(cell => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        return text.getClientRects().length;
    })"""
    assert set(page.browser.execute_script(script)) == {1}, "a number is broken over two lines"
    assert set(page.every("figure", "computedStyleMap().get('break-inside').value")) == {"avoid"}

    printed = page.browser.execute_cdp_cmd("Page.printToPDF", {"preferCSSPageSize": True})
    sheets = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", base64.b64decode(printed["data"]))
    assert np.allclose(np.array(sheets).astype(int), [595, 842], atol=2), "A4, in points"
    text_height = 1016  # pixels on one sheet
    assert len(sheets) >= page.every("html", "scrollHeight")[0] / text_height


@pytest.mark.parametrize(
    ("results", "verdict"),
    [([], "Nothing is known yet"), ([{"failed": "melted"}] * 6, "Nothing has worked")],
)
def test_a_study_without_a_single_result(results, verdict, page, graphs, tmp_path):
    saved(tmp_path, graphs(9), results)
    page.open(tmp_path)
    assert page.every("#advice h2")[0] == verdict and "Nothing clear" in page.every("#rules")[0]
    assert len(page.column("#failures", "id")) == len(results) and not page.every("#designs, #top")
    assert all(page.every(address) for address in page.every("nav a", "hash"))
    page.click("#shortlist a")
    assert page.viewed() == f"g{len(results)}"


def test_the_numbers_of_families_do_not_cover_each_other_on_the_front():
    shapes = [nx.path_graph(9), nx.star_graph(8), nx.complete_graph(9), nx.cycle_graph(9)]
    study = ds.Study(ds.Problem(shapes, goal={"a": "min", "b": "min"}), strategy="random")
    study.tell_all(zip("0123", ({"a": a, "b": -a} for a in (0, 5, 5.01, 10)), strict=True))
    figure = study.result(refresh=False).figures()["front"]
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 4 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("name", "labels"), [("label", "ab"), ("label", [6, 7]), ("r", [0.5, 2.5])]
)
def test_a_label_has_one_colour_in_every_drawing(name, labels):
    pair = [nx.path_graph(2), nx.path_graph(2)]
    for graph, order in zip(pair, (labels, labels[::-1]), strict=True):
        nx.set_node_attributes(graph, dict(enumerate(order)), name)
    result = ds.Study(ds.Problem(pair, goal="min"), strategy="random").result(refresh=False)
    first, second = (result.draw(id).axes[0].collections[0].get_facecolor() for id in "01")
    assert (first == second[::-1]).all() and (first != second).any()


def test_no_two_labels_share_a_colour():
    assert len(set(colours_of(map(str, range(300))).values())) == 300
