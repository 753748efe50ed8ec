import pytest

import downselect as ds


@pytest.fixture
def told():
    """The pool and the history of a study in which the first graphs have these results."""

    def told(graphs, results, **problem):
        study = ds.Study(ds.Problem(graphs, **{"goal": {"J": "max"}, **problem}), strategy="random")
        study.tell_all(zip(study.pool.ids, results, strict=False))
        return study.pool, study.history()

    return told
