"""The next steps that the advice can name, each with its cost and its command."""

import json
import math
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from downselect.analysis.phrases import counted, number_text
from downselect.evaluation import FULL_FIDELITY, Holder, Origin, Status
from downselect.problem import why_no_recall

if TYPE_CHECKING:
    from downselect.analysis.result import Result

# The recall at which to stop, and the confidence of an audit: the defaults of `downselect audit`.
ENOUGH_RECALL = 0.9
_CONFIDENCE = 0.95
_NO_EVALUATOR = "builtins.NoneType"  # as a study stores it
_TIME_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))


class Step(NamedTuple):
    """Something to do, with its cost in words and its command. Either may be blank."""

    text: str
    cost: str = ""
    command: str = ""

    def __str__(self) -> str:
        cost = f" Cost: {self.cost}." if self.cost else ""
        return self.text + cost + (f"\n  {self.command}" if self.command else "")


def loose_ends(result: "Result") -> Iterator[Step]:
    """The steps for designs that are still out, that lack a metric, or that ended in an error."""
    holders = [trial.request.holder for trial in result.study.trials(Status.PENDING)]
    if by_hand := holders.count(Holder.PERSON):
        text = f"Designs that were handed out and have no result yet: {by_hand:,}."
        yield Step(text, command=_command(result, "ask", "--pending"))
    if running := holders.count(Holder.RUNNER):
        yield Step(f"Being evaluated: {running:,}. If that run has died, start it again.")
    incomplete = sum(trial.is_incomplete for trial in result.trials.values())
    if incomplete:
        text = "Evaluate again those that lack a metric: until then they count for nothing."
        yield Step(text, _cost(result, incomplete), _command(result, "redo", "--lacking"))
    errors = sum(trial.status == Status.ERROR for trial in result.trials.values()) - incomplete
    if errors and result.history.ok.any():
        yield retry(result, "Try again those that ended in an error: they may be good.", errors)


def choose(result: "Result") -> Step:
    text = "Choose among the families, and export the top for a closer look."
    return Step(text, "no evaluations", _command(result, "export"))


def estimate_again(result: "Result") -> Step:
    return Step("Estimate it again.", "no evaluations", _command(result, "report"))


def search_more(result: "Result", text: str, count: int) -> list[Step]:
    """The step of evaluating about `count` more graphs, if any are free."""
    count = max(count, result.study.default_batch)
    # An open space always has more designs, and noisy ones can be repeated.
    if not (result.problem.is_open or result.problem.noisy):
        count = min(count, len(result.history.free))
    if not count:
        return []
    if _is_by_hand(result):
        batch = str(min(count, result.study.default_batch))
        cost = f"up to {_cost(result, count)}" if result.recall else _cost(result, count)
        return [Step(text, cost, _command(result, "ask", "-n", batch))]
    options = ["--budget", _at_least(result.spent + count * _cost_of_one(result))]
    if result.recall is None:
        return [_run(result, text, _cost(result, count), options)]
    options += ["--until-recall", str(ENOUGH_RECALL)]
    return [_run(result, text, f"up to {_cost(result, count)}", options)]


def retry(result: "Result", text: str, count: int) -> Step:
    if _is_by_hand(result):
        return Step(text, _cost(result, count), _command(result, "retry") or "study.retry()")
    unpaid = sum(t.evaluation.cost - t.cost for t in result.trials.values() if t.evaluation)
    budget = _at_least(result.spent + unpaid)
    return _run(result, text, _cost(result, count), ["--budget", budget, "--retry-failed"])


def audit(result: "Result", worth_starting: bool = True) -> Iterator[Step]:
    """The step of an audit, where one would be accepted. One that was begun is always named.

    A sample of n from N misses all of m better graphs with a chance near (1 − n/N)^m.
    """
    history = result.history
    if len(history.goals) > 1 or len(history.top) < history.top_k or why_no_recall(result.problem):
        return
    command = _command(result, "audit")
    if result.study.store.setting("audit"):
        yield Step("An audit has been drawn. This gives its bound, or what is left.", "", command)
        return
    if not worth_starting:
        return
    missed = math.floor(round(history.top_k * (1 - ENOUGH_RECALL), 6)) + 1
    count = math.ceil(len(history.unevaluated) * (1 - (1 - _CONFIDENCE) ** (1 / missed)))
    text = "If you need a bound that does not depend on the model, audit a random sample."
    yield Step(text, f"about {_cost(result, count)}", command)


def _cost_of_one(result: "Result") -> float:
    """What a result in full has cost so far, with its share of the screening."""
    paid = sum(bool(t.cost) for t in result.every_trial if t.request.fidelity == FULL_FIDELITY)
    return result.spent / paid if paid else float(np.median(result.history.costs))


def _at_least(budget: float) -> str:
    """Rounded up: to a whole number or, below 10, to two figures."""
    step = 10.0 ** min(math.floor(math.log10(budget or 1)) - 1, 0)
    return f"{math.ceil(round(budget / step, 6)) * step:.12g}"


def _is_by_hand(result: "Result") -> bool:
    """Whether the latest result that was asked for was told. With none, whether the problem has
    no evaluator."""
    for trial in reversed(result.every_trial):
        if trial.origin != Origin.IMPORTED:
            return not trial.from_runner
    return result.study.settings["evaluator"] == _NO_EVALUATOR


def _cost(result: "Result", count: int) -> str:
    """A number of evaluations, and the time that they would take one after another."""
    text = counted(count, "evaluation")
    if not result.problem.counts_evaluations:
        text += f" in full, or about {number_text(count * _cost_of_one(result), 3)} of the budget"
    timed = pd.Series([trial.outcome.seconds for trial in result.trials.values()], dtype=float)
    seconds = count * timed.mean()
    for unit, length in _TIME_UNITS:
        if seconds >= 2 * length:
            return f"{text}, or {seconds / length:.0f} {unit} of the evaluator's time"
    return text


def _command(result: "Result", name: str, *options: str) -> str:
    """A command on the study's folder. A study in memory has none."""
    folder = result.study.path
    return shlex.join(["downselect", name, str(folder), *options]) if folder else ""


def _run(result: "Result", text: str, cost: str, options: list[str]) -> Step:
    """A step that resumes the run: its whole command if that is known, else the options to add.

    A study does not record whether its costs and levels came from options or from its source, so
    the whole command is known only if it has none.
    """
    problem, folder = result.problem, result.study.path
    source, settings = problem.reference or ("", {})
    if not (source and folder and problem.counts_evaluations) or source.endswith(".toml"):
        how = "Run your command again with these options, or pass them to ds.search."
        return Step(f"{text} {how}", cost, shlex.join(options))
    words = ["downselect", "run", source]
    for name, value in settings.items():
        words += ["-o", f"{name}={json.dumps(value, default=str)}"]
    for name, way in problem.goal.items():
        words += [f"--{way}imize", name]
    for name, bounds in problem.limits.items():
        for relation, bound in zip((">=", "<="), bounds, strict=True):
            if math.isfinite(bound):
                words += ["--limit", f"{name}{relation}{bound}"]
    if problem.noisy:
        words.append("--noisy")
    if version := result.study.settings["version"]:
        words += ["--version", version]
    return Step(text, cost, shlex.join([*words, "--out", str(folder), *options]))
