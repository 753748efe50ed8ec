"""Earlier studies that a new one learns from. They are copied into its folder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from downselect.base import plain
from downselect.base.arrays import text_hash
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import History, Prior
from downselect.storage.folder import Folder

# The graph-level attribute under which a prior's targets are stored with its graphs.
_TARGET = "$"


def prior_of(pool: Pool, history: History) -> Prior:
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
