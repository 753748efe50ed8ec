"""What to search, how to evaluate it, and what counts as best."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.base import plain
from downselect.base.checks import bounds
from downselect.base.errors import InputError
from downselect.evaluation import FULL_FIDELITY
from downselect.fidelity import COMPUTED_COST, Fidelity, checked_levels, stored_cost, with_costs
from downselect.graphs.leaks import leaking
from downselect.graphs.open_space import OpenSpace
from downselect.graphs.pool import Pool
from downselect.graphs.space import Space, listed

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

    from downselect.base.mesh import Mesh
    from downselect.fidelity import Cost
    from downselect.protocols import Strategy

    Graphs = Pool | Space | OpenSpace | Iterable[nx.Graph]


@dataclass(eq=False)
class Problem:
    """A pool of graphs, an evaluator and a goal.

    Args:
        graphs: A `Pool`, any iterable of networkx graphs, or a `Space`. A space is listed if it is
            small enough, and otherwise drawn from during the search.
        evaluate: Takes a graph; returns a number or a mapping. None for ask/tell.
        goal: "min", "max", or a mapping such as {"J": "min"}. Several ask for the Pareto front.
        limits: Bounds on metrics, ends included, such as {"mass": (None, 3.0)}.
        known: Metrics that cost nothing: names of graph-level attributes, or a mapping from a
            name to a function of the graph. They are never learned.
        features: Graph-level attributes that the model may see too; or a mapping from "node",
            "edge" or "graph" to the only attributes of that kind that it may see. Unless they
            are named here, attributes that give away a metric which the graphs carry are hidden.
        version: A name for this state of the evaluator, such as "mesh 2". While it stays the
            same, edits are not checked. When it changes, the old results no longer count.
        cost: What one evaluation takes from the budget: a number, a function of the graph, or the
            name of a graph-level attribute.
        cheaper: Rougher evaluators by name, each a `Fidelity`.
        noisy: Whether evaluating a graph again gives another value.
        name, options: Stored with a study, which refuses to resume if they change.
        draw: Takes a graph and what `evaluate` returned; gives a matplotlib figure.
        export: Takes the same; gives text by file suffix, such as {".cir": netlist}.
        glossary: A sentence on each metric or term, for the report.
        meshes: The `Mesh` under each array that `evaluate` returns, for PMSE maps.
        strategy, budget: What to use when the search names none.
    """

    graphs: "InitVar[Graphs]"
    evaluate: "Callable[[nx.Graph], Any] | None" = None
    goal: Any = None
    _: KW_ONLY
    limits: Any = None
    known: Any = ()
    features: Any = ()
    version: str | None = None
    cost: "Cost" = 1.0
    cheaper: Mapping[str, Fidelity] = field(default_factory=dict)
    noisy: bool = False
    name: str = "problem"
    options: Mapping[str, Any] = field(default_factory=dict)
    draw: "Callable[[nx.Graph, Mapping[str, Any]], Figure] | None" = None
    export: "Callable[[nx.Graph, Mapping[str, Any]], Mapping[str, str]] | None" = None
    glossary: Mapping[str, str] = field(default_factory=dict)
    meshes: "Mapping[str, Mesh]" = field(default_factory=dict)
    strategy: "str | Strategy | None" = None
    budget: float | None = None
    pool: Pool = field(init=False)
    """The graphs. For an open space they are a sample, on which the models' encoder is fitted."""
    space: OpenSpace | None = field(init=False, default=None)
    """The open space, if there is one and its code is at hand."""
    space_description: Any = field(init=False, default=None)
    reference: tuple[str, Mapping[str, Any]] | None = field(init=False, default=None)
    """The arguments with which `plugins.load_problem` makes this problem again."""

    def __post_init__(self, graphs: "Graphs") -> None:
        self.goal = _goals(self.goal)
        self.limits = {name: bounds(name, pair) for name, pair in (self.limits or {}).items()}
        if not isinstance(self.known, Mapping):
            self.known = dict.fromkeys(_names(self.known))
        if not isinstance(self.noisy, bool | np.bool_):
            raise InputError(f"noisy must be True or False, not {self.noisy!r:.40}.")
        self.cheaper = checked_levels(self.cheaper)
        self.pool = self.admit(self._listed_or_sampled(graphs))
        self.version = None if self.version is None else plain.printable(str(self.version))
        self._declared_features = _features(self.features, self.pool)
        self.features = _without_leaks(self._declared_features, self.pool, self.learned)
        if leaked := set(self.features["graph"]) & set(self.learned):
            raise InputError(
                f"{min(leaked)!r} is both a feature and a metric to pay for. "
                "If it is free, list it under known=; if not, take it out of features=."
            )

    @classmethod
    def replay(cls, graphs: "Graphs", goal: Any, **more: Any) -> "Problem":
        """A problem whose evaluator reads the values that each graph already carries."""
        problem = cls(graphs, replay, goal, **more)
        for name in problem.learned:
            for row in np.flatnonzero(np.isnan(problem.pool.values(name))):
                (value,) = problem.pool.layout.graphs[name].take(slice(row, row + 1)).tolist()
                if isinstance(value, str | list | dict):
                    id = str(problem.pool.ids[row])
                    raise InputError(f"Graph {id!r} has {value!r:.40} for {name}, not a number.")
        return problem

    def but(self, **changes: Any) -> "Problem":
        """A copy with some arguments changed, such as `circuit().but(limits=...)`."""
        kept = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        kept |= {"graphs": self.space or self.pool, "features": self._declared_features}
        problem = Problem(**kept | changes)
        if "graphs" not in changes:
            problem.space_description = self.space_description
        problem.reference = None if "evaluate" in changes else self.reference
        return problem

    @property
    def metrics(self) -> list[str]:
        """The goals, then the other limited metrics."""
        return list(dict.fromkeys([*self.goal, *self.limits]))

    @property
    def learned(self) -> list[str]:
        """The metrics that every evaluation must give."""
        return [name for name in self.metrics if name not in self.known]

    @property
    def is_open(self) -> bool:
        """Whether the designs are drawn from a space that has not been listed."""
        return self.space_description is not None

    @property
    def counts_evaluations(self) -> bool:
        """Whether the budget is just a number of evaluations."""
        return self.cost == 1 and not self.cheaper

    @property
    def levels(self) -> dict[str, Fidelity]:
        """The full level, and then the cheap ones."""
        return {FULL_FIDELITY: Fidelity(self.evaluate, self.cost), **self.cheaper}

    def required(self, fidelity: str) -> list[str]:
        """The metrics that a result of this level must give. A cheap one may omit the limits."""
        goals = [name for name in self.goal if name not in self.known]
        return goals if goals and fidelity != FULL_FIDELITY else self.learned

    def costs(self, pool: Pool, fidelity: str = FULL_FIDELITY) -> np.ndarray:
        """What evaluating each graph of an admitted pool takes from the budget."""
        cost = stored_cost(fidelity, self.levels[fidelity])
        return pool.values(cost) if isinstance(cost, str) else np.broadcast_to(cost, len(pool))

    @property
    def evaluator_name(self) -> str:
        named = self.evaluate if hasattr(self.evaluate, "__qualname__") else type(self.evaluate)
        return f"{named.__module__}.{getattr(named, '__qualname__', '')}"

    def tolerances(self, tolerance: Any) -> dict[str, float]:
        """The argument `tolerance=`, by goal."""
        if not isinstance(tolerance, Mapping):
            if len(self.goal) > 1 and tolerance:
                example = dict.fromkeys(self.goal, 0.01)
                raise InputError(f"Give each goal a tolerance in its own units, as in {example}.")
            tolerance = dict.fromkeys(self.goal, tolerance)
        for name, value in tolerance.items():
            if name not in self.goal:
                raise InputError(f"{name!r} has a tolerance, but is no goal.")
            if isinstance(value, bool) or not (
                isinstance(value, Real) and 0 <= float(value) < np.inf
            ):
                raise InputError(f"A tolerance is a number, 0 or more, not {value!r:.60}.")
        return {name: float(value) for name, value in tolerance.items() if value}

    def sign(self, metric: str) -> float:
        """The factor that makes higher better."""
        return -1.0 if self.goal.get(metric) == "min" else 1.0

    def admit(self, graphs: "Graphs", start: int = 0) -> Pool:
        """`graphs` as a pool in which every graph carries the known metrics and its costs."""
        if isinstance(graphs, Space | OpenSpace):
            raise InputError("Only graphs can be added. List the space first, with space.pool().")
        pool = graphs if isinstance(graphs, Pool) else Pool(graphs, start)
        for name, compute in self.known.items():
            if compute is not None:
                pool = pool.with_values(**{name: [float(compute(graph)) for graph in pool]})
            if len(lacking := pool.ids[~np.isfinite(pool.values(name))]):
                raise InputError(f"{name!r} is declared known, but graph {lacking[0]} lacks it.")
        for name, level in self.levels.items():
            pool = with_costs(pool, name, level)
        return pool

    def settings(self) -> dict[str, Any]:
        """What a study stores of its problem, and holds it to on resuming."""
        settings = {name: getattr(self, name) for name in ("name", "options", "goal", "limits")}
        settings |= {"features": self._declared_features, "known": sorted(self.known)}
        costs = {name: stored_cost(name, level) for name, level in self.levels.items()}
        settings |= {"cost": costs.pop(FULL_FIDELITY), "cheaper": costs, "noisy": bool(self.noisy)}
        settings |= {"space": self.space_description}
        return plain.loads(plain.dumps(settings, keys_as_text=True))

    def _listed_or_sampled(self, graphs: "Graphs") -> "Graphs":
        """The graphs to start from. A space that cannot be listed becomes `self.space`."""
        if isinstance(graphs, Space) and (pool := listed(graphs)) is not None:
            return pool
        if not isinstance(graphs, Space | OpenSpace):
            return graphs
        features = (
            self.features.get("graph") if isinstance(self.features, Mapping) else self.features
        )
        computed = [name for name, compute in self.known.items() if compute]
        declared = [name for name in (*_names(features), *self.known) if name not in computed]
        computed += [
            COMPUTED_COST + name for name, level in self.levels.items() if callable(level.cost)
        ]
        if not isinstance(graphs, OpenSpace):
            graphs = OpenSpace(graphs, declared, computed)
        elif (graphs.declared, graphs.computed) != (declared, computed):
            graphs = OpenSpace(graphs.space, declared, computed)
        pool = graphs.first_designs
        self.space, self.space_description = graphs, graphs.description()
        return pool


def why_no_recall(problem: Problem) -> str | None:
    """Why nothing can be said of the share of this problem's top k that has been found, if so."""
    if problem.is_open:
        return "most of an open space is never seen"
    if problem.noisy:
        return "noisy results do not show which graphs are in the top k"
    return None


def replay(graph: "nx.Graph") -> dict[str, Any]:
    """The evaluator of a pool that holds its own answers."""
    return {name: value for name, value in graph.graph.items() if name != "id"}


def _goals(goal: Any) -> dict[str, str]:
    goals = {"value": goal} if isinstance(goal, str) else goal
    if not goals or not isinstance(goals, Mapping):
        raise InputError('The goal is missing: pass goal="min", "max", or such as {"J": "min"}.')
    for name, direction in goals.items():
        if direction not in ("min", "max"):
            raise InputError(f'The goal for {name!r} must be "min" or "max", not {direction!r}.')
    return dict(goals)


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _features(features: Any, pool: Pool) -> dict[str, list[str] | None]:
    chosen: dict[str, list[str] | None] = {"node": None, "edge": None, "graph": []}
    for kind, names in (features if isinstance(features, Mapping) else {"graph": features}).items():
        if kind not in chosen:
            raise InputError(f'features= takes "node", "edge" and "graph", not {kind!r}.')
        if names is not None:
            chosen[kind] = _names(names)
            if missing := set(_names(names)) - set(getattr(pool.layout, f"{kind}s")):
                raise InputError(f"No {kind} of the pool has the feature {min(missing)!r}.")
    return chosen


def _without_leaks(
    features: Mapping[str, list[str] | None], pool: Pool, metrics: list[str]
) -> dict[str, list[str] | None]:
    """Where `features` allows all attributes (None), leave out those that give a metric away."""
    safe = dict(features)
    for kind in ("node", "edge"):
        if features[kind] is None and (leaks := leaking(pool.layout, kind, metrics)):
            safe[kind] = [name for name in getattr(pool.layout, f"{kind}s") if name not in leaks]
    return safe
