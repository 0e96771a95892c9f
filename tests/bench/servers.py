"""Starts the servers under test, each pinned to SERVER_CORE."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

BENCH_DIRECTORY = Path(__file__).parent
ROOT = BENCH_DIRECTORY.parent.parent
TARGET = ROOT / "target"
WARREN = TARGET / os.environ.get("BENCH_PROFILE", "dist") / "warren"
PEER_DIRECTORY = TARGET / "peers/release"

SERVER_CORE, CLIENT_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[:2])
BOTH_CORES = f"{SERVER_CORE},{CLIENT_CORE}"


def get_plugin_path(name):
    return TARGET / f"plugins/{name}.wasm"


def build_variant(name, marker):
    """The plugin with a custom section added, which gives it another digest."""
    return get_plugin_path(name).read_bytes() + b"\x00\x0a\x01x" + marker.to_bytes(8, "big")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port, process):
    while process.poll() is None:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.002)
    raise RuntimeError(f"{process.args} exited with {process.returncode}")


class Server(contextlib.AbstractContextManager):
    def __init__(self, command, cores=SERVER_CORE):
        self.port = find_free_port()
        self.command = [
            "taskset",
            "-c",
            cores,
            *(str(argument).replace("PORT", str(self.port)) for argument in command),
        ]
        self.process = None

    def start(self):
        environment = {**os.environ, "WARREN_LOG": "warn", "WARREN_CACHE": str(TARGET / "bench-cache")}
        self.process = subprocess.Popen(self.command, env=environment, stdout=subprocess.DEVNULL)
        wait_for_port(self.port, self.process)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _get_proc_path(self, name):
        return Path(f"/proc/{self.process.pid}/{name}")

    def read_memory_bytes(self):
        """Returns the proportional set size (PSS) plus the size of the page tables."""
        lines = (
            self._get_proc_path("smaps_rollup").read_text() + self._get_proc_path("status").read_text()
        ).splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(("Pss:", "VmPTE:"))) * 1024

    def read_peak_resident_bytes(self) -> int:
        return int(self._get_proc_path("status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

    def count_descriptors(self):
        return len(list(self._get_proc_path("fd").iterdir()))

    def count_mappings(self):
        return len(self._get_proc_path("maps").read_text().splitlines())


class Warren(Server):
    """Default settings unless `config` is given. Its data is on the checkout's disk, never in memory."""

    def __init__(self, *plugins, config="", cores=SERVER_CORE):
        self.directory = Path(tempfile.mkdtemp(prefix="bench-", dir=TARGET))
        for path in plugins:
            self.write_plugin(path, get_plugin_path(path.rpartition("/")[2]).read_bytes())
        (self.directory / "warren.toml").write_text(config)
        super().__init__([WARREN, "serve", self.directory, "--listen", "127.0.0.1:PORT"], cores)

    def write_plugin(self, name, wasm):
        path = self.directory / f"{name}.wasm"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(wasm)

    def start(self):
        super().start()
        # The port is bound before the plugins are loaded, and /healthz responds once they are.
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
            connection.recv(1)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)


def create_rust_server(*arguments):
    return Server([PEER_DIRECTORY / "peer", "PORT", *arguments])


def create_python_server():
    return Server([TARGET / "interop/py1/bin/python", BENCH_DIRECTORY / "peers/peer.py", "PORT"])


def create_javascript_server():
    return Server(["node", ROOT / "tests/interop/bench-peer.mjs", "PORT"])


@contextlib.contextmanager
def start_postgres():
    """Yields the URL of a new PostgreSQL server with default settings, which may use either core."""
    debian_directory = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    bin_directory = debian_directory or Path(shutil.which("initdb")).resolve().parent
    # PostgreSQL will not run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        shutil.chown(directory, user or os.geteuid())
        run_options = {"user": user, "cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(
            [bin_directory / "initdb", "--no-sync", "-A", "trust", "-U", "bench", "data"], check=True, **run_options
        )
        port = find_free_port()
        pg_ctl = ["taskset", "-c", BOTH_CORES, bin_directory / "pg_ctl", "-w", "-D", "data"]
        subprocess.run([*pg_ctl, "-o", f"-p {port} -h 127.0.0.1 -k ''", "start"], check=True, **run_options)
        try:
            yield f"postgres://bench@127.0.0.1:{port}/postgres?sslmode=disable"
        finally:
            subprocess.run([*pg_ctl, "-m", "immediate", "stop"], check=True, **run_options)
