"""The study in which a comparison keeps the evaluations that it has paid for.

Each evaluator has a folder of its own, so an edited one never gets another's values. A study
holds one pool and one goal, so that folder has a study for each, and they share their results.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from downselect.base.errors import DownselectError, Failed
from downselect.problem import Problem
from downselect.study.study import Study
from downselect.workflows.cache import digest
from downselect.workflows.cache_keys import pool_key


def paid_study(problem: Problem, folder: Path | None) -> Study:
    """The study for this problem in its evaluator's folder, with all that the others there know."""
    if folder is None:
        return Study(problem, strategy="random")
    path = folder / digest([pool_key(problem.pool), problem.settings()])
    paid = Study(problem, strategy="random", path=path)
    for other in sorted(folder.iterdir()):
        if other == path:
            continue
        try:
            results = dict(_missing_results(paid, Study.open(other)))
        except DownselectError:  # it is no study, or a damaged one
            continue
        paid.tell_all(results)
    return paid


def _missing_results(paid: Study, other: Study) -> Iterator[tuple[str, Any]]:
    """The results in `other` for graphs that `paid` has too, unchanged and not yet evaluated."""
    theirs, pool = other.result(refresh=False), paid.problem.pool
    history, needed = theirs.history, set(paid.problem.learned)
    ids = theirs.pool.ids[history.rows]
    rows = pool.find(ids)
    unchanged = (rows >= 0) & (pool.digests[rows] == theirs.pool.digests[history.rows])
    missing = unchanged & ~np.isin(rows, paid.history().rows)
    for id, ok in zip(ids[missing].tolist(), history.ok[missing], strict=True):
        if ok and all(isinstance(theirs.outcome(id).get(name), float) for name in needed):
            yield id, theirs.outcome(id)
        elif not ok and needed >= set(other.problem.learned):
            # A design that failed for want of a metric may be fine where that one is not needed.
            yield id, Failed("It failed in an earlier comparison.")
