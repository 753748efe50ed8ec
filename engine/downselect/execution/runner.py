"""A run from start to end: take the study, mend what the last run left, schedule, and tidy up."""

from concurrent.futures import Executor
from contextlib import closing, suppress

from downselect.base import signals
from downselect.base.errors import InputError, StorageError
from downselect.evaluation import FULL_FIDELITY, Origin, Task
from downselect.execution.command import Command
from downselect.execution.dask_cluster import DaskCluster
from downselect.execution.evaluator import Evaluator
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.places import Borrowed, InProcess, Place, Processes
from downselect.execution.plan import Plan
from downselect.execution.scheduling import Scheduler
from downselect.execution.stopping import NothingWorks
from downselect.problem import why_no_recall
from downselect.storage import rescue
from downselect.study.judging import apparent_fault
from downselect.study.study import Study


@signals.guarded
def run(study: Study, plan: Plan) -> bool:
    """Evaluate what the study asks for until the plan says to stop. Say if time has run out."""
    if plan.until_recall and (reason := why_no_recall(study.problem)):
        raise InputError(f"until_recall cannot be used, as {reason}.")
    study.check_version()
    with study.folder.running(), closing(_place(study, plan)) as place:
        _take_in_rescued(study)
        study.ledger.recover()
        if plan.retry_failed:
            study.retry()
        check = EvaluatorCheck(study, place)
        try:
            out_of_time = Scheduler(study, plan, place, check).run()
        except BaseException as stop:
            with suppress(StorageError), study.store.database.hurried():
                study.ledger.recover(keep_unsettled=isinstance(stop, NothingWorks))
                check.accept_own_changes()
            raise
        study.ledger.recover()
        check.accept_own_changes()
    return out_of_time


def _place(study: Study, plan: Plan) -> Place:
    executor = plan.executor
    wanted = [FULL_FIDELITY] if plan.only_named else study.problem.levels
    levels = {name: _evaluator(study, name) for name in wanted}
    runs_programs = any(isinstance(each.evaluate, Command) for each in levels.values())
    evaluator = levels.pop(FULL_FIDELITY)._replace(cheaper=levels)
    if hasattr(executor, "get_executor"):
        return DaskCluster(evaluator, executor, plan.workers, plan.timeout)
    if isinstance(executor, Executor):
        return Borrowed(evaluator, executor, plan.workers, plan.timeout)
    if executor is not None:
        raise InputError("executor= takes a concurrent.futures.Executor or a Dask client.")
    if plan.workers or plan.timeout or runs_programs:
        return Processes(evaluator, plan.workers or 1, plan.timeout)
    return InProcess(evaluator)


def _evaluator(study: Study, fidelity: str) -> Evaluator:
    evaluate = study.problem.levels[fidelity].evaluate
    if evaluate is None:
        which = "This study" if fidelity == FULL_FIDELITY else f"The level {fidelity!r}"
        raise InputError(f"{which} has no evaluator: give a command, or use ask and tell.")
    if isinstance(evaluate, Command) and evaluate.folder is None and study.path:
        evaluate = Command(evaluate.words, study.path / "jobs")
    return Evaluator(evaluate, study.problem.required(fidelity))


def _take_in_rescued(study: Study) -> None:
    """Store the results that an earlier run had to save outside the study."""
    ledger = study.ledger
    for id, attempt, fidelity, repeat, version, code, outcome in rescue.take(study.settings["id"]):
        task = Task(int(study.pool.rows([id])[0]), fidelity, repeat)
        with study.store.transaction():
            answered = [each for each in ledger.requests_for(task) if each.attempt == attempt]
            if not answered:  # the study was restored from a backup that is older
                ledger.queue(task, id, Origin.USER)
            request = answered[0] if answered else ledger.requested(task).request
            if version == study.store.setting("version") and ledger.is_awaited(request, outcome):
                ledger.record(task, request.attempt, outcome, apparent_fault(outcome), code)
            else:
                ledger.keep_unawaited(request, outcome, code)
