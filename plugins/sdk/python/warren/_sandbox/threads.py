"""`threading` and thread pools, on the inline scheduler."""

import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any

from . import scheduler
from .import_hooks import patch_on_import
from .scheduler import Job, JobBlocked

_BLOCKED_MESSAGE = "threads run inline, one at a time, and this one waited for code that cannot run until it ends"


class _Waiter:
    """The lock on which `Condition.wait` blocks, and so `Event`, `Queue`, `Semaphore` and `Future` too."""

    def __init__(self) -> None:
        self._is_locked = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._is_locked and blocking:
            scheduler.wait_until(lambda: not self._is_locked, None if timeout < 0 else timeout)
        was_free = not self._is_locked
        self._is_locked = True
        return was_free

    def release(self) -> None:
        if not self._is_locked:
            raise RuntimeError("release unlocked lock")
        self._is_locked = False


@patch_on_import("threading")
def _patch_threading(threading: Any) -> None:
    def run_thread(thread: Any, context: contextvars.Context) -> None:
        try:
            context.run(thread.run)
        except JobBlocked:
            if not thread.daemon:
                print(f"{thread.name} was stopped: {_BLOCKED_MESSAGE}", file=thread._stderr)
        except BaseException:
            thread._invoke_excepthook(thread)
        thread._has_ended = True

    def start_thread(thread: Any) -> None:
        if thread._started.is_set():
            raise RuntimeError("threads can only be started once")
        thread._started.set()
        thread._ident = id(thread)
        thread._has_ended = False
        thread._job = Job(partial(run_thread, thread, thread._context or contextvars.Context()), thread.daemon)
        scheduler.pending_jobs.append(thread._job)

    def join_thread(thread: Any, timeout: float | None = None) -> None:
        if not hasattr(thread, "_job"):
            raise RuntimeError("cannot join thread before it is started")
        thread._job.is_background &= timeout is not None
        scheduler.run_job(thread._job)
        scheduler.wait_until(lambda: thread._has_ended, timeout)

    threading._allocate_lock = _Waiter
    threading.Thread.start = start_thread
    threading.Thread.join = join_thread
    threading.Thread.is_alive = lambda thread: thread._started.is_set() and not getattr(thread, "_has_ended", False)


@patch_on_import("queue")
def _patch_queue(queue: Any) -> None:
    # The C version blocks on a real lock.
    queue.SimpleQueue = queue._PySimpleQueue


@patch_on_import("concurrent.futures.thread")
def _patch_thread_pool(module: Any) -> None:
    from concurrent.futures import Future

    class InlineFuture(Future[Any]):
        job: Job

        def result(self, timeout: float | None = None) -> Any:
            scheduler.run_job(self.job)
            return super().result(timeout)

        def done(self) -> bool:
            # A caller that polls would otherwise spin for ever.
            self.poll_count = getattr(self, "poll_count", 0) + 1
            if self.poll_count > 1000:
                scheduler.run_job(self.job)
            return super().done()

    def run_work(executor: Any, future: InlineFuture, work: Callable[[], object]) -> None:
        del executor._pending_futures[future]
        if not future.set_running_or_notify_cancel():
            return
        try:
            if executor._worker_context is None:
                executor._worker_context = contextvars.Context()
                executor._worker_context.run(executor._create_worker_context().initialize)
            result = executor._worker_context.copy().run(work)
        except JobBlocked:
            future.set_exception(RuntimeError(f"deadlock: {_BLOCKED_MESSAGE}"))
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    def submit_work(executor: Any, function: Callable[..., object], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if executor._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = InlineFuture()
        future.job = Job(partial(run_work, executor, future, partial(function, *arguments, **keywords)))
        vars(executor).setdefault("_pending_futures", {})[future] = None
        scheduler.pending_jobs.append(future.job)
        return future

    def shut_down(executor: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        executor._shutdown = True
        for future in list(vars(executor).get("_pending_futures", ())):
            if cancel_futures:
                future.cancel()
            if wait:
                scheduler.run_job(future.job)

    module.ThreadPoolExecutor._worker_context = None
    module.ThreadPoolExecutor.submit = submit_work
    module.ThreadPoolExecutor.shutdown = shut_down


@patch_on_import("anyio._backends._asyncio")
def _patch_anyio(module: Any) -> None:
    # Its worker threads outlive a call, and wait on a queue for the next.
    async def run_in_worker(function: Callable[..., object], args: tuple[Any, ...], *_: Any, **__: Any) -> object:
        await module.AsyncIOBackend.checkpoint()
        return await module.asyncio.to_thread(function, *args)

    module.AsyncIOBackend.run_sync_in_worker_thread = staticmethod(run_in_worker)
