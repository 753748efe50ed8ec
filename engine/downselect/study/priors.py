"""Earlier studies that a new one learns from. They are copied into its folder."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.base import plain
from downselect.base.arrays import text_hash
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import History, Prior
from downselect.storage.folder import Folder

if TYPE_CHECKING:
    from downselect.study.study import Study

# The graph-level attribute under which a prior's targets are stored with its graphs.
_TARGET = "$"


def gathered(prior: Any, study_class: "type[Study]") -> list[Prior]:
    """The priors for the argument `prior=`: one or several studies, results or folders."""
    if prior is None:
        return []
    if isinstance(prior, Prior):
        return [prior]
    if isinstance(prior, str | PathLike):
        prior = study_class.open(prior)
    if isinstance(study := getattr(prior, "study", prior), study_class):
        return [_prior_of(study.pool, study.history())]
    if isinstance(prior, Iterable) and not isinstance(prior, Mapping):
        return [each for source in prior for each in gathered(source, study_class)]
    raise InputError(f"prior= takes studies, results or their folders, not {prior!r:.80}.")


def _prior_of(pool: Pool, history: History) -> Prior:
    if not history.ok.any():
        raise InputError("A prior study has no result to learn from.")
    return Prior(Pool(pool.layout.take(history.rows)), history.target)


def summary(prior: Prior) -> str:
    """What a study stores among its settings, to notice that a prior has changed."""
    digest = text_hash(plain.dumps([prior.pool.digests, np.argsort(prior.target, kind="stable")]))
    return f"{len(prior.pool)} results, digest {digest:016x}"


def as_pools(priors: Sequence[Prior]) -> dict[str, Pool]:
    """The priors by the names under which a folder keeps them."""
    return {
        f"priors/{number}": prior.pool.with_values(**{_TARGET: prior.target})
        for number, prior in enumerate(priors)
    }


def stored(folder: Folder, count: int, features: Mapping[str, Any]) -> tuple[Prior, ...]:
    pools = [folder.get_pool(f"priors/{number}") for number in range(count)]
    return tuple(Prior(pool.showing(features), pool.values(_TARGET)) for pool in pools)
