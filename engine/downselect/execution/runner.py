"""A run from start to end: take the study, mend what the last run left, schedule, and tidy up."""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager, suppress
from typing import Any

from downselect.base.errors import InputError, StorageError, Terminated
from downselect.evaluation import Origin, Ruling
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


def run(study: Study, plan: Plan) -> None:
    """Evaluate what the study asks for, until the plan says to stop."""
    with sigterm_raises(), study.folder.running(), closing(_place(study, plan)) as place:
        _take_in_rescued(study)
        study.check_version()
        _requeue(study, unsettled=True)
        if plan.retry_failed:
            study.retry()
        check = EvaluatorCheck(study)
        try:
            Scheduler(study, plan, place, check).run()
        except BaseException as stop:
            with suppress(StorageError), study.store.database.hurried():
                _requeue(study, unsettled=not isinstance(stop, NothingWorks))
                check.note_state()
            raise
        _requeue(study, unsettled=True)
        check.note_state()


@contextmanager
def sigterm_raises() -> Iterator[None]:
    """Let a scheduler's SIGTERM end a run as cleanly as Ctrl-C does, unless the user handles it."""

    def terminate(number: int, _: Any) -> None:
        raise Terminated(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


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


def _requeue(study: Study, unsettled: bool) -> None:
    """Queue again what a run was holding and, if asked, the failures that it had not settled."""
    with study.store.transaction():
        study.ledger.recover()
        for trial in study.ledger.unsettled() if unsettled else ():
            study.ledger.try_again(trial, Ruling.UNSETTLED)


def _take_in_rescued(study: Study) -> None:
    ledger = study.ledger
    for id, attempt, code, outcome in rescue.take(study.settings["id"]):
        row = int(study.pool.rows([id])[0])
        with study.store.transaction():
            requests = ledger.requests_of(row)
            if attempt > len(requests):  # the study was restored from a backup that is older
                ledger.queue(row, id, Origin.USER)
                requests = ledger.requests_of(row)
            request = requests[min(attempt, len(requests)) - 1]
            if ledger.was_run(row, request.attempt):
                continue
            if ledger.is_superseded(request, outcome):
                ledger.keep_spare(row, request.attempt, outcome, code)
            else:
                ledger.record(row, request.attempt, outcome, apparent_fault(outcome), code)
