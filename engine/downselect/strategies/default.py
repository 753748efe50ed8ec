"""The default strategy: evaluate the graphs likeliest to belong to the top k."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from downselect.base import progress
from downselect.base.arrays import best_first, fold, mix
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Model, Outlook, Proposal, Recall, State, nest, part
from downselect.strategies import beliefs, recall
from downselect.strategies.beliefs import Belief
from downselect.strategies.promise import pick, promise
from downselect.strategies.random import at_random

_START = 8  # results before a model is worth fitting
_REFIT, _RESCORE = 0.03, 1.5
_ACTIVE = 4000


def default_members() -> list[Model]:
    from downselect.models.classifier import Classifier
    from downselect.models.gaussian import GaussianProcess
    from downselect.models.learner import ADAM

    return [GaussianProcess(), Classifier(), Classifier(structural=False, optimizer=ADAM, keep=0.0)]


def default_model() -> Model:
    from downselect.models.blend import Blend

    return Blend(default_members())


@dataclass(frozen=True)
class Likeliest:
    """Learns each metric, and whether designs work, with `model`; picks by chance of belonging.

    It refits once the results have grown by 3%, so a long search costs less and less a result.
    """

    model: Model = field(default_factory=default_model)
    name: str = "default"

    def propose(self, key: int, state: State, pool: Pool, history: History, count: int) -> Proposal:
        state = dict(state) if state.get("pool") == len(pool) else {"pool": np.array(len(pool))}
        if "opinions" not in state:
            state["opinions"] = beliefs.opinions(self.model, key, pool, history)
        unevaluated = np.concatenate([history.free, history.pending])
        if not len(unevaluated):
            return Proposal(unevaluated, state, outlook=Outlook(unevaluated, None, Recall(1, 1, 1)))
        if len(history) < _START or not history.ok.any():
            return _start(key, state, history, count)

        history = beliefs.with_hints(history, state["opinions"])
        subjects = beliefs.subjects(history)
        scored, forecasts = np.zeros(0, int), dict[str, np.ndarray]()
        if _stale(state, history, count) or any(f"{name}/mean" not in state for name in subjects):
            scored = _to_score(state, history, unevaluated, count, list(subjects))
            for name, about in progress.track(subjects.items(), "Fitting"):
                fitted, said = beliefs.update(
                    self.model, fold(key, name), part(name, state), pool, about, scored
                )
                state, forecasts = state | nest(name, fitted), said | forecasts
            state["seen"] = _marks(history)
            if len(scored) == len(unevaluated):
                state["whole"] = np.array(len(history))
        believed = {
            n: Belief(a, state[f"{n}/mean"], state[f"{n}/spread"]) for n, a in subjects.items()
        }

        priority, chance = promise(history, believed, unevaluated)
        # Ties fall at random, so that the order of a pool's file decides nothing.
        priority += 1e-9 * np.random.default_rng(key).random(len(priority))
        rows = pick(key, history, believed, priority[: len(history.free)], count)
        state["order"] = unevaluated[best_first(priority, _active(history, count, len(pool)))]
        found, chance = recall.estimate(history, chance)
        order = np.lexsort([-priority, -chance.astype(np.float32)])

        forecasts = _of(rows, scored, forecasts)
        if goal := next((believed[name] for name in history.goals if name in believed), None):
            forecasts["expected"] = ndtr(goal.mean[rows])
        outlook = Outlook(
            unevaluated[order].astype(np.int32), chance[order].astype(np.float32), found
        )
        return Proposal(rows, state, _diagnostics(state), forecasts, outlook)


def default() -> Likeliest:
    return Likeliest()


def _start(key: int, state: State, history: History, count: int) -> Proposal:
    """Random graphs; with priors, half are their favourites, which is all a wrong one can waste."""
    rows = at_random(key, history, count)
    if len(state["opinions"]):
        favourites = history.free[
            best_first(state["opinions"].mean(axis=0)[history.free], count // 2)
        ]
        rows = np.append(favourites, rows[~np.isin(rows, favourites)])[:count]
    size = len(history) + len(history.free) + len(history.pending)
    chance = np.full(len(history.free), min(history.top_k / size, 1))
    return Proposal(
        rows, state, outlook=Outlook(history.free, chance, Recall(len(history) / size, 0, 1))
    )


def _marks(history: History) -> np.ndarray:
    """A hash of each result, to notice new and corrected ones."""
    values = np.nan_to_num(history.values[:, : len({*history.goals, *history.limits})]) + 0.0
    return mix(history.rows) + mix(values.view(np.uint64)).sum(axis=1, dtype=np.uint64)


def _stale(state: State, history: History, count: int) -> bool:
    if "seen" not in state or not np.isin(state["seen"], _marks(history)).all():
        return True
    return len(history) > len(state["seen"]) * (1 + _REFIT * bool(count))


def _active(history: History, count: int, size: int) -> int:
    return max(_ACTIVE, size // 50, 4 * history.top_k, 12 * count)


def _to_score(
    state: State, history: History, unevaluated: np.ndarray, count: int, subjects: list[str]
) -> np.ndarray:
    untried = any(
        f"{name}/mean" not in state or not part(f"{name}/model", state) for name in subjects
    )
    if untried or len(history) >= _RESCORE * state.get("whole", 0):
        return unevaluated
    return np.union1d(np.intersect1d(state["order"], history.free), history.pending)


def _of(rows: np.ndarray, scored: np.ndarray, forecasts: State) -> dict[str, np.ndarray]:
    """The forecasts of `rows`, if all of them were scored just now."""
    _, wanted, at = np.intersect1d(rows, scored, return_indices=True)
    if len(at) < len(rows):
        return {}
    return {name: values[at[np.argsort(wanted)]] for name, values in forecasts.items()}


def _diagnostics(state: State) -> dict[str, object]:
    from downselect.models.training import device

    ending = "/model/weights"
    weights = {
        n.removesuffix(ending): w.round(3).tolist() for n, w in state.items() if n.endswith(ending)
    }
    return {"device": device(), "weights": weights}
