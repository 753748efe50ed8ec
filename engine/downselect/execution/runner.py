"""A run from start to end: take the study, mend what the last run left, schedule, and tidy up."""

from concurrent.futures import Executor
from contextlib import closing, suppress

from downselect.base import signals
from downselect.base.errors import InputError, StorageError
from downselect.evaluation import Origin
from downselect.execution.command import Command
from downselect.execution.dask_cluster import DaskCluster
from downselect.execution.evaluator import Evaluator
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.places import Borrowed, InProcess, Place, Processes
from downselect.execution.plan import Plan
from downselect.execution.scheduling import Scheduler
from downselect.execution.stopping import NothingWorks
from downselect.storage import rescue
from downselect.study.judging import apparent_fault
from downselect.study.study import Study


@signals.guarded
def run(study: Study, plan: Plan) -> None:
    """Evaluate what the study asks for, until the plan says to stop."""
    study.check_version()
    with study.folder.running(), closing(_place(study, plan)) as place:
        _take_in_rescued(study)
        study.ledger.recover()
        if plan.retry_failed:
            study.retry()
        check = EvaluatorCheck(study, place)
        try:
            Scheduler(study, plan, place, check).run()
        except BaseException as stop:
            with suppress(StorageError), study.store.database.hurried():
                study.ledger.recover(keep_unsettled=isinstance(stop, NothingWorks))
                check.note_state()
            raise
        study.ledger.recover()
        check.note_state()


def _place(study: Study, plan: Plan) -> Place:
    evaluate, executor = study.problem.evaluate, plan.executor
    if evaluate is None:
        raise InputError("This study has no evaluator: give a command, or use ask and tell.")
    if isinstance(evaluate, Command) and evaluate.folder is None and study.path:
        evaluate = Command(evaluate.words, study.path / "jobs")
    evaluator = Evaluator(evaluate, study.problem.learned)
    if hasattr(executor, "get_executor"):
        return DaskCluster(evaluator, executor, plan.workers, plan.timeout)
    if isinstance(executor, Executor):
        return Borrowed(evaluator, executor, plan.workers, plan.timeout)
    if executor is not None:
        raise InputError("executor= takes a concurrent.futures.Executor or a Dask client.")
    if plan.workers or plan.timeout or isinstance(evaluate, Command):
        return Processes(evaluator, plan.workers or 1, plan.timeout)
    return InProcess(evaluator)


def _take_in_rescued(study: Study) -> None:
    ledger = study.ledger
    for id, attempt, version, code, outcome in rescue.take(study.settings["id"]):
        row = int(study.pool.rows([id])[0])
        with study.store.transaction():
            requests = ledger.requests_of(row)
            if attempt > len(requests):  # the study was restored from a backup that is older
                ledger.queue(row, id, Origin.USER)
                requests = ledger.requests_of(row)
            request = requests[min(attempt, len(requests)) - 1]
            if ledger.was_run(row, request.attempt):
                continue
            if version != study.store.setting("version") or ledger.is_late(request, outcome):
                ledger.keep_spare(row, request.attempt, outcome, code)
            else:
                ledger.record(row, request.attempt, outcome, apparent_fault(outcome), code)
