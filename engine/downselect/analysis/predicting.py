"""What a study's results say of any graphs, in the pool or not, in the user's own units."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from downselect.analysis import tables
from downselect.base import ranking
from downselect.base.arrays import fold
from downselect.base.errors import InputError
from downselect.features.stored import visible_pool
from downselect.graphs.fields import FieldReader
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.conformal import CrossValidated
from downselect.models.novelty import unlike
from downselect.protocols import Model
from downselect.strategies import priors, screening
from downselect.strategies.default import default_model
from downselect.strategies.posterior import WORKS, is_learnable

if TYPE_CHECKING:
    from downselect.analysis.result import Result

MIN_RESULTS = 19  # one more error falls outside the range of 19 in just one case of ten
OUTER_SHARE = 0.1  # beyond the results, values go on with the slope of this share at that end


def predict(result: "Result", graphs: Any) -> pd.DataFrame:
    """A row for each of `graphs`: networkx graphs, a `Pool`, or ids of the study's pool.

    Each learned metric has its median under its own name, and a 90% interval as `<name>_low` and
    `<name>_high`, should the design work. `failure` is the chance that it does not. `unlike` marks
    a graph that is unlike all that were evaluated, for which none of this can be vouched for.
    """
    wanted = _as_pool(result, graphs)
    if (count := result.history.ok.sum()) < MIN_RESULTS:
        raise InputError(
            f"A prediction needs {MIN_RESULTS} evaluations that worked, and the study has {count}."
        )
    model, key = _model_of(result), fold(result.study.settings["seed"], "predict")
    pool, history = _side_by_side(result, wanted)
    history = _with_covariates(model, key, pool, history)
    rows = np.arange(len(pool) - len(wanted), len(pool))
    # Only the best screened graphs get a full result, so those alone would flatter all others.
    learned, screens = screening.subjects_with_screened(key, pool, history)

    def cross_validated(name: str) -> CrossValidated:
        results = learned[name]
        blur = screening.deviations(screens.get(name, {}))
        # The screened graphs come last, but were evaluated first.
        results = results.take(np.roll(np.arange(len(results)), len(blur)))
        blur = np.pad(blur, (0, len(results) - len(blur)))
        return CrossValidated.of(model, fold(key, name), pool, results, rows, blur)

    metrics = []
    for name in result.problem.learned:
        results = learned[name]
        scores = np.zeros((3, len(rows)))
        if is_learnable(results):
            scores = cross_validated(name).quantiles()
        values = _values(scores, results)
        if len(screening.deviations(screens[name])):
            values[1:] = _widened(values[1], values[2], history.metric(name)[history.ok])
        median, *ends = result.problem.sign(name) * values
        low, high = np.sort(ends, axis=0)
        metrics.append({name: median, f"{name}_low": low, f"{name}_high": high})
    failure = np.full(len(rows), 1 / (len(history) + 2))  # Laplace's rule, while none has failed
    if WORKS in learned:
        failure = cross_validated(WORKS).chance(~history.ok)
    seen = np.unique(np.concatenate([each.rows for each in (history, *learned.values())]))
    flags = {"failure": failure, "unlike": unlike(pool, seen, rows)}
    return tables.frame({"id": tables.texts(wanted.ids.tolist())}, *metrics, flags)


def _as_pool(result: "Result", graphs: Any) -> Pool:
    """The graphs, each with the problem's known metrics."""
    if isinstance(graphs, pd.DataFrame) and "id" in graphs:  # such as `result.top`
        graphs = graphs["id"]
    if not isinstance(graphs, Pool):
        is_one = isinstance(graphs, str | nx.Graph) or not isinstance(graphs, Iterable)
        graphs = [graphs] if is_one else list(graphs)
        if not graphs:
            raise InputError("Name at least one graph to predict.")
        if all(isinstance(each, str | int | np.integer) for each in graphs):
            return Pool(result.pool.layout.take(result.pool.rows(graphs)))
    unpriced = copy.copy(result.problem)  # a graph that is only asked about needs no cost
    unpriced.cost, unpriced.cheaper = 1.0, {}
    return unpriced.admit(graphs)


def _model_of(result: "Result") -> Model:
    """The strategy's model, if it has one and its code is at hand. Otherwise the default's."""
    try:
        model = getattr(result.study.strategy, "model", None)
    except InputError:
        model = None
    return model if isinstance(model, Model) else default_model()


def _side_by_side(result: "Result", wanted: Pool) -> tuple[Pool, History]:
    """A pool of the evaluated graphs and then the wanted, and the history by its rows.

    It has the study's encoder, and none of its other graphs, so its cost does not grow with them.
    """
    history = result.history
    levels = [history, *history.cheaper.values()]
    evaluated = pd.Index(np.concatenate([level.rows for level in levels])).unique()
    both = Pool(result.pool.layout.take(evaluated.to_numpy())).beside(wanted)
    known = {name: result.problem.sign(name) * both.values(name) for name in history.known}

    def renumbered(level: History) -> History:
        rows, none = evaluated.get_indexer(level.rows), np.zeros(0, int)
        return dataclasses.replace(
            level,
            rows=rows,
            known=known,
            free=np.setdiff1d(np.arange(len(both)), rows),
            pending=none,
            undecided=none,
            reader=FieldReader(both.layout, {}),
            cheaper={name: renumbered(each) for name, each in level.cheaper.items()},
        )

    first = result.study.candidates.first
    return visible_pool(both, first, result.problem.features, folder=None), renumbered(history)


def _with_covariates(model: Model, key: int, pool: Pool, history: History) -> History:
    """The priors' predictions and the known metrics, as normal scores among the evaluated graphs.

    So a graph's prediction does not depend on which others are asked about.
    """
    covariates = []
    for values in (*priors.predictions(model, key, pool, history), *history.known.values()):
        evaluated = values[history.rows]
        covariates.append(ranking.to_scores(values, evaluated, ranking.normal_scores(evaluated)))
    return dataclasses.replace(history, covariates=tuple(covariates))


def _values(scores: np.ndarray, results: History) -> np.ndarray:
    """From normal scores back to the metric. One that has always had one sign keeps it."""
    values, target = np.sort(results.values[:, 0]), np.sort(results.target)
    outer = max(int(OUTER_SHARE * len(values)), 2)
    found = np.interp(scores, target, values)
    for end, is_beyond in (
        (slice(outer), scores < target[0]),
        (slice(-outer, None), scores > target[-1]),
    ):
        found[is_beyond] = ranking.to_scores(scores[is_beyond], target[end], values[end])
    return found.clip(0 if values[0] >= 0 else None, 0 if values[-1] <= 0 else None)


def _widened(low: np.ndarray, high: np.ndarray, full: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each end moved out to the next `full` result, if there is one.

    A cheap level's values are put in the full level's units by matching ranks. Between two full
    results, nothing shows how they match, and among poor graphs such gaps are wide.
    """
    full = np.sort(full)
    below = full[(np.searchsorted(full, low, "right") - 1).clip(min=0)]
    above = full[np.searchsorted(full, high).clip(max=len(full) - 1)]
    return np.minimum(low, below), np.maximum(high, above)
