import io

import networkx as nx
import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import downselect as ds

POINTS = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1)]
SQUARES = [(0, 1, 4, 3), (1, 2, 5, 4)]


def shown(figure, x, y, panel=0):
    """The grey level, 0 to 1, that is drawn at a point."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    column, row = figure.axes[panel].transData.transform((x, y))
    return np.asarray(canvas.buffer_rgba())[::-1][int(row), int(column), 0] / 255


def test_errors_match_a_worked_example():
    predicted, target = [[1, 2, 0], [3, 2, 0]], [[1, 0, 0], [1, 0, 1]]
    assert ds.pmse(predicted, target).tolist() == [2, 4, 0.5]
    assert ds.mse(predicted, target) == pytest.approx(13 / 6)


@pytest.mark.parametrize("shape", [(1, 5), (40, 7), (9, 4, 3)])
def test_the_mean_of_pmse_is_the_mse(shape):
    predicted, target = np.random.default_rng(0).normal(size=(2, *shape))
    assert ds.pmse(predicted, target).shape == shape[1:]
    assert ds.pmse(predicted, target).mean() == pytest.approx(ds.mse(predicted, target))


def test_small_integers_do_not_wrap_and_complex_values_keep_their_phase():
    assert ds.mse(np.uint8([[0]]), np.uint8([[200]])) == 40_000
    assert ds.mse([[1j]], [[-1j]]) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ds.mse(np.zeros((3, 1)), np.zeros(3)), "same shape"),
        (lambda: ds.mse([], []), "at least one"),
        (lambda: ds.pmse([1, 2], [1, 2]), "single sample"),
        (lambda: ds.pmse([[1, 2], [3]], [[1, 2], [3]]), "rectangular"),
        (lambda: ds.Mesh(np.zeros((3, 4))), "shape"),
        (lambda: ds.Mesh([0, np.nan]), "finite"),
        (lambda: ds.Mesh(POINTS, [(1, 2, 5, 4), (2, 3, 6, 5)]), "Cell 1 .* from 0 to 5"),
        (lambda: ds.Mesh(POINTS, [0, 1, 2]), "list of point numbers"),
        (lambda: ds.plot_field(ds.Mesh(POINTS, SQUARES), [1, 2, 3]), r"\(6,\) on='nodes'"),
        (lambda: ds.plot_field(ds.Mesh(POINTS, SQUARES), np.zeros((100, 6))), "ds.pmse"),
        (lambda: ds.plot_field(nx.path_graph(2), {0: 1.0}), "node 1"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ds.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("values", "left", "right"),
    [
        ([0, 1, 2, 0, 1, 2], 0.25, 0.75),
        ([3, 7], 0, 1),
        ([[0, 1, 1, 0], [4, 4, 4, 4]], 0.125, 1),
    ],
    ids=["nodes", "cells", "corners"],
)
def test_values_are_drawn_where_they_belong(values, left, right):
    figure = ds.plot_field(ds.Mesh(POINTS, SQUARES), values, cmap="gray")
    assert shown(figure, 0.5, 0.4) == pytest.approx(left, abs=0.02)
    assert shown(figure, 1.5, 0.4) == pytest.approx(right, abs=0.02)


def test_a_coarse_cell_shows_the_colour_of_its_interpolated_value():
    figure = ds.plot_field(ds.Mesh(POINTS, SQUARES), [0, 1, 1, 0, 1, 1], cmap="viridis")
    assert shown(figure, 0.5, 0.4) == pytest.approx(colormaps["viridis"](0.5)[0], abs=0.02)


def test_triangles_and_quadrilaterals_mix():
    mesh = ds.Mesh(POINTS, [(0, 1, 4, 3), (1, 2, 5), (1, 5, 4)])
    figure = ds.plot_field(mesh, [0, 1, 2], cmap="gray", vmax=4)
    assert shown(figure, 1.8, 0.2) == pytest.approx(0.25, abs=0.02)
    assert shown(figure, 1.2, 0.8) == pytest.approx(0.5, abs=0.02)


def test_panels_share_one_colour_scale():
    mesh = ds.Mesh(POINTS, SQUARES, labels=["light", "heavy"])
    figure = ds.plot_field(mesh, [[0, 1], [2, 4]], cmap="gray")
    assert [ax.get_title() for ax in figure.axes[:2]] == ["light", "heavy"]
    assert shown(figure, 1.5, 0.5, panel=0) == pytest.approx(0.25, abs=0.02)
    assert shown(figure, 0.5, 0.5, panel=1) == pytest.approx(0.5, abs=0.02)


def test_a_graph_takes_values_on_nodes_or_edges():
    graph = nx.MultiDiGraph([("c", "a"), ("a", "b"), ("b", "c")])
    nx.set_node_attributes(graph, {"a": (0, 0), "b": (2, 0), "c": (1, 1)}, "pos")
    for values in {"a": 0, "b": 1, "c": 4}, [4, 0, 1]:
        assert shown(ds.plot_field(graph, values, cmap="gray"), 2, 0) == pytest.approx(
            0.25, abs=0.02
        )
    edges = ds.plot_field(graph, [0, 1, 2], on="cells", cmap="gray")
    assert shown(edges, 1, 0) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.empty_graph(3), nx.petersen_graph()])
def test_a_graph_without_positions_is_laid_out(graph):
    dots = ds.plot_field(graph, np.arange(len(graph))).axes[0].collections[-1]
    assert len(np.unique(dots.get_offsets(), axis=0)) == len(graph)


def test_a_line_gets_a_curve_for_each_row_and_labels_stay_text():
    mesh = ds.Mesh([2, 0, 1], labels=[r"$\oops$", "b"])
    figure = ds.plot_field(mesh, [[5, 3, 4], [0, 1, 0]], label=r"$\oops$")
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0, 3], [1, 4], [2, 5]]
    assert len(figure.axes[0].lines) == 2
    figure.savefig(io.BytesIO())


def test_three_dimensions_and_given_axes():
    figure = ds.plot_field(ds.Mesh(np.eye(4)[:, :3], [(0, 1, 2, 3)]), [1, 2, 3, np.nan])
    assert figure.axes[0].collections[0].get_clim() == (1, 3)
    figure = Figure()
    ax = figure.subplots()
    assert ds.plot_field(ds.Mesh(POINTS, SQUARES), [1, 2], ax=ax, cmap="magma") is figure
    assert ax.collections[0].cmap == colormaps["magma"]
