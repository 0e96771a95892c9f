"""The cost of each feature, at small and large input sizes."""

import base64
import hashlib
import http.server
import os
import statistics
import threading
import time

from clients import COMPLETED, HELLO_PART, Connection, build_rpc, build_send, build_stream, run_interleaved, run_wrk
from scale import NON_BLOCKING
from servers import BOTH_CORES, Warren, build_variant, start_postgres


def build_op(name, **arguments):
    return {"data": {"op": name, **arguments}}


def format_ratio_row(title, result, baseline):
    details = f"{result.rate:,.0f} against {baseline.rate:,.0f} tasks/s; p99 {result.p99 * 1e3:.1f} ms"
    return title, f"{result.rate / baseline.rate:.2f}x", details


def measure_scaling(title, unit, measure_seconds, small_size, large_size):
    """Compares the cost per `unit` at two sizes. The costs are equal if the operation scales linearly."""
    small_unit_cost, large_unit_cost = (measure_seconds(size) / size for size in (small_size, large_size))
    details = f"{large_unit_cost * 1e6:,.1f} µs a {unit}, against {small_unit_cost * 1e6:,.1f} µs at {small_size:,}"
    return title, f"{large_unit_cost * large_size * 1e3:,.0f} ms", details


def measure_api_keys():
    hashes = (hashlib.sha256(f"key-{index}".encode()).hexdigest() for index in range(1000))
    config = "".join(
        f'tenants.default.keys.k{index} = {{ sha256 = "{digest}" }}\n' for index, digest in enumerate(hashes)
    )
    with Warren("reverse", config=config) as authenticated, Warren("reverse") as baseline:
        results = run_interleaved(
            lambda: run_wrk(authenticated, headers={"X-API-Key": "key-999"}), lambda: run_wrk(baseline)
        )
    yield format_ratio_row("With one of 1,000 API keys, against none", *results)


def measure_sizes():
    def measure_file(megabytes):
        return echo.measure_latency(build_send({"raw": base64.b64encode(os.urandom(megabytes * 1_000_000)).decode()}))

    def measure_chunks(count):
        return ticker.measure_latency(build_stream({"data": {"chunks": count}}), (f'"text":"{count}"', COMPLETED))

    def measure_turns(count):
        state = "TASK_STATE_INPUT_REQUIRED"
        task = {}
        start = time.perf_counter()
        for _ in range(count):
            task = conformance.send_task(
                build_send(HELLO_PART, taskId=task.get("id"), configuration={"historyLength": 0}), state
            )
        return time.perf_counter() - start

    with Warren("echo", "ticker", "conformance") as host:
        echo, ticker, conformance = (Connection(host, f"/agents/{name}") for name in ("echo", "ticker", "conformance"))
        yield measure_scaling("A 10 MB file, there and back", "MB", measure_file, 1, 10)
        yield measure_scaling("A 20,000-chunk artifact, streamed", "chunk", measure_chunks, 2000, 20_000)
        yield measure_scaling("A 1,000-turn task, with `historyLength` 0", "turn", measure_turns, 100, 1000)


def measure_subscribers():
    def measure_fan_out(count):
        task = Connection(host).send_task(
            build_send(build_op("end", state="input-required")), "TASK_STATE_INPUT_REQUIRED"
        )
        subscriptions = [
            Connection(host).post_request(build_rpc("SubscribeToTask", {"id": task["id"]})) for _ in range(count)
        ]
        start = time.perf_counter()
        Connection(host).call_method(
            build_send(build_op("stream", chunks=["chunk"] * 1000), taskId=task["id"], configuration=NON_BLOCKING)
        )
        if any(events.read().count(b'"text":"chunk"') != 1000 for events in subscriptions):
            raise RuntimeError("a subscriber missed events")
        return time.perf_counter() - start

    with Warren("probe") as host:
        measure_fan_out(1)
        yield measure_scaling("1,000 chunks to 100 subscribers", "subscriber", measure_fan_out, 10, 100)


def measure_push():
    completed = threading.Event()
    bodies = []

    class Webhook(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            if COMPLETED.encode() in bodies[-1]:
                completed.set()

    def measure_delivery(count):
        completed.clear()
        bodies.clear()
        start = time.perf_counter()
        configuration = NON_BLOCKING | {
            "taskPushNotificationConfig": {"url": f"http://127.0.0.1:{receiver.server_port}"}
        }
        Connection(host).call_method(build_send({"data": {"chunks": count}}, configuration=configuration))
        if not completed.wait(60) or sum(b"artifactUpdate" in body for body in bodies) != count:
            raise RuntimeError("the webhook missed events")
        return time.perf_counter() - start

    receiver = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    with Warren("ticker", config='server.allow_webhooks = ["http://127.0.0.1:*"]') as host:
        measure_delivery(1)
        yield measure_scaling("2,000 events pushed to a Python receiver", "post", measure_delivery, 200, 2000)
    receiver.shutdown()


def measure_delegation():
    with Warren("probe", "reverse", config='tenants.default.agents.probe.agents = ["reverse"]') as host:
        body = build_send(build_op("send", address="reverse", **HELLO_PART))
        results = run_interleaved(
            lambda: run_wrk(host, body, path="/agents/probe"), lambda: run_wrk(host, path="/agents/reverse")
        )
    yield format_ratio_row("Through a delegating agent, against directly", *results)


def measure_postgres():
    with (
        start_postgres() as url,
        Warren("reverse", config=f'server.store = "{url}"') as postgres_host,
        Warren("reverse") as sqlite_host,
    ):
        results = run_interleaved(lambda: run_wrk(postgres_host), lambda: run_wrk(sqlite_host))
    yield format_ratio_row("PostgreSQL on the same two cores, against SQLite", *results)


def measure_reload():
    def measure_time_to_serve(name):
        wasm = build_variant(name, time.time_ns())
        digest = hashlib.sha256(wasm).hexdigest()
        start = time.perf_counter()
        host.write_plugin("reverse", wasm)
        while client.send_task(build_send(HELLO_PART))["metadata"]["warren"]["version"] != digest:
            time.sleep(0.005)
        return time.perf_counter() - start

    with Warren("reverse", cores=BOTH_CORES) as host:
        client = Connection(host)
        for language, name in (("Rust", "reverse"), ("JavaScript", "reverse-js"), ("Python", "reverse-python")):
            median = statistics.median(measure_time_to_serve(name) for _ in range(3))
            yield f"A new {language} plugin, from written to serving", f"{median * 1e3:,.0f} ms", "two cores"


CASES = {
    "keys": measure_api_keys,
    "sizes": measure_sizes,
    "subscribers": measure_subscribers,
    "push": measure_push,
    "delegation": measure_delegation,
    "postgres": measure_postgres,
    "reload": measure_reload,
}
