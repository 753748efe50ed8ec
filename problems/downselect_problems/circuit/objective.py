"""What a circuit is sized for: a target response over a band, with bounded values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import downselect as ds

POINTS = 500
BAND = (0.2, 5.0)
BOUNDS = (0.01, 1.0)
EXTREME = 1e20  # far beyond this, squared admittances could overflow

Target = str | Sequence[Sequence[float]] | Callable[[Any], Any]
Bounds = Sequence[float] | Mapping[str, Sequence[float]]

#: |F| as a function of the frequency in hertz.
TARGETS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "pink": lambda f: np.sqrt(0.1 / f),
    "bump": lambda f: 0.3 * np.exp(-0.3 * np.log(f / 1.4) ** 2),
    "shelf": lambda f: 0.3 * np.exp(-0.8 * np.tanh(np.log(f))),
}


@dataclass(frozen=True)
class Objective:
    """A target (a name, or rows of hertz and magnitude), a band, and the bounds on R and on C."""

    target: str | tuple[tuple[float, float], ...]
    band: tuple[float, float]
    ohms: tuple[float, float]
    farads: tuple[float, float]

    @property
    def hertz(self) -> np.ndarray:
        """The frequencies that J sums over."""
        return np.geomspace(*self.band, POINTS)

    @property
    def magnitude(self) -> np.ndarray:
        """|F| at those frequencies. A table is interpolated on log-log axes."""
        if isinstance(self.target, str):
            return TARGETS[self.target](self.hertz)
        known, magnitude = np.log(self.target).T
        return np.exp(np.interp(np.log(self.hertz), known, magnitude))

    def bounds(self, kind: str) -> tuple[float, float]:
        return self.ohms if kind == "R" else self.farads

    def options(self) -> dict[str, Any]:
        """The plain data from which `make_objective` makes this objective again."""
        return {
            "target": self.target if isinstance(self.target, str) else list(map(list, self.target)),
            "band": list(self.band),
            "bounds": {kind: list(self.bounds(kind)) for kind in "RC"},
        }


def make_objective(
    target: Target = "pink", band: Sequence[float] = BAND, bounds: Bounds = BOUNDS
) -> Objective:
    """Check the user's options. A function becomes the table of its values on the grid."""
    ends = _interval(band, "band")
    by_kind = bounds if isinstance(bounds, Mapping) else {"R": bounds, "C": bounds}
    if set(by_kind) != {"R", "C"}:
        raise ds.InputError(
            f'bounds has the keys {list(by_kind)}; give {{"R": [low, high], "C": [low, high]}}'
        )
    ohms, farads = (_interval(by_kind[kind], f"bounds of {kind}", fixed=True) for kind in "RC")
    return Objective(_target(target, np.geomspace(*ends, POINTS)), ends, ohms, farads)


def _positive(data: Any, what: str) -> np.ndarray:
    try:
        numbers = np.asarray(data).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise ds.InputError(f"{what} must be real numbers, not {data!r:.80}") from None
    if len(bad := numbers[~((numbers >= 1 / EXTREME) & (numbers <= EXTREME))]):
        raise ds.InputError(
            f"{what} must be positive ({1 / EXTREME:g} to {EXTREME:g}), but one is {bad[0]:g}"
        )
    return numbers


def _interval(pair: Any, what: str, fixed: bool = False) -> tuple[float, float]:
    ends = _positive(pair, f"the ends of the {what}")
    if ends.shape != (2,) or ends[0] > ends[1] or (ends[0] == ends[1] and not fixed):
        raise ds.InputError(f"the {what} must be a pair [low, high], not {pair!r:.80}")
    return float(ends[0]), float(ends[1])


def _target(target: Any, hertz: np.ndarray) -> str | tuple[tuple[float, float], ...]:
    if isinstance(target, str):
        if target.lower() not in TARGETS:
            raise ds.InputError(
                f"unknown target {target!r}; use {', '.join(TARGETS)}, "
                "or a table [[hertz, magnitude], ...]"
            )
        return target.lower()
    if callable(target):
        sampled = np.array([target(f) for f in hertz])
        if sampled.shape != hertz.shape:
            raise ds.InputError("the target function must return one magnitude for a frequency")
        target = np.column_stack([hertz, abs(sampled) if np.iscomplexobj(sampled) else sampled])
    table = _positive(target, "the target's frequencies and magnitudes (ratios, not decibels)")
    if table.ndim != 2 or table.shape[1] != 2 or len(table) < 2:
        raise ds.InputError("a target table needs two or more rows of [hertz, magnitude]")
    known, magnitude = np.unique(table, axis=0).T
    if len(repeated := known[1:][np.diff(known) == 0]):
        raise ds.InputError(f"the target table has two magnitudes at {repeated[0]:g} Hz")
    if known[0] > hertz[0] * (1 + 1e-9) or known[-1] < hertz[-1] * (1 - 1e-9):
        raise ds.InputError(
            f"the target table covers {known[0]:g} to {known[-1]:g} Hz, but the band is "
            f"{hertz[0]:g} to {hertz[-1]:g} Hz; extend the table or set band"
        )
    return tuple(zip(known.tolist(), magnitude.tolist(), strict=True))
