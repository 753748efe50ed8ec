"""The load-spreading pad: which inserts best protect what lies under a rubber block?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

import downselect as ds

from .coarse import DEFAULT_ELEMENT_SIZE, coarse_cost, coarse_mesh
from .layouts import layout_of, symmetric_pool
from .meshes import WIDTH
from .metrics import CONTACT_LIMIT, FIELDS, TRAVEL_LIMIT, pad_metrics, stacked
from .naming import GLOSSARY, broken_limits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODULI = {"soft": (1.0, 1000.0), "hard": (20.0, 1000.0), "foam": (0.3, 0.6)}
FINEST = 8  # elements to a unit of length; one solve then takes seconds and 350 MB
TYPED_FRACTION = 0.011  # the relative error that lets 0.33 stand for 1/3


@dataclass(frozen=True)
class Pad:
    """The evaluator of `pad`, which checks and documents these fields."""

    force: float
    positions: Sequence[float]
    materials: Mapping[str, Sequence[float]]
    contact_limit: float
    travel_limit: float
    element_size: float

    def __call__(self, graph: nx.Graph) -> dict[str, Any]:
        fields = self.fields(layout_of(graph))
        metrics = {name: float(value) for name, value in self.metrics(fields).items()}
        warning = broken_limits(metrics, self.contact_limit, self.travel_limit)
        return metrics | {"warning": warning} | fields

    def fields(self, layout: str) -> dict[str, np.ndarray]:
        """Solve a layout. Each array has a row for each load position."""
        from .simulation import load_case

        return stacked(
            load_case(layout, x, self.force, self.materials, self.element_size)
            for x in self.positions
        )

    def metrics(self, fields: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        """The metrics of solved or predicted `fields`, which may have leading axes of designs."""
        base, contact, travels = (fields[name] for name in FIELDS)
        return pad_metrics(base, contact, travels, self.contact_limit, self.travel_limit)

    @property
    def line(self) -> ds.Mesh:
        """The points under both profiles."""
        points = np.linspace(0, WIDTH, round(WIDTH / self.element_size) + 1)
        return ds.Mesh(points, labels=[f"load at x = {x:g}" for x in self.positions])

    def draw(self, graph: nx.Graph, outcome: Mapping[str, Any] | None = None) -> "Figure":
        """The layout, its profiles, and its stress field, which is solved for again."""
        from .drawing import draw_pad

        return draw_pad(self, layout_of(graph), outcome or self(graph))


@dataclass(frozen=True)
class _Guide:
    """The pad's suggested strategy. Its models, and JAX with them, load when it first proposes."""

    pad: Pad
    name: str = "field-surrogate"

    def propose(
        self, key: int, state: ds.State, pool: ds.Pool, history: ds.History, count: int
    ) -> ds.Proposal:
        model = ds.Blend([ds.FieldSurrogate(FIELDS, self.pad.metrics), ds.GaussianProcess()])
        return ds.Likeliest(model).propose(key, state, pool, history, count)


def pad(
    force: float = 10.0,
    positions: Sequence[float] = (25.0, 28.0),
    materials: Mapping[str, Sequence[float]] | None = None,
    contact_limit: float = CONTACT_LIMIT,
    travel_limit: float = TRAVEL_LIMIT,
    element_size: float = DEFAULT_ELEMENT_SIZE,
    cheaper: bool = False,
) -> ds.Problem:
    """Choose soft, hard or foam inserts for a rubber pad, among 19,683 symmetric layouts.

    Args:
        force: On the indenter, for each unit of thickness.
        positions: Where along the pad's width of 50 it acts. Each metric takes its worst case.
        materials: Other (shear, bulk) moduli for "soft", "hard" or "foam".
        contact_limit, travel_limit: The score is the base pressure, raised in proportion where
            the peak contact pressure or the indenter's travel passes its limit.
        element_size: 1, 1/2, 1/3, ... or 1/8, so that elements fit the cells.
        cheaper: Whether to screen layouts on a coarse mesh.
    """
    evaluate = Pad(
        _positive("force", force),
        _positions(positions),
        _materials({} if materials is None else materials),
        _positive("contact_limit", contact_limit),
        _positive("travel_limit", travel_limit),
        _element_size(element_size),
    )
    coarse = ds.Fidelity(partial(coarse_mesh, pad=evaluate), coarse_cost(evaluate))
    return ds.Problem(
        symmetric_pool(),
        evaluate,
        goal={"score": "min"},
        cheaper={"coarse": coarse} if cheaper else {},
        name="pad",
        glossary=GLOSSARY,
        options=asdict(evaluate),
        draw=evaluate.draw,
        meshes=dict.fromkeys(["base_profile", "contact_profile"], evaluate.line),
        strategy=_Guide(evaluate),
        budget=600,
    )


def _positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ds.InputError(f"The pad's {name} must be a positive number, not {value!r}.")
    return float(value)


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | np.ndarray) else [values]


def _positions(positions: Any) -> list[float]:
    xs = [_positive("load position", x) for x in _listed(positions)]
    if not xs or max(xs) >= WIDTH:
        raise ds.InputError(
            f"The pad's positions must be one or more numbers between 0 and {WIDTH:g}, "
            f"such as [25, 28], not {positions!r}."
        )
    return xs


def _materials(materials: Any) -> dict[str, list[float]]:
    if not isinstance(materials, Mapping) or set(materials) - set(MODULI):
        raise ds.InputError(
            'The pad\'s materials map "soft", "hard" or "foam" to [shear, bulk] moduli, '
            f'such as {{"hard": [50, 1000]}}, not {materials!r}.'
        )
    checked = {}
    for name, moduli in {**MODULI, **materials}.items():
        if len(_listed(moduli)) != 2:
            raise ds.InputError(f"The material {name!r} needs [shear, bulk], not {moduli!r}.")
        checked[name] = [_positive(f"{name} modulus", modulus) for modulus in moduli]
    return checked


def _element_size(size: Any) -> float:
    for count in range(1, FINEST + 1):
        if math.isclose(_positive("element_size", size), 1 / count, rel_tol=TYPED_FRACTION):
            return 1 / count
    raise ds.InputError(
        f"The pad's element_size must be 1, 1/2, 1/3, ... or 1/{FINEST}, so that elements fit "
        f"the cells, not {size!r}. Try 0.5 or 0.25."
    )
