"""How sure a study is and what to do next, in the words that `status` and the report share."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from downselect.analysis import steps
from downselect.analysis.facts import Progress
from downselect.analysis.phrases import number_text
from downselect.analysis.steps import ENOUGH_RECALL, Step
from downselect.problem import why_no_recall
from downselect.protocols import Recall

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_USABLE_RECALL = 0.5  # from here on, the best design is more likely to have been found than not
_USABLE_LOW = 0.25  # if the interval reaches lower, its estimate is too unsure to act on
_STALE_SHARE = 0.2  # an estimate that has not seen this share of the results is out of date
_FIRST_BUDGET = 5  # evaluations for each design of the top, which is about what searches take


class Advice(NamedTuple):
    """`verdict` is a few words, and `sureness` the grounds for them."""

    verdict: str
    sureness: str
    steps: list[Step]


def advice(result: "Result") -> Advice:
    main = _main_advice(result)
    return main._replace(steps=[*steps.loose_ends(result), *main.steps])


def _main_advice(result: "Result") -> Advice:
    history = result.history
    if not result.trials and not len(history.unevaluated):
        sureness = "The metrics that are known beforehand rule out every candidate."
        return Advice("No design meets the limits", sureness, [Step("Loosen a limit.")])
    if not result.trials:
        first = steps.search_more(result, "Start the search.", _FIRST_BUDGET * history.top_k)
        return Advice("Nothing is known yet", "No design has been evaluated in full.", first)
    if all(trial.is_incomplete for trial in result.trials.values()):
        return Advice("Nothing is known yet", "Every result lacks a metric that is needed now.", [])
    if not history.ok.any():
        text = "Read the reasons. If the fault was not the designs', fix it and try again."
        sureness = f"Every evaluation failed ({len(result.trials):,} in all)."
        retry = steps.retry(result, text, len(result.trials))
        return Advice("Nothing has worked", sureness, [retry])
    loosen = Step("See from the nearest misses whether a limit can be loosened.")
    if not len(history.unevaluated) and not why_no_recall(result.problem):
        which = "candidate that could meet the limits" if history.limits else "candidate"
        sureness = f"Every {which} has been evaluated."
        if not len(history.top):
            return Advice("No design meets the limits", sureness, [loosen])
        return Advice("Certain", sureness, [steps.choose(result)])
    if not len(history.top):
        sureness = f"Every result breaks a limit ({history.ok.sum():,} in all)."
        more = steps.search_more(result, "Or search on for one that meets them.", len(history))
        return Advice("Nothing within the limits yet", sureness, [loosen, *more])
    return _with_estimate(result, result.recall) if result.recall else _without_estimate(result)


def _with_estimate(result: "Result", recall: Recall) -> Advice:
    found = (
        f"The model estimates that the search has found {recall.estimate:.0%} of "
        f"{_true_top(result)} (90% interval {recall.low:.0%} to {recall.high:.0%})."
    )
    if recall.reaches(ENOUGH_RECALL):
        return Advice("Enough to decide", found, [steps.choose(result), *steps.audit(result)])
    needed, evaluated = result.needed(ENOUGH_RECALL), len(result.history)
    if result.results_since_recall >= _STALE_SHARE * evaluated:
        sureness = f"Results since recall was estimated: {result.results_since_recall:,}."
        return Advice("The estimate is out of date", sureness, [steps.estimate_again(result)])
    # Showing that the recall has been reached takes longer than reaching it.
    count = max(needed.high if needed else 0, evaluated // 2)
    is_usable = recall.estimate >= _USABLE_RECALL and recall.low >= _USABLE_LOW
    if is_usable and recall.estimate >= ENOUGH_RECALL:
        found += " That interval is still too wide to be sure."
        text = "Choose now if a good design will do. To be surer of the whole top, search on."
        return Advice("Probably enough", found, steps.search_more(result, text, count))
    if needed and needed.estimate:
        found += f" More evaluations to reach {ENOUGH_RECALL:.0%}: {needed}."
    if is_usable:
        text = "Choose now if a good design will do. To find more of the top, search on."
        return Advice("Good, but may be incomplete", found, steps.search_more(result, text, count))
    text = "Search on before you choose: better designs are probably still to be found."
    more = steps.search_more(result, text, max(count, evaluated))
    return Advice("Too early to decide", found, more)


def _without_estimate(result: "Result") -> Advice:
    history = result.history
    if result.recall_is_outdated:
        sureness = "The study has changed since recall was estimated."
        return Advice("The estimate is out of date", sureness, [steps.estimate_again(result)])
    progress = Progress.of(result)
    if result.problem.noisy and result.problem.learned:
        return _with_noise(result, progress)
    text = "Search on while new results still enter the top."
    more = steps.search_more(result, text, len(history) // 2)
    if not result.problem.is_open:
        sureness = f"There is no estimate of how much of the true top has been found. {progress}"
        # While the top changes, an audit would only show at great cost that it is incomplete.
        audit = steps.audit(result, worth_starting=progress.is_settled)
        return Advice("Not known to be complete", sureness, [*more, *audit])
    if not len(history.unevaluated):
        sureness = "Every design that the space has offered has a result."
        return Advice("No new design turns up", sureness, [steps.choose(result)])
    sureness = f"Most of an open space is never seen, so no top is known to be complete. {progress}"
    if not progress.is_settled:
        return Advice("Not settled yet", sureness, more)
    text = "To check that this is not a local optimum, search in a new folder with another seed."
    return Advice("The top has settled", sureness, [steps.choose(result), Step(text)])


def _true_top(result: "Result") -> str:
    history = result.history
    return f"the true top {history.top_k:,}" if len(history.goals) == 1 else "the best trade-offs"


def _with_noise(result: "Result", progress: Progress) -> Advice:
    name = result.problem.learned[0]
    errors = result.standard_errors(name)
    more = steps.search_more(
        result, "Search on to narrow the errors.", result.history.result_count // 2
    )
    if np.isnan(errors).any():
        return Advice("The noise is not known", "No design has been run twice yet.", more)
    sureness = (
        f"The top's values are estimated means, with a typical standard error of "
        f"{number_text(np.median(errors), 2)} in {name}. Designs within two standard errors of "
        f"each other may swap places. {progress}"
    )
    return Advice("Ranked through noise", sureness, [steps.choose(result), *more])
