"""Locks between processes that do not outlive their holder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

FOR_EVER = -1.0
# A lease's holder renews it every third of this time. It is also how long a resumed run waits for
# the lease of a run that was killed.
LEASE_SECONDS = 15.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def file_lock(path: Path, wait: float = FOR_EVER) -> Iterator[bool]:
    """Try for `wait` seconds to get the lock, and yield whether it is held.

    The operating system frees a lock when its process dies. Some cluster file systems have no such
    locks. There it is a lease instead, which any host may take over once it is no longer renewed.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(_acquire(path, wait))
            held = True
        except filelock.Timeout:
            held = False
        yield held


def _acquire(path: Path, wait: float) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(path, fallback_to_soft=False).acquire(wait)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    lease = filelock.SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_SECONDS)
    return lease.acquire(wait + LEASE_SECONDS if wait > 0 else wait)
