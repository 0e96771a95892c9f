"""Helpers shared by the JavaScript and Python framework benchmarks."""

import contextlib
import http.server
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from clients import COMPLETED, Connection, build_stream
from servers import BOTH_CORES, CLIENT_CORE, ROOT, TARGET, WARREN, Server, Warren, get_plugin_path

Row = tuple[str, str, str]

QUESTION = "Weather in Paris?"
ANSWER = "Turn 1: It is sunny in Paris."


def create_project(name: str, *options: str) -> Path:
    directory = TARGET / "bench-projects" / name
    shutil.rmtree(directory, ignore_errors=True)
    subprocess.run([WARREN, "new", directory, *options], check=True, capture_output=True)
    return directory


def build_plugin(directory: Path, name: str, *options: str) -> None:
    command = [
        WARREN,
        "build",
        directory,
        "--toolchains",
        TARGET / "toolchains",
        "--output",
        get_plugin_path(name),
        *options,
    ]
    build_result = subprocess.run(["taskset", "-c", BOTH_CORES, *command], capture_output=True, text=True, check=False)
    if build_result.returncode != 0:
        raise RuntimeError(build_result.stderr)


def create_model_project(name: str, template: str, port: int) -> tuple[Path, str]:
    """Builds `template` for the model server at `port`. Returns the project and the host's settings."""
    url = f"http://127.0.0.1:{port}"
    config = f'[tenants.default.agents.{name}]\nallow_hosts = ["{url}"]\nenv.OPENAI_BASE_URL = "{url}/v1"\n'
    project = create_project(name, "--template", template)
    (project / "warren.toml").write_text(config)
    build_plugin(project, name)
    return project, config


def create_model_server(port: int, token_count: int, delay_ms: int = 0) -> Server:
    script = ROOT / "tests/frameworks/model-server.mjs"
    server = Server(["node", script, f"--port={port}", f"--tokens={token_count}", f"--delay={delay_ms}"], CLIENT_CORE)
    server.port = port
    return server


def format_size(name: str) -> str:
    return f"{get_plugin_path(name).stat().st_size / 1e6:.1f} MB"


def read_cpu_seconds(server: Server) -> float:
    """Returns the user and kernel CPU time of all threads of `server`."""
    # The id of a process's CPU clock, as clock_getcpuclockid(3) computes it.
    return time.clock_gettime((~server.process.pid << 3) | 2)


def measure_turn(host: Warren, token_count: int) -> float:
    """The host's CPU seconds for one streamed turn."""
    start = read_cpu_seconds(host)
    events = Connection(host).post_request(build_stream({"text": QUESTION})).read()
    # A library may join tokens into one chunk, so this counts the server's padding in the text.
    if COMPLETED.encode() not in events or events.count(b" token") != token_count - len(ANSWER.split()):
        raise RuntimeError(events[-500:])
    return read_cpu_seconds(host) - start


class DelayedChunks(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        count, milliseconds = map(int, self.path.split("/")[1:])
        for index in range(count):
            time.sleep(milliseconds / 1e3)
            self.wfile.write(b"token" if index else b"HTTP/1.0 200 OK\r\n\r\ntoken")


@contextlib.contextmanager
def serve_delayed_chunks() -> Iterator[str]:
    """Yields a URL. `URL/COUNT/MILLISECONDS` sends that many chunks, each after that delay."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), DelayedChunks) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
