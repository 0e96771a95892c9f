"""JavaScript agents: the AI SDK against Node.js, overlapping calls on both engines, and the template."""

import itertools
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator

from clients import HELLO_PART, REVERSE_FRAGMENTS, Connection, build_send, build_stream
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

TURN_COUNT = 7
ENGINES = ("quickjs", "starlingmonkey")


def measure_ai_sdk() -> Iterator[Row]:
    port = find_free_port()
    project, config = create_model_project("ai-sdk", "ts-ai-sdk", port)
    with Warren("ai-sdk", config=config) as host:
        with create_model_server(port, 500):
            sandboxed = statistics.median(measure_turn(host, 500) for _ in range(TURN_COUNT))
            command = ["taskset", "-c", SERVER_CORE, "node", BENCH_DIRECTORY / "peers/ai-sdk.mjs", QUESTION, "500"]
            environment = os.environ | {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
            native = float(subprocess.check_output(command, cwd=project, env=environment))
        details = f"{sandboxed * 1e3:,.0f} against {native * 1e3:,.0f} ms; a {format_size('ai-sdk')} plugin"
        yield "CPU for 500 tokens through the AI SDK, against warm Node.js", f"{sandboxed / native:.1f}x", details
        with create_model_server(port, 10_000):
            seconds = measure_turn(host, 10_000)
        yield "CPU for 10,000 tokens through the AI SDK", f"{seconds:.1f} s", "within the default limits"


def measure_overlap() -> Iterator[Row]:
    project = create_project("timing", "--lang", "js")
    shutil.copy(BENCH_DIRECTORY / "peers/timing-agent.js", project / "agent.js")
    for engine in ENGINES:
        name = f"timing-{engine}"
        build_plugin(project, name, "--engine", engine)
        with (
            serve_delayed_chunks() as url,
            Warren(name, config=f'tenants.default.agents.{name}.allow_hosts = ["{url}"]') as host,
        ):
            seconds = Connection(host).measure_latency(build_send({"text": " ".join([f"{url}/1/500"] * 3)}))
            yield f"Three 500 ms fetches in `Promise.all`, on {engine}", f"{seconds * 1e3:,.0f} ms", "median of 5"
            events = Connection(host).post_request(build_stream({"text": f"{url}/6/300"}))
            arrivals = [time.perf_counter() for line in events if b'"text":"token"' in line]
            gaps = [(later - earlier) * 1e3 for earlier, later in itertools.pairwise(arrivals)]
            details = f"{len(gaps)} gaps, from {min(gaps):.0f} to {max(gaps):.0f} ms"
            yield f"Tokens sent 300 ms apart arrive, on {engine}", f"{statistics.median(gaps):.0f} ms apart", details


def measure_template() -> Iterator[Row]:
    with Warren("reverse-js") as host:
        seconds = Connection(host).measure_latency(build_send(HELLO_PART), REVERSE_FRAGMENTS, repeat_count=500)
    yield "A turn of the JavaScript template", f"{seconds * 1e3:.2f} ms", f"a {format_size('reverse-js')} plugin"


CASES = {"ai-sdk": measure_ai_sdk, "js-overlap": measure_overlap, "js-template": measure_template}
