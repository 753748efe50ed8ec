"""The peers, as ordinary strategies. All but the ridge use WL subtree counts to depth 3."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sparse

import downselect as ds
from downselect.base import ranking
from downselect.base.arrays import mix
from downselect.features import counts
from downselect.features.encoder import Attributes
from downselect.models.gaussian import posterior
from downselect.models.kernels import tanimoto
from downselect.strategies import rules
from downselect.strategies.random import at_random

DEPTH = 3
EXACT_COLUMNS = 2**31 - 1  # so many that two subtrees hardly ever share one


def forest() -> ds.Guided:
    """After MolPAL's default (Graff, Shakhnovich and Coley, 2021): a random forest, greedy."""
    return ds.Guided(_Trees(boosted=False), rules.highest, "forest")


def boosted() -> ds.Guided:
    """LightGBM on normal scores, greedy."""
    return ds.Guided(_Trees(boosted=True), rules.highest, "boosted")


def wl_gp() -> ds.Guided:
    """After NAS-BOWL and GAUCHE: a Tanimoto Gaussian process, mean plus one deviation."""
    return ds.Guided(_TanimotoProcess(), rules.upper_bound(1.0), "wl-gp")


def ridge() -> ds.Guided:
    """Ridge regression on counts of labels and of adjacent pairs of labels, greedy."""
    return ds.Guided(_Ridge(), rules.highest, "ridge")


def _subtrees(pool: ds.Pool) -> ds.State:
    """The counts, with the columns that occur numbered from 0.

    The peers keep no weights, so they fit the labels on the pool itself and pay for no encoder.
    """
    features = dict(counts.subtree_counts(pool, Attributes.fit(pool), DEPTH, EXACT_COLUMNS))
    used, features["columns"] = np.unique(features["columns"], return_inverse=True)
    return features | {"width": np.array(len(used))}


def _adjacent_pairs(pool: ds.Pool) -> ds.State:
    held = pool.layout
    nodes, edges = Attributes.fit(pool).labels(held)
    senders, receivers = held.ends()
    one_way = np.repeat(held.directed, held.edge_counts).astype(np.uint64)
    pairs = mix(mix(nodes[senders] + one_way) + mix(nodes[receivers]) + edges, 1)
    owners = np.repeat(
        np.tile(np.arange(len(pool)), 2), np.append(held.node_counts, held.edge_counts)
    )
    used, columns = np.unique(np.append(nodes, pairs), return_inverse=True)
    table = sparse.csr_array((np.ones(len(columns)), (owners, columns)), (len(pool), len(used)))
    return {
        "starts": table.indptr,
        "columns": table.indices,
        "counts": table.data,
        "width": np.array(len(used)),
    }


def _seen_columns(features: ds.State, known: np.ndarray, rows: np.ndarray) -> tuple[Any, Any]:
    """The known graphs and `rows`, in the columns that some known graph has."""
    train = counts.matrix(features, known)
    seen = np.unique(train.indices)
    return tuple(sparse.csr_matrix(m[:, seen]) for m in (train, counts.matrix(features, rows)))


@dataclass(frozen=True)
class _Trees:
    boosted: bool

    def score(
        self, key: int, state: ds.State, pool: ds.Pool, history: ds.History, rows: np.ndarray
    ) -> ds.Scores:
        train, test = _seen_columns(pool.derive(_subtrees), history.rows, rows)
        if self.boosted:
            import lightgbm

            settings = {"learning_rate": 0.06, "num_leaves": 24, "min_data_in_leaf": 3}
            settings |= {"feature_fraction": 0.4, "seed": key, "verbose": -1}
            settings |= {"deterministic": True, "force_col_wise": True}
            model = lightgbm.train(settings, lightgbm.Dataset(train, history.target), 200)
        else:
            from sklearn.ensemble import RandomForestRegressor

            model = RandomForestRegressor(100, max_depth=8, max_features=0.3, random_state=key)
            model.fit(train, ranking.ranks(history.target))
        return ds.Scores(np.asarray(model.predict(test)))


class _TanimotoProcess:
    def score(
        self, key: int, state: ds.State, pool: ds.Pool, history: ds.History, rows: np.ndarray
    ) -> ds.Scores:
        kernel = tanimoto(pool.derive(_subtrees), history.rows)
        mean, variance = posterior(kernel, history.rows, 0.05, history.target, rows, 1.0)
        return ds.Scores(mean, np.sqrt(variance))


class _Ridge:
    def score(
        self, key: int, state: ds.State, pool: ds.Pool, history: ds.History, rows: np.ndarray
    ) -> ds.Scores:
        from sklearn.linear_model import RidgeCV

        train, test = _seen_columns(pool.derive(_adjacent_pairs), history.rows, rows)
        model = RidgeCV(np.logspace(-2, 3, 11)).fit(train.toarray().astype(float), history.target)
        return ds.Scores(model.predict(test))


class RandomScalarisation:
    """For several goals: each pick is the best under its own random Chebyshev weights.

    Each goal has its own WL-GP, whose upper bound is used; a known goal is used as it is
    (after Paria, Kandasamy and Póczos, 2019).
    """

    name = "scalarised-wl-gp"

    def propose(
        self, key: int, state: ds.State, pool: ds.Pool, history: ds.History, count: int
    ) -> ds.Proposal:
        if not history.ok.any():
            return ds.Proposal(at_random(key, history, count))
        hopes = []
        for name in history.goals:
            if name in history.known:
                hopes.append(ranking.normal_scores(history.known[name])[history.free])
            else:
                scores = _TanimotoProcess().score(key, {}, pool, history.about(name), history.free)
                hopes.append(scores.mean + scores.spread)
        gains = np.column_stack([(hope - hope.min()) / max(np.ptp(hope), 1e-9) for hope in hopes])
        picked: list[int] = []
        for weights in np.random.default_rng(key).dirichlet(np.ones(len(hopes)), count):
            merit = (gains / weights).min(axis=1) + 0.01 * gains.sum(axis=1)
            merit[picked] = -np.inf
            picked.append(int(merit.argmax()))
        return ds.Proposal(history.free[picked])
