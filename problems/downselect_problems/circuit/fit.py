"""Size a circuit: the component values, within their bounds, that minimise J."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.linalg import eigh_tridiagonal

from .kernels import Rule, cost, descend, explore, workspace
from .network import Part, live
from .objective import POINTS, Objective
from .transfer import make_plan, signs

DESCENTS = 45  # at most, for each component
SHORT_DESCENTS = 3  # the same for a short fit; fewer save little and misrank the best circuits
MAX_DESCENTS = 1000
AGREEMENT = 1e-4  # how far a short rule's J may be from the full sum, relatively
FINAL_TOLERANCE = 1e-8  # of the last descent, on the full sum
# The points of the shortest Gauss rule: so many for each unit of ln ω, in whole vectors of 8.
POINTS_PER_UNIT = 7.2
VECTOR = 8
FEWEST_POINTS = 16
REFINEMENT = 3  # the second rule has this many times the points
MOST_POINTS = 120  # a longer rule saves too little over the full sum
# The widths of the narrower ranges of starts, as shares of the band's width in ln ω. Half of that
# width counts as at least `LEAST_REACH`, so that starts differ even in a narrow band.
START_WIDTHS = (0.6, 1.0, 0.6)
LEAST_REACH = 1.5


def fit(
    parts: Sequence[Part], objective: Objective, short: bool = False
) -> tuple[float, np.ndarray]:
    """The least J found, as the full sum, and each part's value in ohms or farads.

    The search runs on the shortest quadrature rule for J, and again on a finer one whenever the
    full sum disagrees with it at the answer, as it does near a sharp notch. A `short` fit makes
    only the first few descents, and does not refine its answer by a descent on the full sum.
    """
    used = live(parts)
    plan, box = make_plan(used), make_box(used, objective)
    boxes = _start_boxes(used, box, objective)
    descents = min((SHORT_DESCENTS if short else DESCENTS) * len(used), MAX_DESCENTS)
    draws = np.random.default_rng(0).random((descents, 2, len(used)))
    full, work = rules(objective)[-1], workspace(plan, POINTS)
    spread = 1 + POINTS * float(np.var(full.target))  # about the J of the best flat response
    found = []
    for rule in rules(objective):
        x = explore(plan, rule, boxes, draws, spread)
        claimed = cost(plan, rule, x, workspace(plan, len(rule.omega)))
        agrees = np.isclose(claimed, cost(plan, full, x, work), rtol=AGREEMENT, atol=1e-12)
        if not short:
            descend(plan, full, box, x, work, FINAL_TOLERANCE, np.inf)
        found.append((cost(plan, full, x, work), x))
        if agrees:
            break
    error, x = min(found, key=lambda pair: pair[0])
    low, high = np.array([objective.bounds(part.kind) for part in parts]).T
    values = np.sqrt(low * high)  # for the parts that H does not depend on
    values[[part in used for part in parts]] = np.exp(signs(used) * x)
    return error, values.clip(low, high)


@lru_cache(maxsize=16)
def rules(objective: Objective) -> list[Rule]:
    """Ever finer ways to compute J. The last is the full sum.

    The others are Gauss rules for that sum. They hold the target's projection on polynomials in
    ln ω, and what the projection misses as an offset, so they need only a smooth ln |H|; the
    target may be rough.
    """
    ln_omega, target = np.log(2 * np.pi * objective.hertz), np.log(objective.magnitude)
    grid = np.linspace(-1, 1, POINTS)
    least = VECTOR * int(np.ceil(POINTS_PER_UNIT / VECTOR * np.ptp(ln_omega)))
    found = []
    for n in (max(least, FEWEST_POINTS), REFINEMENT * least):
        if not FEWEST_POINTS <= n <= MOST_POINTS:
            continue
        k = np.arange(1, n)  # the recurrence of the grid's orthogonal (Gram) polynomials
        steps = k * np.sqrt((POINTS**2 - k**2) / (4 * k**2 - 1)) / (POINTS - 1)
        nodes, vectors = eigh_tridiagonal(np.zeros(n), steps)
        smooth = np.polynomial.Legendre.fit(grid, target, n - 1)
        omega = np.exp(np.interp(nodes, grid, ln_omega))
        missed = float(np.sum((target - smooth(grid)) ** 2))
        found.append(Rule(omega, np.sqrt(POINTS) * abs(vectors[0]), smooth(nodes), missed))
    return [*found, Rule(np.exp(ln_omega), np.ones(POINTS), target, 0.0)]


def make_box(parts: Sequence[Part], objective: Objective) -> np.ndarray:
    """The lower and upper bounds on the kernels' unknowns, as two rows."""
    ends = np.log([objective.bounds(part.kind) for part in parts]).T * signs(parts)
    return np.ascontiguousarray(np.sort(ends, axis=0))


def _start_boxes(parts: Sequence[Part], box: np.ndarray, objective: Objective) -> np.ndarray:
    """The ranges that starts are drawn from: the bounds, and three narrower ones.

    A part whose admittance is far from the others' throughout the band is a short or an open
    circuit, and no gradient brings it back. So most starts give all parts a similar admittance
    at the band's centre, as nearly as the bounds allow.
    """
    ln_omega = np.log(2 * np.pi * np.array(objective.band))
    shift = (signs(parts) > 0) * ln_omega.mean()
    level = ((box[0] + shift).max() + (box[1] + shift).min()) / 2
    centre = np.clip(level - shift, *box)
    reach = max(np.ptp(ln_omega) / 2, LEAST_REACH) * np.array([[-1.0], [1.0]])
    return np.array([box, *(np.clip(centre + k * reach, *box) for k in START_WIDTHS)])
