"""The limit on wall time."""

import itertools
import time
from datetime import timedelta

import pytest

import downselect as ds
from downselect.execution import clock
from downselect.execution.plan import Plan
from downselect.execution.runner import run


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (90, 90),
        ("90", 90),
        (" 90 ", 90),
        ("11h30m", 41_400),
        ("1-12:00:00", 129_600),
        (timedelta(days=2), 172_800),
    ],
)
def test_a_limit_is_read_as_people_write_it(limit, seconds):
    assert clock.seconds_in(limit) == seconds


@pytest.mark.parametrize("limit", [0, -1, "soon", "", "12:00", "1,5h", "1 5h", float("inf"), [1]])
def test_what_is_no_time_or_could_be_two_is_refused(limit):
    with pytest.raises(ds.InputError, match="time_limit takes"):
        clock.seconds_in(limit)


def test_no_evaluation_starts_that_would_not_end_in_time(graphs, monkeypatch):
    now = [0.0]
    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: now[0])

    def an_hour(graph):
        now[0] += 3600
        return len(graph)

    study = ds.Study(ds.Problem(graphs(), an_hour, "max", version="1"), strategy="random")
    assert run(study, Plan(100, time_limit="11h30m", made=0.0))
    assert study.spent == 11 and not study.pending
    assert run(study, Plan(100, time_limit="59m", made=now[0])) and study.spent == 11
    assert not run(study, Plan(13, time_limit="9h", made=now[0])) and study.spent == 13


@pytest.mark.parametrize(("share", "left"), [(0.0, ["error"]), (0.5, [])])
def test_what_runs_at_the_limit_is_ended_unpaid(graphs, tmp_path, monkeypatch, share, left):
    """It runs first next time, unless it has taken so much of the run that it may be hanging."""
    monkeypatch.setattr(clock, "OVERRUN_SHARE", share)
    checks = itertools.count()

    def check(self):
        """Time is up at the sixth look, which comes while the first evaluation runs."""
        if next(checks) == 5:
            self.has_run_out = True
            raise clock.TimeIsUp

    monkeypatch.setattr(clock.Clock, "check", check)
    problem = ds.Problem(graphs(), lambda graph: time.sleep(600), "max", version="1")
    settings = {"strategy": "random", "path": tmp_path}
    result = ds.search(problem, budget=9, time_limit="1h", workers=1, **settings)
    assert result.evaluations["status"].tolist() == left and (tmp_path / "report.html").exists()
    assert result.spent == 0 and not result.pending
    resumed = ds.search(problem.but(evaluate=len), budget=4 - len(left), **settings)
    straight = ds.search(problem.but(evaluate=len), budget=4, strategy="random")
    assert list(resumed.evaluations["id"]) == list(straight.evaluations["id"])
