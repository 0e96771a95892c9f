"""Runs the work of threads inline: each job runs to its end, once other code would wait for it."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

_sleep = time.sleep


@dataclass(eq=False)
class Job:
    run: Callable[[], None]
    #: A daemon thread that nothing joins. It often loops for ever, so it ends where it would wait.
    is_background: bool = False


class JobBlocked(BaseException):
    """Unwinds a job that waits for code that cannot continue until the job ends."""


pending_jobs: list[Job] = []
_running_jobs: list[Job] = []


def run_job(job: Job) -> None:
    """Runs `job`, unless it has already started, outside the caller's event loop as a thread would be."""
    if job not in pending_jobs:
        return
    pending_jobs.remove(job)
    _running_jobs.append(job)
    try:
        if "asyncio" in sys.modules:
            _run_outside_loop(job.run)
        else:
            job.run()
    finally:
        _running_jobs.pop()


def _run_outside_loop(run: Callable[[], None]) -> None:
    """Hides this thread's loop and task from `run`, which may then call `asyncio.run`."""
    import asyncio

    tasks: Any = asyncio.tasks
    thread_state = asyncio.events._get_event_loop_policy()._local  # type: ignore[attr-defined]
    default_loop = thread_state._loop
    loop = asyncio._get_running_loop()
    task = tasks._swap_current_task(loop, None) if loop else None
    asyncio._set_running_loop(None)
    thread_state._loop = None
    try:
        run()
    finally:
        thread_state._loop = default_loop
        asyncio._set_running_loop(loop)
        if loop:
            tasks._swap_current_task(loop, task)


def run_pending_jobs() -> None:
    while pending_jobs:
        run_job(pending_jobs[0])


def finish_foreground_jobs() -> None:
    """As the interpreter does when it exits."""
    while job := next((job for job in pending_jobs if not job.is_background), None):
        run_job(job)


def wait_until(is_done: Callable[[], bool], timeout: float | None) -> bool:
    """Runs jobs until `is_done`. Returns False if `timeout` passes first."""
    while pending_jobs and not is_done():
        # The newest first: an older job is more often a consumer that would block on the newer ones.
        run_job(pending_jobs[-1])
    if is_done():
        return True
    if timeout is not None:
        sleep(timeout)
        return False
    raise_deadlock("this waits for another thread, and every thread has already run inline")


def raise_deadlock(cause: str) -> NoReturn:
    """Ends the running job, so that the code below it can continue. With no such job, nothing can."""
    if _running_jobs:
        raise JobBlocked
    raise RuntimeError(f"deadlock: {cause}")


def sleep(seconds: float) -> None:
    """`time.sleep`, during which other threads would run."""
    if _running_jobs and _running_jobs[-1].is_background:
        raise JobBlocked
    if not pending_jobs or _running_jobs:
        return _sleep(seconds)
    deadline = time.monotonic() + seconds
    run_pending_jobs()
    _sleep(max(0, deadline - time.monotonic()))


time.sleep = sleep  # type: ignore[assignment]
