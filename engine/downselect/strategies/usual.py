"""The usual query strategies, each a model and a selection rule.

>>> import downselect as ds
>>> ds.Guided(Classifier(), rules.highest, "greedy") == greedy()
True
"""

from downselect.models.blend import Committee
from downselect.models.ensemble import Classifier
from downselect.strategies import rules
from downselect.strategies.guided import Guided


def greedy() -> Guided:
    """The highest scores μ of one classifier."""
    return Guided(Classifier(), rules.highest, "greedy")


def uncertainty() -> Guided:
    """The least |μ − τ| / σ, where τ is the bar for the top k (Lewis and Gale, 1994)."""
    return Guided(_committee(), rules.least_sure, "uncertainty")


def committee() -> Guided:
    """The most evenly split votes on passing τ (Seung, Opper and Sompolinsky, 1992)."""
    return Guided(_committee(), rules.most_disputed, "committee")


def ucb() -> Guided:
    """The highest μ + σ (Auer, 2002)."""
    return Guided(_committee(), rules.upper_bound(1.0), "ucb")


def thompson() -> Guided:
    """Each pick is the best under one member, taken as a posterior draw (Thompson, 1933)."""
    return Guided(_committee(), rules.sampled, "thompson")


def diverse() -> Guided:
    """The highest μ less the likeness to earlier picks (Carbonell and Goldstein, 1998)."""
    return Guided(Classifier(), rules.unlike, "diverse")


def _committee() -> Committee:
    return Committee([Classifier()] * 4)
