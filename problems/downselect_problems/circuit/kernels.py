"""The compiled numerics: a circuit's response and derivatives, and the bounded fit.

The unknowns x are the logarithms of the conductances and capacitances. Complex numbers are kept
as separate real and imaginary rows, with frequency last, so that the inner loops vectorise.
Indices are unsigned for the same reason: they need no wrap-around test.
"""

from typing import NamedTuple

import numpy as np

from downselect.base.compiled import njit

TOLERANCE = 3e-5  # a descent ends when its steps gain less than this share of J
HOP = 0.45  # the share of the values that a hop draws again
PATIENCE = 12  # hops without a gain before a fresh start
GAINED = 0.99  # a hop gains if it brings J below this share of what it was
MAX_STEPS = 500  # of one descent
SLOW_STEPS = 3  # so many in a row that gain too little end a descent
# The share of its descents that any circuit gets, and the further share for each factor of ten by
# which it beats a flat response. Only good circuits are worth fitting precisely.
BASE_EFFORT = 0.12
EFFORT_PER_DECADE = 0.22

compiled = njit(
    nogil=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "arcp", "nsz"},  # infinities and NaN keep their meaning
)


class Plan(NamedTuple):
    """How to reduce a circuit, by star-mesh transforms, to a divider I - O - G.

    Branch 0 is I-O and branch 1 is O-G. A star is a net to remove, an arm is one of its
    branches, and a fill is the branch that a pair of arms leaves behind.
    """

    parts: np.ndarray  # rows of (1 for a capacitor, branch, net, net)
    stars: np.ndarray  # rows of (net, first arm, end of arms, first fill, end of fills)
    arms: np.ndarray  # rows of (branch, the net at its far end)
    fills: np.ndarray  # rows of (branch to add to, one arm's branch, the other arm)
    nets: int
    branches: int


class Rule(NamedTuple):
    """J as offset + Σ (scale × (ln |H(jω)| − target))²."""

    omega: np.ndarray
    scale: np.ndarray
    target: np.ndarray
    offset: float


class Work(NamedTuple):
    """Scratch space; the first four are complex, with one entry for each frequency."""

    y: np.ndarray  # each branch's admittance
    share: np.ndarray  # each arm's share of its star's admittance
    volts: np.ndarray  # each net's voltage
    adjoint: np.ndarray  # each net's voltage when a current 1/H enters O
    value: np.ndarray
    residual: np.ndarray
    jacobian: np.ndarray


@compiled
def workspace(plan: Plan, points: int) -> Work:
    volts = np.zeros((plan.nets, 2, points))
    volts[0, 0] = 1.0
    return Work(
        np.zeros((plan.branches, 2, points)),
        np.zeros((len(plan.arms) + 1, 2, points)),
        volts,
        np.zeros((plan.nets, 2, points)),
        np.zeros(len(plan.parts)),
        np.zeros(points),
        np.zeros((len(plan.parts), points)),
    )


@compiled
def reduce(plan: Plan, omega: np.ndarray, x: np.ndarray, work: Work) -> None:
    """Remove the inner nets, and leave H in `work.volts[1]`.

    All admittances start in one quadrant, so no pivoting is needed.
    """
    parts, stars, arms, fills, _, _ = plan
    y, share, volts, _, value, _, _ = work
    points, total = len(omega), len(arms)
    y[:] = 0.0
    for k in range(len(x)):
        value[k] = size = np.exp(x[k])
        e = parts[k, 1]
        if parts[k, 0]:
            for f in range(points):
                y[e, 1, f] += size * omega[f]
        else:
            for f in range(points):
                y[e, 0, f] += size
    for s in range(len(stars)):
        share[total] = 0.0
        for arm in range(stars[s, 1], stars[s, 2]):
            e = arms[arm, 0]
            for f in range(points):
                share[total, 0, f] += y[e, 0, f]
                share[total, 1, f] += y[e, 1, f]
        for f in range(points):
            re, im = share[total, 0, f], share[total, 1, f]
            inverse = 1.0 / (re * re + im * im)
            share[total, 0, f], share[total, 1, f] = re * inverse, -im * inverse
        for arm in range(stars[s, 1], stars[s, 2]):
            e = arms[arm, 0]
            for f in range(points):
                a, b, c, d = y[e, 0, f], y[e, 1, f], share[total, 0, f], share[total, 1, f]
                share[arm, 0, f], share[arm, 1, f] = a * c - b * d, a * d + b * c
        for fill in range(stars[s, 3], stars[s, 4]):
            to, e, arm = fills[fill, 0], fills[fill, 1], fills[fill, 2]
            for f in range(points):
                a, b, c, d = y[e, 0, f], y[e, 1, f], share[arm, 0, f], share[arm, 1, f]
                y[to, 0, f] += a * c - b * d
                y[to, 1, f] += a * d + b * c
    for f in range(points):
        a, b = y[0, 0, f], y[0, 1, f]
        c, d = a + y[1, 0, f], b + y[1, 1, f]
        inverse = 1.0 / (c * c + d * d)
        volts[1, 0, f], volts[1, 1, f] = (a * c + b * d) * inverse, (b * c - a * d) * inverse


@compiled
def cost(plan: Plan, rule: Rule, x: np.ndarray, work: Work) -> float:
    """J at x; leaves the residuals in `work`."""
    reduce(plan, rule.omega, x, work)
    volts, residual, total = work.volts, work.residual, rule.offset
    for f in range(len(residual)):
        gain = 0.5 * np.log(volts[1, 0, f] ** 2 + volts[1, 1, f] ** 2)
        residual[f] = rule.scale[f] * (gain - rule.target[f])
        total += residual[f] ** 2
    return total


@compiled
def differentiate(plan: Plan, rule: Rule, work: Work) -> None:
    """The residuals' Jacobian at the point that `cost` saw last, by Tellegen's theorem."""
    parts, stars, arms, _, _, _ = plan
    y, share, v, w, value, _, jacobian = work
    omega, points = rule.omega, len(rule.omega)
    for f in range(points):
        a, b = y[0, 0, f], y[0, 1, f]
        inverse = rule.scale[f] / (a * a + b * b)
        w[1, 0, f], w[1, 1, f] = a * inverse, -b * inverse
    for s in range(len(stars) - 1, -1, -1):
        net = stars[s, 0]
        for u in (v, w):
            u[net] = 0.0
            for arm in range(stars[s, 1], stars[s, 2]):
                far = arms[arm, 1]
                for f in range(points):
                    a, b, c, d = share[arm, 0, f], share[arm, 1, f], u[far, 0, f], u[far, 1, f]
                    u[net, 0, f] += a * c - b * d
                    u[net, 1, f] += a * d + b * c
    for k in range(len(parts)):
        capacitor, p, q, size = parts[k, 0], parts[k, 2], parts[k, 3], value[k]
        for f in range(points):
            a, b = v[p, 0, f] - v[q, 0, f], v[p, 1, f] - v[q, 1, f]
            c, d = w[p, 0, f] - w[q, 0, f], w[p, 1, f] - w[q, 1, f]
            jacobian[k, f] = size * (omega[f] * (a * d + b * c) if capacitor else b * d - a * c)


@compiled
def _step(
    normal: np.ndarray, damping: float, free: np.ndarray, step: np.ndarray, factor: np.ndarray
) -> None:
    """Solve the damped normal equations for step[free], given the other entries of `step`.

    The last row of `normal` is the gradient. An LDLᵀ factorisation that carries it along as one
    more row does the forward substitution too.
    """
    n, m = len(step), len(free)
    for i in range(m):
        step[free[i]] = 0.0
    for i in range(m):
        total = normal[n, free[i]]
        for k in range(n):
            total += normal[free[i], k] * step[k]
        factor[m, i] = -total
        for j in range(i + 1):
            factor[i, j] = normal[free[i], free[j]]
        factor[i, i] += damping
    for j in range(m):
        inverse = 1.0 / factor[j, j]
        for i in range(j + 1, m + 1):
            factor[j, i] = factor[i, j] * inverse
        for i in range(j + 1, m + 1):
            lead = factor[i, j]
            for k in range(j + 1, i + 1):
                factor[i, k] -= lead * factor[j, k]
    for i in range(m - 1, -1, -1):
        total = factor[i, m]
        for k in range(i + 1, m):
            total -= factor[i, k] * step[free[k]]
        step[free[i]] = total


@compiled
def descend(
    plan: Plan,
    rule: Rule,
    box: np.ndarray,
    x: np.ndarray,
    work: Work,
    tolerance: float,
    rival: float,
) -> float:
    """Move x to a local minimum within the box by Levenberg-Marquardt steps, and return its J.

    Stops when steps gain less than `tolerance` of J, or far too little to catch up with `rival`.
    The damping follows Nielsen's update, from the ratio of the gain to the `promised` one.
    """
    n, jacobian, residual = len(x), work.jacobian, work.residual
    normal, factor = np.zeros((n + 1, n)), np.zeros((n + 1, n + 1))
    step, trial, free = np.zeros(n), np.zeros(n), np.zeros(n, np.uint32)
    current = cost(plan, rule, x, work)
    damping, growth, moved, slow = 0.3 * current + 1e-12, 2.0, True, 0
    for _ in range(MAX_STEPS):
        if moved:
            differentiate(plan, rule, work)
            for i in range(n):
                total = 0.0
                for f in range(len(residual)):
                    total += jacobian[i, f] * residual[f]
                normal[n, i] = total
                for j in range(i + 1):
                    total = 0.0
                    for f in range(len(residual)):
                        total += jacobian[i, f] * jacobian[j, f]
                    normal[i, j] = normal[j, i] = total
        m = 0
        for i in range(n):
            step[i] = 0.0
            if x[i] > box[0, i] if normal[n, i] > 0 else x[i] < box[1, i]:
                free[m] = i
                m += 1
        while m:  # pin what the step takes out of the box, and solve again for the rest
            _step(normal, damping, free[:m], step, factor)
            inside = 0
            for i in free[:m]:
                if box[0, i] <= x[i] + step[i] <= box[1, i]:
                    free[inside] = i
                    inside += 1
                else:
                    step[i] = box[1 if step[i] > 0 else 0, i] - x[i]
            m = 0 if inside == m else inside
        promised = 0.0
        for i in range(n):
            trial[i] = min(max(x[i] + step[i], box[0, i]), box[1, i])
            promised -= 2 * normal[n, i] * step[i]
            for j in range(n):
                promised -= step[i] * normal[i, j] * step[j]
        if abs(promised) <= 1e-13 * current:
            break
        gain = current - cost(plan, rule, trial, work) if promised > 0 else 0.0
        moved = gain > 0
        if moved:
            for i in range(n):
                x[i] = trial[i]
            current -= gain
            damping *= max(0.2, 1 - (2 * gain / promised - 1) ** 3)
            growth = 2.0
            excess = current - rule.offset
            slow = slow + 1 if gain < tolerance * excess + 1e-3 * max(current - rival, 0) else 0
            if slow == SLOW_STEPS or current < 1e-20:
                break
        else:
            damping *= growth
            growth *= 2
    return current


@compiled
def explore(
    plan: Plan, rule: Rule, boxes: np.ndarray, draws: np.ndarray, spread: float
) -> np.ndarray:
    """The best point of many descents, by basin hopping with restarts.

    A hop draws a few values again and keeps the rest. `boxes[0]` is the bounds, and the boxes
    take turns as the range to draw from. `draws` holds two rows of uniform numbers a descent.
    The further J falls below `spread`, the more of them are used, up to all.
    """
    n, work = len(plan.parts), workspace(plan, len(rule.omega))
    best, here = boxes[0, 0].copy(), boxes[0, 0].copy()
    best_cost, here_cost, stale = np.inf, np.inf, PATIENCE
    for turn in range(len(draws)):
        decades = np.log10(spread / max(best_cost - rule.offset, 1e-30))
        effort = BASE_EFFORT + EFFORT_PER_DECADE * max(decades, 0.0)
        if turn >= len(draws) * effort or best_cost < 1e-18:
            break
        if stale >= PATIENCE:
            here_cost = np.inf
        x, box = here.copy(), boxes[turn % len(boxes)]
        for i in range(n):
            if here_cost == np.inf or draws[turn, 0, i] < HOP:
                x[i] = box[0, i] + draws[turn, 1, i] * (box[1, i] - box[0, i])
        found = descend(plan, rule, boxes[0], x, work, TOLERANCE, best_cost)
        stale = 0 if found - rule.offset < GAINED * (here_cost - rule.offset) else stale + 1
        if found < here_cost:
            here, here_cost = x, found
        if found < best_cost:
            best, best_cost = x, found
    descend(plan, rule, boxes[0], best, work, 1e-10, np.inf)
    return best
