"""The encoder's file in a study's folder, and the cache of features."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.base import npz
from downselect.features import cache, counts, stored
from downselect.features.encoder import Encoder, encoder_of
from downselect.features.structure import structure


class Peek:
    """A strategy that notes the encoder and the features that it is shown."""

    def propose(self, key, state, pool, history, count):
        self.encoder, self.nodes = encoder_of(pool).digest(), pool.derive(structure)["nodes"]
        return ds.Proposal(history.free[:count])


def peek(made, path):
    study = ds.Study(ds.Problem(made, goal="min"), strategy=Peek(), path=path)
    study.ask(1)
    return study


def strangers():
    for size in range(3, 40):
        graph = nx.DiGraph(nx.wheel_graph(size), id=f"wheel{size}")
        nx.set_node_attributes(graph, "z", "label")
        yield graph


@pytest.mark.parametrize("in_a_folder", [True, False])
def test_added_graphs_change_no_feature_of_the_others(graphs, tmp_path, in_a_folder):
    study = peek(graphs(20), tmp_path if in_a_folder else None)
    before = study.strategy.nodes
    study.add(strangers())
    study.ask(1)
    after = study.strategy.nodes
    assert len(after) > len(before) and (after[: len(before)] == before).all()
    # A study that starts from the same graphs, all at once, has an encoder of its own.
    assert peek(study.pool, None).strategy.nodes.shape != after.shape


def test_the_stored_encoder_is_used_and_outlives_the_cache(graphs, tmp_path, monkeypatch):
    first = peek(graphs(20), tmp_path).strategy
    for file in (tmp_path / "cache").iterdir():
        file.unlink()
    monkeypatch.setattr(Encoder, "fit", lambda pool: pytest.fail("fitted again"))
    assert (peek(graphs(20), tmp_path).strategy.nodes == first.nodes).all()


@pytest.mark.parametrize("damage", ["cut", "empty", "text", "outdated", "another study's"])
def test_an_unusable_encoder_is_fitted_again_on_the_first_pool(graphs, tmp_path, damage):
    study, file = peek(graphs(20), tmp_path / "study"), tmp_path / "study" / stored.ENCODER_FILE
    whole = npz.read(file)
    study.add(strangers())
    if damage == "outdated":
        npz.write(file, {name: whole[name] for name in whole if name != "directed"})
    elif damage == "another study's":
        peek(strangers(), tmp_path / "other")
        (tmp_path / "other" / stored.ENCODER_FILE).replace(file)
    else:
        file.write_bytes({"cut": file.read_bytes()[:900], "empty": b"", "text": b"notes"}[damage])
    assert peek(graphs(20), tmp_path / "study").strategy.encoder == study.strategy.encoder
    assert npz.read(file).keys() == whole.keys()


def test_a_random_search_fits_no_encoder_and_loads_no_compiler(tmp_path):
    script = """if True:
        import sys, networkx as nx, downselect as ds
        problem = ds.Problem(map(nx.path_graph, range(2, 30)), goal="max")
        study = ds.Study(problem, strategy="random", path="study")
        study.tell_all((graph.graph["id"], len(graph)) for graph in study.ask(10))
        study.ask(1)
        assert not {"jax", "numba"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not (tmp_path / "study" / stored.ENCODER_FILE).exists()


def cached(made, folder, feature=counts.subtrees, encoder=None):
    pool = ds.Pool(made)
    pool.cache_folder = folder
    if encoder:
        pool.encoder_source = lambda _: encoder
    return pool.derive(feature)


def test_features_are_kept_until_the_graphs_encoder_or_code_change(graphs, tmp_path, monkeypatch):
    expected, encoder = cached(graphs(9), tmp_path), Encoder.fit(ds.Pool(graphs(9)))
    monkeypatch.setattr(counts, "subtree_counts", lambda *_, **__: 1 / 0)
    assert (cached(graphs(9), tmp_path)["columns"] == expected["columns"]).all()
    with pytest.raises(ZeroDivisionError):
        cached(graphs(9, seed=1), tmp_path, encoder=encoder)
    with pytest.raises(ZeroDivisionError):
        cached(graphs(9), tmp_path, encoder=Encoder.fit(ds.Pool(graphs(8))))
    monkeypatch.setattr(cache, "_code_digest", lambda: "edited")
    with pytest.raises(ZeroDivisionError):
        cached(graphs(9), tmp_path)


def test_the_cache_follows_the_order_of_nodes(graphs, tmp_path):
    graph, backwards = graphs(1)[0], nx.Graph()
    backwards.add_nodes_from(reversed(list(graph.nodes(data=True))))
    backwards.add_edges_from(graph.edges)
    encoder = Encoder.fit(ds.Pool(graphs(9)))
    one, other = (cached([g], tmp_path, structure, encoder)["nodes"] for g in (graph, backwards))
    assert (one != other).any() and (one == other[::-1]).all()


def test_a_damaged_file_is_rebuilt_and_only_ours_are_deleted(graphs, tmp_path):
    (mine := tmp_path / "subtrees-mine.npz").write_text("keep")
    cached(graphs(5), tmp_path)
    expected = cached(graphs(9), tmp_path)
    (file,) = set(tmp_path.iterdir()) - {mine}
    os.truncate(file, 100)
    assert (cached(graphs(9), tmp_path)["columns"] == expected["columns"]).all()
    assert npz.read(file).keys() == expected.keys() and mine.read_text() == "keep"


def test_no_damaged_byte_is_misread(tmp_path):
    arrays, file = {"a": np.arange(5), "b": np.ones((2, 2))}, tmp_path / "arrays.npz"
    npz.write(file, arrays)
    whole = file.read_bytes()
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        file.write_bytes(damaged)
        if (found := npz.read(file)) is not None:
            np.testing.assert_equal(found, arrays)


def test_a_cache_that_cannot_be_written_is_no_error(graphs, tmp_path):
    (tmp_path / "file").touch()  # no folder can be made under a file, even by root
    found = cached(graphs(9), tmp_path / "file" / "cache")
    assert (found["columns"] == counts.subtrees(ds.Pool(graphs(9)))["columns"]).all()
