"""How Warren behaves with more cores, tenants, tasks and agents."""

import resource
import socket
import sqlite3
import statistics
import time

from clients import (
    COMPLETED,
    HELLO_PART,
    REVERSE_FRAGMENTS,
    ROUND_COUNT,
    Connection,
    build_rpc,
    build_send,
    build_stream,
    encode_json,
    run_interleaved,
    run_wrk,
)
from servers import BOTH_CORES, Warren, build_variant

MB = 1e6
NON_BLOCKING = {"returnImmediately": True}


def measure_cores():
    with Warren("misbehave") as one_core_host, Warren("misbehave", cores=BOTH_CORES) as two_core_host:
        # Calibrate the guest's iteration count to 1 ms on this machine.
        iteration_count = round(100 / Connection(one_core_host).measure_latency(build_send({"text": "compute 100000"})))
        body = build_send({"text": f"compute {iteration_count}"})
        one_core_result, two_core_result = run_interleaved(
            *(lambda host=host: run_wrk(host, body, expected=[COMPLETED]) for host in (one_core_host, two_core_host))
        )
    details = f"{two_core_result.rate:,.0f} against {one_core_result.rate:,.0f} tasks/s"
    yield "Two cores against one, 1 ms of computing", f"{two_core_result.rate / one_core_result.rate:.2f}x", details


def measure_fairness():
    with Warren("reverse", "noisy/misbehave") as host:
        noisy_client = Connection(host, "/tenants/noisy")

        def run_with_noisy_neighbor():
            tasks = [
                noisy_client.call_method(build_send({"text": "spin"}, configuration=NON_BLOCKING))["task"]
                for _ in range(100)
            ]
            result = run_wrk(host)
            for task in tasks:
                noisy_client.call_method(build_rpc("CancelTask", {"id": task["id"]}))
            return result

        baseline, contended = run_interleaved(lambda: run_wrk(host), run_with_noisy_neighbor)
    details = f"{contended.rate:,.0f} of {baseline.rate:,.0f} tasks/s; p99 {contended.p99 * 1e3:.1f} ms"
    yield "Throughput kept beside another tenant's 100 spinning tasks", f"{contended.rate / baseline.rate:.0%}", details


def count_tasks(host, state):
    return Connection(host).call_method(build_rpc("ListTasks", {"status": state, "pageSize": 1}))["totalSize"]


def measure_streams():
    task_count = 8000
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    body = encode_json(build_stream({"data": {"chunks": 2, "delayMs": 10_000}}))
    request = f"POST / HTTP/1.1\r\nhost: localhost\r\na2a-version: 1.0\r\ncontent-length: {len(body)}\r\n\r\n{body}"

    def read_until(connection, text):
        reply = b""
        while text.encode() not in reply:
            chunk = connection.recv(65536)
            if not chunk or b'"error"' in chunk:
                raise RuntimeError(reply + chunk)
            reply += chunk

    with Warren("ticker") as host:
        connections = [socket.create_connection(("127.0.0.1", host.port), timeout=60) for _ in range(task_count)]
        for connection in connections:
            connection.sendall(request.encode())
        for connection in connections:
            read_until(connection, "TASK_STATE_WORKING")
        running_count = count_tasks(host, "TASK_STATE_WORKING")
        memory = host.read_memory_bytes()
        for connection in connections:
            with connection:
                read_until(connection, COMPLETED)
    yield (
        f"{running_count:,} tasks running at once, each with a stream",
        f"{memory / MB:,.0f} MB",
        "page tables included",
    )


def create_tasks(host, task_count, state, *bodies, expected=REVERSE_FRAGMENTS):
    while count_tasks(host, state) < task_count:
        run_wrk(host, *bodies, expected=expected, connections=128, seconds=2)
    return count_tasks(host, state)


def measure_waiting_tasks():
    state = "TASK_STATE_INPUT_REQUIRED"
    with Warren("conformance") as host:
        Connection(host).send_task(build_send(HELLO_PART), state)
        idle_memory = host.read_memory_bytes()
        task_count = create_tasks(host, 100_000, state, build_send(HELLO_PART), expected=[state])
        loaded_memory = host.read_memory_bytes()
        doubled_count = create_tasks(host, 2 * task_count, state, build_send(HELLO_PART), expected=[state])
        details = f"{(host.read_memory_bytes() - idle_memory) / MB:.0f} MB with {doubled_count:,}"
    yield f"{task_count:,} tasks waiting for input", f"{(loaded_memory - idle_memory) / MB:.0f} MB above idle", details


def measure_stored_tasks():
    def measure_latencies(host):
        database = sqlite3.connect(f"file:{host.directory}/.warren/warren.db?mode=ro", uri=True)
        sample = database.execute("SELECT id FROM tasks ORDER BY random() LIMIT 20000").fetchall()
        database.close()
        get_result = run_wrk(host, *(build_rpc("GetTask", {"id": row[0]}) for row in sample), connections=1, seconds=1)
        list_result = run_wrk(
            host, build_rpc("ListTasks", {}), expected=[COMPLETED, '"totalSize"'], connections=1, seconds=1
        )
        return (
            get_result.p50,
            list_result.p50,
            Connection(host).measure_latency(build_send(HELLO_PART), REVERSE_FRAGMENTS, repeat_count=100),
        )

    with Warren("reverse") as small_host, Warren("reverse") as large_host:
        Connection(small_host).measure_latency(build_send(HELLO_PART), REVERSE_FRAGMENTS, repeat_count=1000)
        task_count = create_tasks(large_host, 1_000_000, COMPLETED)
        rounds = [measure_latencies(small_host) + measure_latencies(large_host) for _ in range(ROUND_COUNT)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, small_latency, large_latency in zip(("Get", "List", "Send"), medians[:3], medians[3:], strict=True):
        details = f"{large_latency * 1e6:,.0f} against {small_latency * 1e6:,.0f} µs"
        yield (
            f"{name} with {task_count:,} tasks stored, against 1,000",
            f"{large_latency / small_latency:.2f}x",
            details,
        )


def measure_restart():
    host = Warren()
    durations = []
    for index in range(1000):
        host.write_plugin(f"agent-{index}", build_variant("reverse", index))
    with host:
        for index in range(ROUND_COUNT):
            host.stop()
            start = time.perf_counter()
            host.start()
            Connection(host, f"/agents/agent-{999 - index}").send_task(build_send(HELLO_PART))
            durations.append(time.perf_counter() - start)
        direct, routed = run_interleaved(
            lambda: run_wrk(host, path="/agents/agent-0"),
            lambda: run_wrk(host, build_send({"text": "Reverse this sentence"}), expected=["ecnetnes"]),
        )
    yield "Restart to first reply, 1,000 agents", f"{statistics.median(durations) * 1e3:.0f} ms", "after kill -9"
    yield "Routing among 1,000 skills", f"{(1 / routed.rate - 1 / direct.rate) * 1e6:.0f} µs more a task", ""


CASES = {
    "cores": measure_cores,
    "fairness": measure_fairness,
    "streams": measure_streams,
    "waiting": measure_waiting_tasks,
    "stored": measure_stored_tasks,
    "restart": measure_restart,
}
