"""Parts and rules, as a space of designs."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from downselect.base import checks, plain
from downselect.base.errors import InputError
from downselect.base.fingerprint import fingerprint
from downselect.graphs.cache import cached_pool
from downselect.graphs.catalogue import finishing
from downselect.graphs.catalogue.editing import edited
from downselect.graphs.catalogue.listing import list_designs
from downselect.graphs.catalogue.parsing import design_of
from downselect.graphs.catalogue.part import Part, Range, upper_limit
from downselect.graphs.catalogue.plan import Plan, Rule, name_of
from downselect.graphs.catalogue.sampling import Estimate, Sampler
from downselect.graphs.isomorphism import canonical_keys, ids_of
from downselect.graphs.layout import Record
from downselect.graphs.pool import Pool, record_of
from downselect.graphs.space import TooLarge

# `sample` draws this many at a time, in turn, until some draw keeps all the rules.
_DRAWS = (1, 4, 16, 64, 256, 1_024, 4_096, 16_384)
_DRAWS_AT_ONCE = 256  # in an open search, where finishing many together is quicker
# Rules that imply `acyclic`, which prunes while building.
_UNDIRECTED_ACYCLIC = (nx.is_tree, nx.is_forest)
_DIRECTED_ACYCLIC = (nx.is_directed_acyclic_graph,)


class Catalogue:
    """Every graph that some parts can make under some rules. Isomorphic graphs are one design.

    A design's id and the numbering of its nodes depend on its graph alone, so they stay the same
    when the catalogue changes.

    Example:
        parts = {"pump": ds.Part(count=1, ports=(1, 3)), "plate": ds.Part((2, 6), ports=(1, 2))}
        ds.Catalogue(parts, acyclic=True).pool()

    Args:
        parts: A `Part` for each name.
        connected: Whether a design must be one component, whatever its edges' directions.
        acyclic: Whether a design must have no cycle; with directed edges, no directed cycle.
        loops: The most edges from a node to itself. None lifts this limit, and any other.
        parallel: The most edges between two nodes; with directed edges, in each direction.
        forbid: Pairs ("a", "b"): no a touches a b. Triples ("a", "b", "c"): no b touches both an a
            and a c. Each is a part's name or label. A pair may name a port, as "gear.sun".
        nodes, edges: The number of parts and of edges in a design, or a pair (least, most).
        totals: Bounds on sums of the parts' attributes, such as {"mass": (None, 12.5)}.
        rules: Functions that take a finished graph and return whether to keep it.
        rewrite: A function from a graph that keeps the rules to the graph to use in its place.
            Designs that it makes isomorphic become one.
    """

    def __init__(
        self,
        parts: Mapping[str, Part],
        *,
        connected: bool = True,
        acyclic: bool = False,
        loops: int | None = 0,
        parallel: int | None = 1,
        forbid: Iterable[Iterable[str]] | None = (),
        nodes: Any = None,
        edges: Any = None,
        totals: Mapping[str, Any] | None = None,
        rules: Iterable[Rule] | Rule | None = (),
        rewrite: Rule | None = None,
    ) -> None:
        _check_parts(parts)
        rules = _as_tuple(rules)
        if not all(map(callable, rules)) or not (rewrite is None or callable(rewrite)):
            raise InputError("Each of the rules, and rewrite, must be a function of one graph.")
        directed = any(port.direction for part in parts.values() for port in part.ports)
        implied = any(r in (_DIRECTED_ACYCLIC if directed else _UNDIRECTED_ACYCLIC) for r in rules)
        self._plan = Plan(
            names=tuple(parts),
            parts=tuple(parts.values()),
            connected=_flag("connected", connected),
            acyclic=_flag("acyclic", acyclic) or implied,
            loops=upper_limit("loops", loops),
            parallel=upper_limit("parallel", parallel, 1),
            forbid=_forbidden(forbid),
            nodes=Range.of("nodes", nodes),
            edges=Range.of("edges", edges),
            totals=_totals(totals),
            rules=rules,
            rewrite=rewrite,
        )
        self._plan.check()
        self._sampler = Sampler(self._plan)
        self._estimates: dict[int, Estimate] = {}
        self._listed_to_sample: Pool | None = None

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Catalogue":
        """Read a TOML file; docs/catalogues.md has its form."""
        from downselect.formats.catalogue import read_catalogue

        return read_catalogue(Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<Catalogue of {', '.join(self._plan.names)}>"

    def facts(self) -> dict[str, str]:
        """The parts and the rules, as they were understood."""
        plan = self._plan
        facts = {f"Part {n!r}": str(part) for n, part in zip(plan.names, plan.parts, strict=True)}
        limits = {"loops": plan.loops, "parallel": plan.parallel}
        sums = {"nodes": plan.nodes, "edges": plan.edges}
        rules = [
            "connected" if plan.connected else "any components",
            *(["acyclic"] if plan.acyclic else []),
            *(f"{name} {'unlimited' if n == math.inf else n}" for name, n in limits.items()),
            *(f"{name} {bounds}" for name, bounds in sums.items() if bounds != (0, math.inf)),
            *(f"total {name} {bounds}" for name, bounds in plan.totals.items()),
            *(f"no {'-'.join(names)}" for names in plan.forbid),
            *map(name_of, plan.rules),
            *([f"rewritten by {name_of(plan.rewrite)}"] if plan.rewrite else []),
        ]
        return facts | {"Rules": "; ".join(rules)}

    def estimate(self, draws: int = 2_000) -> Estimate:
        """How many designs there are, from at most so many random draws. It takes a second."""
        draws = checks.whole_number("draws", draws, 1)
        if draws not in self._estimates:
            self._estimates[draws] = self._sampler.estimate(np.random.default_rng(0), draws)
        return self._estimates[draws]

    def pool(self, cache: bool = True) -> Pool:
        """Every distinct design, once.

        The pool is kept in the user's cache until the catalogue or its functions change. Turn
        `cache` off if those functions read a file that may change.
        """
        build = functools.partial(list_designs, self._plan, self.estimate)
        return cached_pool("catalogue", self._sources(), build) if cache else build()

    def sample(self, random: np.random.Generator) -> nx.Graph:
        """A random design. Each has some chance, but not the same chance."""
        if self._listed_to_sample is None:
            for draws in _DRAWS:
                if designs := self._sampler.designs(random, draws):
                    return Pool(designs).graph(0)
            # Designs are too rare to hit upon, or there are none, which the listing will explain.
            try:
                self._listed_to_sample = self.pool()
            except TooLarge as error:
                raise InputError(f"None of {sum(_DRAWS):,} draws gave a design. {error}") from None
        return self._listed_to_sample.graph(int(random.integers(len(self._listed_to_sample))))

    def sample_records(self, random: np.random.Generator) -> Iterator[Record]:
        """`sample` without end, for an open search. Many draws are finished at once."""
        while True:
            designs = self._sampler.designs(random, _DRAWS_AT_ONCE)
            for graph in Pool(designs) if designs else [self.sample(random)]:
                yield record_of(graph, "A design", default_id="")

    def neighbours(self, graph: nx.Graph, random: np.random.Generator) -> Iterator[nx.Graph]:
        """Some other designs, each once, that differ from `graph` by one random edit.

        An edit takes out up to two parts or edges, puts in up to two parts, and joins up the loose
        ports.
        """
        design = design_of(self._plan, finishing.before_rewrite(self._plan, graph))
        designs = self._sampler.finished(edited(self._sampler, design, random))
        if designs is None:
            return iter(())
        (own_id,) = ids_of(canonical_keys(Pool([graph]).layout))
        return map(Pool(designs).graph, np.flatnonzero(designs.ids != own_id).tolist())

    def _sources(self) -> list[str]:
        """All that the pool depends on: the settings, the user's functions and our own code."""
        plan = self._plan
        settings = {name: getattr(plan, name) for name in plan.__dataclass_fields__}
        settings["parts"] = [vars(part) for part in plan.parts]
        functions = settings.pop("rules"), settings.pop("rewrite")
        sources = sorted(Path(__file__).parents[1].rglob("*.py"))
        code = [source.read_text(encoding="utf-8") for source in sources]
        return [plain.dumps(settings), fingerprint(functions), *code]


def _check_parts(parts: Any) -> None:
    if not isinstance(parts, Mapping) or not parts:
        raise InputError('The parts are a mapping, such as {"pump": ds.Part(count=1, ports=2)}.')
    for name, part in parts.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A part's name is text, not {name!r}.")
        if not isinstance(part, Part):
            raise InputError(f"{name!r} must be a ds.Part, not {part!r:.60}.")


def _as_tuple(given: Any) -> tuple[Any, ...]:
    """From several items, a single one, or None for none."""
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) else (given,)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_ | None):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _forbidden(given: Any) -> tuple[tuple[str, ...], ...]:
    entries = _as_tuple(given)
    for names in entries:
        is_short_list = isinstance(names, list | tuple) and len(names) in (2, 3)
        if not is_short_list or not all(isinstance(name, str) for name in names):
            raise InputError(
                f'forbid is a list of pairs and triples of names, such as [["a", "b"]], '
                f"not {given!r}."
            )
    return tuple(map(tuple, entries))


def _totals(given: Any) -> dict[str, Range]:
    if not isinstance(given, Mapping | None):
        raise InputError(f'totals is a mapping, such as {{"mass": (0, 12.5)}}, not {given!r}.')
    return {name: Range(*checks.bounds(name, pair)) for name, pair in (given or {}).items()}
