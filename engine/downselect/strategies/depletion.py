"""How a search uses up the top k, which checks a recall without any model and forecasts the rest.

The share that is still missing after n evaluations is taken to fall as Weibull's exp(−(n / λ)^β).
A recall r now fixes λ. So at a times the present n, the recall was or will be

    1 − (1 − r)^(a^β)

A search that has found much of its top lately thus cannot be nearly done, and one that has found
little lately is not just starting. Ecologists size a population so, by its falling catch.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

# β has a log-normal prior. With 1, each evaluation would find the same share of what is left. It is
# more while the models are still learning, so its median falls with the evaluations for each place.
USUAL_SHAPE, USUAL_EFFORT, SHAPE_DECAY = 1.8, 4.0, 1 / 3
EFFORT_RANGE = (2.0, 10.0)
LOG_SHAPE_DEVIATION = 0.25
LATELY = 0.3  # the share of the search whose finds are counted
HEAD_START = 0.5  # results that no model chose count as at most so many for each place in the top
_SHARE_RANGE = (1e-9, 1 - 1e-9)


class Depletion(NamedTuple):
    """A search's clock, which counts the graphs that were chosen for their promise.

    Attributes:
        start, now: Its readings when a model first chose, and at present.
        finds: Its reading at each of the top results, best first.
    """

    start: float
    now: float
    finds: np.ndarray

    @classmethod
    def of(cls, is_chosen: np.ndarray, found_at: np.ndarray, top_k: int) -> "Depletion":
        """`is_chosen` is for each result, and `found_at` has the top results' positions."""
        start = min(float(np.sum(~is_chosen)), HEAD_START * top_k)
        clock = start + np.cumsum(is_chosen)
        return cls(start, max(float(clock[-1]), 1.0), clock[found_at])

    def log_likelihood(
        self, found: np.ndarray, recall: np.ndarray, shape: np.ndarray, concentration: float
    ) -> np.ndarray:
        """Of the late finds among the best `found` results, as a beta-binomial count.

        Finds come in families, so however many there are, they count as at most `concentration`.
        """
        found = found.clip(max=len(self.finds))
        late = np.append(0, np.cumsum(self.finds > self._late_from))[found]
        before = 1 - (1 - recall) ** ((self._late_from / self.now) ** shape)
        share = (1 - before / recall).clip(*_SHARE_RANGE)
        a, b = concentration * share, concentration * (1 - share)
        # Draws differ in `found`, so each is set against any number of late finds being as likely.
        return (
            betaln(a + late, b + found - late) - betaln(a, b) - betaln(1 + late, 1 + found - late)
        )

    def further(self, recall: np.ndarray, shape: np.ndarray, wanted: float) -> np.ndarray:
        """The evaluations from `recall` to `wanted`."""
        growth = (np.log1p(-wanted) / np.log1p(-recall)) ** (1 / shape)
        return self.now * (growth - 1).clip(0)

    @property
    def _late_from(self) -> float:
        return max(round((1 - LATELY) * self.now, 6), self.start)


def shapes(random: np.random.Generator, count: int, effort: float) -> np.ndarray:
    """Draws of β, for a search that has had `effort` evaluations for each place in the top."""
    median = USUAL_SHAPE * (USUAL_EFFORT / np.clip(effort, *EFFORT_RANGE)) ** SHAPE_DECAY
    return median * random.lognormal(0, LOG_SHAPE_DEVIATION, count)
