"""Warren against the same agent on an official SDK."""

import random

from clients import (
    COMPLETED,
    HELLO_PART,
    build_send,
    build_send_params,
    build_stream,
    run_grpc_load,
    run_interleaved,
    run_wrk,
)
from servers import Warren, create_javascript_server, create_python_server, create_rust_server

# The throughput ratio of each comparison, for the chart.
RATIOS = {}


def compare_throughput(title, plugin, create_baseline, run_load):
    def run_round(create_server):
        # A new process each round: the SDKs keep every task in memory, and would slow down as it fills.
        with create_server() as server:
            return run_load(server)

    result, baseline = run_interleaved(lambda: run_round(lambda: Warren(plugin)), lambda: run_round(create_baseline))
    RATIOS[title] = result.rate / baseline.rate
    details = f"{result.rate:,.0f} against {baseline.rate:,.0f} tasks/s"
    yield title, f"{RATIOS[title]:.2f}x", f"{details}; p99 {result.p99 * 1e3:.1f} against {baseline.p99 * 1e3:.1f} ms"


def run_wrk_after_warm_up(server):
    """Runs 2 s of unmeasured load first, to warm up the JIT compiler."""
    run_wrk(server, seconds=2)
    return run_wrk(server)


def measure_small_send():
    return compare_throughput("Small send, against the Rust SDK", "reverse", create_rust_server, run_wrk)


def measure_many_connections():
    def run_load(server):
        return run_wrk(server, connections=256)

    return compare_throughput(
        "Small send, 256 connections, against the Rust SDK", "reverse", create_rust_server, run_load
    )


def measure_data_part():
    generator = random.Random(1)
    rows = [
        {"id": index, "name": f"item {index}", "price": round(generator.uniform(1, 500), 2)} for index in range(1400)
    ]
    body = build_send(HELLO_PART, {"data": {"rows": rows}})
    return compare_throughput(
        "60 KB data part, against the Rust SDK", "reverse", create_rust_server, lambda server: run_wrk(server, body)
    )


def measure_streaming():
    def run_load(server):
        return run_wrk(
            server, build_stream({"data": {"chunks": 200}}), expected=('"text":"1"', '"text":"200"', COMPLETED)
        )

    return compare_throughput("Stream of 200 chunks, against the Rust SDK", "ticker", create_rust_server, run_load)


def measure_rest():
    def run_load(server):
        return run_wrk(server, build_send_params(HELLO_PART), path="/message:send")

    return compare_throughput("HTTP+JSON, against the Rust SDK", "reverse", create_rust_server, run_load)


def measure_grpc():
    return compare_throughput(
        "gRPC, against the Rust SDK", "reverse", lambda: create_rust_server("grpc"), run_grpc_load
    )


def measure_python_guest():
    return compare_throughput(
        "Python guest, against the Python SDK", "reverse-python", create_python_server, run_wrk_after_warm_up
    )


def measure_javascript_guest():
    return compare_throughput(
        "JavaScript guest, against the JavaScript SDK", "reverse-js", create_javascript_server, run_wrk_after_warm_up
    )


CASES = {
    "small": measure_small_send,
    "crowd": measure_many_connections,
    "data": measure_data_part,
    "chunks": measure_streaming,
    "rest": measure_rest,
    "grpc": measure_grpc,
    "python": measure_python_guest,
    "js": measure_javascript_guest,
}
