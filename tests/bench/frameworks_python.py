"""Python agents: openai and Pydantic AI against native CPython, overlapping calls, and the template."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from clients import HELLO_PART, REVERSE_FRAGMENTS, ROUND_COUNT, Connection, build_send, build_stream
from frameworks import (
    QUESTION,
    Row,
    build_plugin,
    create_model_project,
    create_model_server,
    create_project,
    format_size,
    measure_turn,
    serve_delayed_chunks,
)
from servers import BENCH_DIRECTORY, SERVER_CORE, Warren, find_free_port

TURN_COUNT = 20
TOKEN_COUNT = 20
RUNNING_TURN_COUNT = 50


def measure_running_memory(host: Warren) -> float:
    """Returns the memory in bytes of each additional turn that is waiting for the model's second token."""

    def start_turns(count: int) -> list[object]:
        streams = [Connection(host).post_request(build_stream({"text": QUESTION})) for _ in range(count)]
        for events in streams:
            next(line for line in events if b'"artifactUpdate"' in line)
        return streams

    # The first turns also bring the plugin's shared pages into memory.
    streams = start_turns(5)
    start = host.read_memory_bytes()
    streams += start_turns(RUNNING_TURN_COUNT)
    return (host.read_memory_bytes() - start) / RUNNING_TURN_COUNT


def measure_library(name: str, title: str) -> Iterator[Row]:
    port = find_free_port()
    project, config = create_model_project(name, f"python-{name}", port)
    start = time.perf_counter()
    build_plugin(project, name)
    rebuild_seconds = time.perf_counter() - start

    command = [
        "taskset",
        "-c",
        SERVER_CORE,
        sys.executable,
        BENCH_DIRECTORY / "peers/native_turns.py",
        QUESTION,
        str(TURN_COUNT),
    ]
    environment = os.environ | {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
    environment["PYTHONPATH"] = ".:.warren/sdk:.warren/packages/lib/site-packages"
    with Warren(name, config=config) as host:
        rounds = []
        with create_model_server(port, TOKEN_COUNT):
            for _ in range(ROUND_COUNT):
                sandboxed = statistics.median(measure_turn(host, TOKEN_COUNT) for _ in range(TURN_COUNT))
                native = subprocess.check_output(command, cwd=project, env=environment).split()
                rounds.append((sandboxed, *map(float, native)))
        sandboxed, native_seconds, native_bytes = map(statistics.median, zip(*rounds, strict=True))
        with create_model_server(port, TOKEN_COUNT, delay_ms=600_000):
            turn_bytes = measure_running_memory(host)
    details = f"{sandboxed * 1e3:.1f} against {native_seconds * 1e3:.1f} ms"
    yield f"CPU for a tool loop on {title}, against warm CPython", f"{sandboxed / native_seconds:.2f}x", details
    details = f"{turn_bytes / 1e6:.1f} against {native_bytes / 1e6:.0f} MB"
    yield f"Memory of a running {title} turn, against a process", f"{turn_bytes / native_bytes:.2f}x", details
    yield f"Rebuilding the {title} agent", f"{rebuild_seconds:.1f} s", f"two cores; a {format_size(name)} plugin"


def measure_overlap() -> Iterator[Row]:
    name = "timing-python"
    project = create_project(name, "--lang", "python")
    shutil.copy(BENCH_DIRECTORY / "peers/timing_agent.py", project / "agent.py")
    (project / "requirements.txt").write_text("httpx")
    build_plugin(project, name)
    with (
        serve_delayed_chunks() as url,
        Warren(name, config=f'tenants.default.agents.{name}.allow_hosts = ["{url}"]') as host,
    ):
        seconds = Connection(host).measure_latency(build_send({"text": " ".join([f"{url}/1/1000"] * 4)}))
    yield "Four gathered 1 s httpx calls", f"{seconds * 1e3:,.0f} ms", "median of 5"


def measure_template() -> Iterator[Row]:
    with Warren("reverse-python") as host:
        seconds = Connection(host).measure_latency(build_send(HELLO_PART), REVERSE_FRAGMENTS, repeat_count=500)
    yield "A turn of the Python template", f"{seconds * 1e3:.2f} ms", f"a {format_size('reverse-python')} plugin"


CASES = {
    "openai": lambda: measure_library("openai", "openai"),
    "pydantic-ai": lambda: measure_library("pydantic-ai", "Pydantic AI"),
    "python-overlap": measure_overlap,
    "python-template": measure_template,
}
