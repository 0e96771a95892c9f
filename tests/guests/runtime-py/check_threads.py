import asyncio
import concurrent.futures
import contextvars
import queue
import threading
import time

import anyio
from check_files import raises

VARIABLE = contextvars.ContextVar("variable", default="unset")


async def return_after_sleep(value):
    await asyncio.sleep(0.001)
    return value


def check_asyncio_run():
    assert [asyncio.run(return_after_sleep(value)) for value in range(2)] == [0, 1]
    assert anyio.run(anyio.to_thread.run_sync, str, 1) == "1"
    with raises(RuntimeError, "nothing will complete"):
        asyncio.run(asyncio.Event().wait())


async def check_to_thread():
    VARIABLE.set("set")
    assert await asyncio.to_thread(str, 1) == "1"
    assert await asyncio.to_thread(VARIABLE.get) == "set"
    assert await asyncio.to_thread(lambda: asyncio.run(return_after_sleep(2))) == 2
    with raises(ValueError):
        await asyncio.to_thread(int, "x")
    with concurrent.futures.ThreadPoolExecutor() as executor:
        assert executor.submit(asyncio.run, return_after_sleep(3)).result() == 3
    assert await return_after_sleep(4) == 4


def check_thread_pool():
    calls = []
    with concurrent.futures.ThreadPoolExecutor(2, initializer=calls.append, initargs=["start"]) as executor:
        assert list(executor.map(calls.append, range(3))) == [None] * 3
        futures = [executor.submit(pow, 2, exponent) for exponent in range(4)]
        assert sorted(future.result() for future in concurrent.futures.as_completed(futures)) == [1, 2, 4, 8]
        assert isinstance(executor.submit(int, "x").exception(), ValueError)
        executor.submit(calls.append, "never awaited")
    assert calls == ["start", 0, 1, 2, "never awaited"]


def check_threads_and_queues():
    items = queue.Queue()
    results = []

    def consume_items():
        while True:
            results.append(items.get())
            items.task_done()

    def flush_periodically():
        while True:
            time.sleep(60)

    threading.Thread(target=flush_periodically, daemon=True).start()
    threading.Thread(target=consume_items, daemon=True).start()
    producer = threading.Thread(target=lambda: [items.put(item) for item in range(3)])
    producer.start()
    producer.join()
    items.join()
    assert results == [0, 1, 2] and not producer.is_alive()
    assert threading.Event().wait(0.01) is False
    with raises(RuntimeError, "deadlock"):
        queue.SimpleQueue().get()
