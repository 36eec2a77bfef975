"""Share array work among the cores, with results that do not depend on how many there are."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context

MOST_THREADS = 4  # each holds a piece in memory

_shared = ContextVar("shared", default=False)
_lock = threading.Lock()
_limits = ExitStack()
_users = 0


def in_parallel[Piece, Result](
    function: Callable[[Piece], Result], pieces: Iterable[Piece]
) -> list[Result]:
    """The function of each piece, in order. NumPy's error state goes with it to each thread.

    >>> in_parallel(abs, [-1, 2, -3])
    [1, 2, 3]
    """
    pieces = list(pieces)
    if len(pieces) < 2 or _shared.get():
        return list(map(function, pieces))
    context = copy_context()
    context.run(_shared.set, True)
    with (
        warnings.catch_warnings(),  # pandas changes the filters, and threads restore them unevenly
        one_blas_thread(),
        ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads,
    ):
        return list(threads.map(lambda piece: context.copy().run(function, piece), pieces))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More would fight our own threads, and change the last digits.

    The limit is the whole process's, so it is lifted only when the last user leaves.
    """
    from threadpoolctl import threadpool_limits

    global _users
    with _lock:
        _limits.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()
