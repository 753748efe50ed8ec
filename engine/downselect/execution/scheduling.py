"""The scheduler: keeps the workers busy until the budget is spent or a rule says to stop."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress

from downselect.base import progress, signals
from downselect.base.errors import Stopped, StorageError
from downselect.evaluation import Holder, Origin, Request, Status
from downselect.execution.controls import Controls
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy
from downselect.execution.flight import Flight
from downselect.execution.places import Place, PlaceLost
from downselect.execution.plan import Plan
from downselect.execution.stopping import FIRST_ACCIDENTS, StopRules
from downselect.study.study import Study

# A guess at the time of a fit, until one has been timed. The first includes compiling.
_FIRST_CHOICE_SECONDS = 10.0
# A slow fit is remembered for a few rounds, since most rounds do not refit.
_CHOICE_MEMORY = 0.8
# If more than this many reserves would be used up during one fit, choosing early cannot keep the
# workers busy, and would only make the choices stale.
_HOPELESS_PACE = 8
# Where fits take longer than evaluations, the default batch grows by at most this factor.
_MOST_RAISED = 3
# A scheduler kills a job some 30 s after SIGTERM, and the tables must be written before that.
_LANDING_SECONDS = 10.0


class Scheduler:
    """With one slot, it chooses only when nothing is out and every failure is settled, so that the
    search is repeatable. With several, it chooses in a thread, before the queue runs dry.
    """

    def __init__(self, study: Study, plan: Plan, place: Place, check: EvaluatorCheck) -> None:
        self._study, self._plan, self._place, self._check = study, plan, place, check
        self._faults = faults = FaultPolicy(study.ledger, plan.budget, plan.keep_going)
        self._rules = rules = StopRules(study, plan, faults)
        self._flight = flight = Flight(study, place, faults, rules, check)
        self._controls = Controls(study, flight, faults, rules, check)
        self._held: deque[Request] = deque()  # handed out to this run, and not started yet
        self._chooser = futures.ThreadPoolExecutor(1)
        self._choosing: futures.Future[int] | None = None
        self._choice_seconds = _FIRST_CHOICE_SECONDS
        # How many evaluations there were when the last choice began, and when one gave no graph.
        self._chosen_at, self._exhausted_at = 0, -1
        self._enough = False
        self._show: Callable[..., None] = lambda **_: None

    @property
    def _batch(self) -> int:
        return self._plan.batch or self._study.default_batch

    def run(self) -> None:
        total = min(self._plan.budget, len(self._study.pool))
        with progress.task("Evaluating", total) as self._show:
            try:
                self._run_to_the_end()
            except (KeyboardInterrupt, SystemExit) as stop:
                self._abandon(_LANDING_SECONDS if isinstance(stop, SystemExit) else math.inf)
                raise
            finally:
                self._chooser.shutdown(wait=False)  # a long fit must not hold up the tables

    def _run_to_the_end(self) -> None:
        try:
            self._verify_evaluator()
            self._show_standing()
            while self._step():
                self._show(completed=self._study.spent)
        except PlaceLost:
            self._flight.collect(closed=True)
            raise
        except Exception as error:
            # What is running has been paid for, so it may finish.
            with suppress(Stopped):
                self._flight.drain()
            if isinstance(error, StorageError) and isinstance(self._flight.trouble, StorageError):
                raise self._flight.trouble from None  # it says where results were saved
            raise

    def _abandon(self, seconds: float) -> None:
        """End what is running, and keep every result that has come."""
        with self._study.store.database.hurried():
            self._place.close()
            self._flight.land(seconds)
            if isinstance(self._flight.trouble, StorageError):
                raise self._flight.trouble
            with suppress(StorageError):
                self._faults.interrupted()

    def _step(self) -> bool:
        """Do the next thing that needs doing, and say whether there may be more."""
        signals.checkpoint()
        if self._flight.trouble:
            raise self._flight.trouble
        if self._check.edited():
            self._verify_evaluator()
        self._watch_failures()
        if self._flight.trouble:
            return True
        self._start_evaluations()
        self._choose_ahead()
        if len(self._flight) or self._choosing:
            self._flight.wait(*filter(None, [self._choosing]))
            return True
        return self._when_idle()

    def _verify_evaluator(self) -> None:
        with self._study.ledger.reading() as standing:
            verdicts = len(standing.rows.verdicts)
        self._controls.verify_evaluator()
        with self._study.ledger.reading() as standing:
            if len(standing.rows.verdicts) > verdicts:
                self._faults.start_over()

    def _watch_failures(self) -> None:
        faults = self._faults
        if faults.has_worked:
            if faults.streak_is_unlikely():
                self._test_machine()
        elif self._plan.keep_going:
            pass  # new graphs are tried until one works, and that settles the suspects
        elif faults.tally.streak >= FIRST_ACCIDENTS and faults.looks_like_outage():
            self._controls.await_first_result()
            self._give_back()
        elif self._rules.start_failure(ended=False):
            self._flight.drain()  # one of those that are running may yet work
            if stop := self._rules.start_failure(ended=False):
                raise stop
        self._rules.check_given_up()
        # A suspect holds its place in the budget, unless a person has spent that meanwhile.
        while not self._flight.trouble:
            suspect = faults.queue_next_repeat(idle=not len(self._flight))
            if suspect is None:
                break
            if self._left() > 0:
                self._controls.repeat(suspect)

    def _when_idle(self) -> bool:
        """Nothing is running. Find something to do, or say that the run is over."""
        faults = self._faults
        if self._held:
            if self._left() <= 0:  # a person has spent what they were held for
                self._give_back()
            return True
        # Suspects are settled before the next choice, so that it does not depend on timing.
        if faults.has_worked and faults.suspects and not self._enough:
            if faults.awaiting_witness:
                self._test_machine()
            return True
        if self._place.slots() == 1 and self._left() > 0 and self._choose(self._batch):
            return True
        # The run would end here. An accident at its very end could be the start of an outage.
        if any(trial.outcome.status == Status.ERROR for trial in faults.doubtful):
            if faults.has_worked:
                self._test_machine()
                return True
            if faults.suspects and faults.looks_like_outage():
                self._controls.await_first_result()
                return True
        if stop := self._rules.start_failure(ended=True):
            raise stop
        return False

    def _test_machine(self) -> None:
        if self._controls.test_machine():
            self._give_back()
            self._enough = False  # that may have rested on the outage's failures

    def _give_back(self) -> None:
        """Queue what is held again, behind the graphs that an outage struck."""
        self._study.ledger.hand_back(self._held)
        self._held.clear()

    def _left(self) -> int:
        """How many more evaluations may start."""
        if self._enough:
            return 0
        return self._plan.budget - self._study.spent - len(self._flight) - self._faults.suspects

    def _start_evaluations(self) -> None:
        slots = self._place.slots()
        while len(self._flight) < slots and self._left() > 0:
            if not self._held:
                self._enough = self._rules.found_enough()
                # A lone worker takes a whole batch, so that the rules are asked between batches.
                wanted = self._batch if slots == 1 else slots - len(self._flight)
                self._held.extend(self._take(min(wanted, self._left())))
                if not self._held:
                    return
            if self._check.edited():
                return
            request = self._held.popleft()
            if self._study.ledger.is_still_out(request):  # a person may have told it meanwhile
                self._flight.start(request)

    def _take(self, count: int) -> list[Request]:
        ledger = self._study.ledger
        with self._study.store.transaction():
            trials = ledger.next_queued(count)
            if self._plan.only_named:
                trials = [trial for trial in trials if trial.origin != Origin.STRATEGY]
            return ledger.hand_out(trials, Holder.RUNNER)

    def _choose_ahead(self) -> None:
        """With several slots, start choosing while enough is queued to last through the fit."""
        if self._choosing and self._choosing.done():
            chosen, self._choosing = self._choosing.result(), None
            if not chosen:
                self._exhausted_at = self._chosen_at
            self._start_evaluations()
        slots = self._place.slots()
        if slots == 1 or self._choosing or self._exhausted_at == self._evaluation_count():
            return
        queued = self._study.count(Status.QUEUED) + len(self._held)
        wanted = self._reserve(slots) + slots - len(self._flight) - queued
        if wanted >= 0 and queued < self._left():
            self._chosen_at = self._evaluation_count()
            self._choosing = self._chooser.submit(self._choose, max(self._paced(slots), wanted))

    def _paced(self, slots: int) -> int:
        """The batch, raised towards what the workers finish during one fit unless it was given."""
        if self._plan.batch or not self._flight.seconds:
            return self._batch
        during_a_fit = math.ceil(slots * self._choice_seconds / self._flight.seconds)
        return min(max(self._batch, during_a_fit), _MOST_RAISED * self._batch)

    def _evaluation_count(self) -> int:
        with self._study.ledger.reading() as standing:
            return len(standing.rows.evaluations)

    def _reserve(self, slots: int) -> int:
        """How many graphs to keep queued: twice what the workers finish during one fit."""
        usual, most = slots // 2, max(slots, self._batch)
        if self._flight.seconds is None:
            return usual
        wanted = math.ceil(2 * slots * self._choice_seconds / self._flight.seconds)
        if wanted > _HOPELESS_PACE * most:
            return usual
        return min(wanted, most)

    def _choose(self, count: int) -> int:
        if self._plan.only_named:
            return 0
        started = time.perf_counter()
        chosen = self._study.choose(count)
        seconds = time.perf_counter() - started
        self._choice_seconds = max(seconds, _CHOICE_MEMORY * self._choice_seconds)
        if chosen:
            self._rules.check_recall_is_estimated()
        self._show_standing()
        return chosen

    def _show_standing(self) -> None:
        if progress.visible():
            note = self._study.result(refresh=False).headline()
            self._show(completed=self._study.spent, note=note)
