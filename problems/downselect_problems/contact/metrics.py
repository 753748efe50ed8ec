"""From a pad's pressure profiles to its score."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .meshes import WIDTH

FIELDS = ("base_profile", "contact_profile", "travels")  # the arrays that an evaluation stores
WINDOW = 4.0  # the width over which the base pressure is averaged
CONTACT_LIMIT, TRAVEL_LIMIT = 1.6, 3.0


def stacked(cases: Iterable[tuple[np.ndarray, np.ndarray, float]]) -> dict[str, np.ndarray]:
    """The `FIELDS` of some load cases, each with a row for each case."""
    return dict(zip(FIELDS, map(np.array, zip(*cases, strict=True)), strict=True))


def pad_metrics(
    base_profile: ArrayLike,
    contact_profile: ArrayLike,
    travels: ArrayLike,
    contact_limit: float = CONTACT_LIMIT,
    travel_limit: float = TRAVEL_LIMIT,
) -> dict[str, np.ndarray]:
    """``score``, ``base_pressure``, ``contact_pressure`` and ``travel``, each of shape ``(...)``.

    The profiles have shape ``(..., load case, point)``, on points evenly spaced over the pad's
    width, and ``travels`` has shape ``(..., load case)``. Each metric takes its worst case.
    """
    profile = np.asarray(base_profile, float)
    segments = (profile[..., 1:] + profile[..., :-1]) / 2
    span = round(WINDOW / WIDTH * segments.shape[-1])
    base = sliding_window_view(segments, span, axis=-1).mean(axis=-1).max(axis=(-2, -1))
    contact, travel = np.max(contact_profile, axis=(-2, -1)), np.max(travels, axis=-1)
    score = base * np.maximum(1, contact / contact_limit) * np.maximum(1, travel / travel_limit)
    return {"score": score, "base_pressure": base, "contact_pressure": contact, "travel": travel}
