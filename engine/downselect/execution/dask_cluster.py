"""A Dask cluster as a place to evaluate graphs. It may grow, shrink or vanish during a run."""

import math
import time
from contextlib import suppress
from typing import Any

from downselect.execution.evaluator import Evaluator
from downselect.execution.places import Borrowed, PlaceLost, close_children

# The scheduler is asked for the cluster's size at most this often.
_LOOK_SECONDS = 1.0
# An adaptive cluster grows only while tasks are waiting, so this share more is kept on it.
_WAITING_SHARE = 0.25
# Workers that have not answered by then are gone, and their children end with them.
_CLOSE_SECONDS = 5.0


class DaskCluster(Borrowed):
    def __init__(
        self, evaluator: Evaluator, client: Any, count: int | None, timeout: float | None
    ) -> None:
        super().__init__(evaluator, client.get_executor(pure=False), count, timeout)
        self._client = client
        self._threads, self._looked = 0, -math.inf

    def slots(self) -> int:
        threads = max(self._size(), 1)
        return self._count or threads + math.ceil(_WAITING_SHARE * threads)

    def absence(self) -> str | None:
        if self._client.status in ("closing", "closed"):
            raise PlaceLost(
                "The connection to the Dask scheduler is lost. Nothing was spent on what was "
                "running. Resume with a cluster that is up."
            )
        if self._size():
            return None
        connected = self._client.status == "running"
        return "the Dask cluster has no workers" if connected else "the Dask scheduler is silent"

    def close(self) -> None:
        # Cancelling a task does not stop it, so the workers are told to end their evaluations.
        with suppress(Exception):
            super().close()
            if self._client.status == "running":
                self._client.run(
                    close_children, self._run, on_error="ignore", callback_timeout=_CLOSE_SECONDS
                )

    def _size(self) -> int:
        """The threads that the cluster has now, or 0 if its scheduler does not answer."""
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._threads = 0
            with suppress(Exception):
                if self._client.status == "running":
                    self._threads = sum(self._client.nthreads().values())
            self._looked = time.monotonic()
        return self._threads
