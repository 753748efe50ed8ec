"""The scheduler: keeps the workers busy until the budget is spent or a rule says to stop."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress

from downselect.base import progress, signals
from downselect.base.errors import Stopped, StorageError
from downselect.evaluation import FULL_FIDELITY, Holder, Request, Status, Task
from downselect.execution.budget import Budget
from downselect.execution.clock import Clock, TimeIsUp
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy
from downselect.execution.flight import Flight
from downselect.execution.places import Place, PlaceLost
from downselect.execution.plan import Plan
from downselect.execution.stopping import StopRules
from downselect.execution.supervising import Supervisor
from downselect.study.study import Study

# A guess at the time of a fit, until one has been timed. The first includes compiling.
_FIRST_CHOICE_SECONDS = 10.0
# Most rounds do not refit, so that estimate falls by no more than this factor in a round.
_CHOICE_SECONDS_DECAY = 0.8
# If more than this many reserves would be used up during one fit, choosing early cannot keep the
# workers busy, and would only make the choices stale.
_MOST_RESERVES_IN_A_FIT = 8
# Where fits take longer than evaluations, the default batch grows by at most this factor.
_MOST_RAISED = 3
# A scheduler kills a job some 30 s after SIGTERM, and the tables must be written before that.
_SIGTERM_WAIT_SECONDS = 10.0


class Scheduler:
    """Runs the main loop of a search.

    With one slot, it chooses a batch only when nothing is running and every failure is settled, so
    that the search is repeatable. With several, it chooses in a thread, and keeps a *reserve* of
    queued graphs on which the workers go on meanwhile.
    """

    def __init__(self, study: Study, plan: Plan, place: Place, check: EvaluatorCheck) -> None:
        self._study, self._plan, self._place, self._check = study, plan, place, check
        self._clock = Clock(plan.made, plan.time_limit, study.trials(Status.OK))
        levels = [FULL_FIDELITY] if plan.only_named else study.problem.levels
        costs = {name: study.problem.costs(study.pool, name) for name in levels}
        faults = {
            name: FaultPolicy(study.ledger, name, plan.budget / cost.mean(), plan.keep_going)
            for name, cost in costs.items()
        }
        rules = {name: StopRules(study, plan, policy) for name, policy in faults.items()}
        self._flight = Flight(study, place, faults, rules, check, self._clock)
        self._rules = rules[FULL_FIDELITY]
        self._supervisors = [
            Supervisor(study, plan, self._flight, faults[name], rules[name], check, self)
            for name in costs
        ]
        self._budget = Budget(study, plan, self._committed)
        self._whole_pool_cost = math.inf if study.problem.is_open else costs[FULL_FIDELITY].sum()
        self._held: deque[Request] = deque()  # handed out to this run, and not started yet
        self._chooser = futures.ThreadPoolExecutor(1)
        self._choosing: futures.Future[int] | None = None
        self._choice_seconds = _FIRST_CHOICE_SECONDS
        # How many evaluations there were when the last choice began, and when one gave no graph.
        self._chosen_at, self._exhausted_at = 0, -1
        self._has_enough = False  # by `until` or `until_recall`
        self._show: Callable[..., None] = lambda **_: None

    @property
    def _batch(self) -> int:
        return self._plan.batch or self._study.default_batch

    def run(self) -> bool:
        """Say whether it was the time limit that ended the run."""
        total = self._plan.budget
        total = total if self._study.problem.noisy else min(total, self._whole_pool_cost)
        with progress.task("Evaluating", total) as self._show:
            try:
                self._run_to_the_end()
            except TimeIsUp:
                self._flight.give_up_overruns()
                self._abandon(0.0)
            except (KeyboardInterrupt, SystemExit) as stop:
                self._abandon(_SIGTERM_WAIT_SECONDS if isinstance(stop, SystemExit) else math.inf)
                raise
            finally:
                self._chooser.shutdown(wait=False)  # a long fit must not hold up the tables
        return self._clock.has_run_out

    def may_start(self, task: Task) -> bool:
        """Whether the budget, the clock and the rules for stopping all allow it."""
        cost = self._study.ledger.price(task)
        is_paid_for = not self._has_enough and cost <= self._budget.left()
        return is_paid_for and self._clock.has_time_for(task.fidelity, cost)

    def outage_ended(self) -> None:
        """Give back the graphs that have not started, so that the outage's victims run first."""
        self._give_back()
        self._has_enough = False  # that may have rested on the outage's failures

    def _run_to_the_end(self) -> None:
        try:
            self._verify_evaluator()
            self._show_headline()
            while self._step():
                self._show(completed=self._study.spent)
        except TimeIsUp:
            raise
        except PlaceLost:
            self._flight.collect(closed=True)
            raise
        except Exception as error:
            # What is running has been paid for, so it may finish.
            with suppress(Stopped, TimeIsUp):
                self._flight.drain()
            if isinstance(error, StorageError) and isinstance(self._flight.trouble, StorageError):
                raise self._flight.trouble from None  # it says where results were saved
            raise

    def _abandon(self, seconds: float) -> None:
        """End what is running, and keep every result that has come."""
        with self._study.store.database.hurried():
            self._place.close()
            self._flight.collect_stragglers(seconds)
            if isinstance(self._flight.trouble, StorageError):
                raise self._flight.trouble
            with suppress(StorageError):
                for supervisor in self._supervisors:
                    supervisor.faults.interrupted()

    def _step(self) -> bool:
        """Do the next thing that needs doing, and say whether there may be more."""
        signals.checkpoint()
        if self._flight.trouble:
            raise self._flight.trouble
        self._clock.check()
        if self._check.edited():
            self._verify_evaluator()
        for supervisor in self._supervisors:
            supervisor.watch()
        if self._flight.trouble:
            return True
        self._start_evaluations()
        self._choose_ahead()
        if len(self._flight) or self._choosing:
            self._flight.wait(*filter(None, [self._choosing]))
            return True
        return self._when_idle()

    def _verify_evaluator(self) -> None:
        """Only the full level's is checked, and its supervisor is the first."""
        self._supervisors[0].verify_evaluator()

    def _when_idle(self) -> bool:
        """Nothing is running. Find something to do, or say that the run is over."""
        if self._held:
            if not self.may_start(self._held[0].task):  # a person has spent what they were held for
                self._give_back()
            return True
        # Suspects are settled before the next choice, so that it does not depend on timing.
        if not self._has_enough and any(each.settle() for each in self._supervisors):
            return True
        left = self._for_another_batch() if self._place.slots() == 1 else 0.0
        if left and self._choose(self._batch, left):
            return True
        return any(each.before_the_end() for each in self._supervisors)

    def _give_back(self) -> None:
        self._study.ledger.hand_back(self._held)
        self._held.clear()

    def _committed(self) -> float:
        suspects = [trial.task for each in self._supervisors for trial in each.faults.suspects]
        return self._flight.cost + sum(map(self._study.ledger.price, suspects))

    def _for_another_batch(self) -> float:
        """What a new batch could spend. It is 0 if none should be chosen."""
        if self._has_enough or self._clock.has_run_out:
            return 0.0
        return self._budget.for_another_batch(each.task for each in self._held)

    def _start_evaluations(self) -> None:
        slots = self._place.slots()
        while self._flight.has_room() and not (self._has_enough or self._clock.has_run_out):
            if not self._held and self._budget.left() > 0:
                self._has_enough = self._rules.found_enough()
                # A lone worker takes a whole batch, so that the rules are asked between batches.
                wanted = self._batch if slots == 1 else slots - len(self._flight)
                self._held.extend(self._take(0 if self._has_enough else wanted))
            if not self._held or self._check.edited() or not self.may_start(self._held[0].task):
                return
            request = self._held.popleft()
            if self._study.ledger.is_still_out(request):  # a person may have told it meanwhile
                self._flight.start(request)

    def _take(self, count: int) -> list[Request]:
        with self._study.store.transaction():
            return self._study.ledger.hand_out(self._budget.affordable(count), Holder.RUNNER)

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
        wanted = self._reserve(slots) + slots - len(self._flight) - len(self._held)
        wanted -= len(self._budget.affordable(wanted + 1))
        if wanted >= 0 and (left := self._for_another_batch()):
            self._chosen_at = self._evaluation_count()
            count = max(self._raised_batch(slots), wanted)
            self._choosing = self._chooser.submit(self._choose, count, left)

    def _raised_batch(self, slots: int) -> int:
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
        if wanted > _MOST_RESERVES_IN_A_FIT * most:
            return usual
        return min(wanted, most)

    def _choose(self, count: int, left: float) -> int:
        if self._plan.only_named:
            return 0
        started = time.perf_counter()
        chosen = self._study.choose(count, left)
        seconds = time.perf_counter() - started
        self._choice_seconds = max(seconds, _CHOICE_SECONDS_DECAY * self._choice_seconds)
        if chosen:
            self._rules.check_recall_is_estimated()
        self._show_headline()
        return chosen

    def _show_headline(self) -> None:
        if progress.visible():
            note = self._study.result(refresh=False).headline()
            self._show(completed=self._study.spent, note=note)
