"""The guest's interpreter, as a build tool and as the source of its standard library and shared libraries."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from .archive import write_archive
from .toolchain import EXTENSION_SUFFIX, PROGRAMS, Toolchain, create_once, report_progress, run_command
from .wasm import find_shared_libraries

_GUEST_DIRECTORY = Path(__file__).with_name("guest")
#: Every plugin carries this archive, and it is compressed once.
_COMPRESSION_LEVEL = 17


def run_guest_job(directory: Path, package_roots: Sequence[str] = (), export_standard_library: bool = False) -> bytes:
    """Runs `guest/warren_tool.py` on `directory`, and returns the component that it ran in."""
    job = {"package_roots": package_roots, "export_standard_library": export_standard_library}
    (directory / "job.json").write_text(json.dumps(job))
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        (temporary_directory / "lib/site-packages").mkdir(parents=True)
        (temporary_directory / "tool.wit").write_text("package warren:tool; world tool {}")
        run_command(
            *(PROGRAMS / "componentize-py", "--quiet", "--wit-path", temporary_directory / "tool.wit", "componentize"),
            *("-p", _GUEST_DIRECTORY, "-p", directory, "warren_tool", "-o", temporary_directory / "tool.wasm"),
            # Without this variable, componentize-py mounts the build machine's packages.
            environment={"VIRTUAL_ENV": name},
        )
        return (temporary_directory / "tool.wasm").read_bytes()


def prepare_runtime(toolchain: Toolchain) -> None:
    with create_once(toolchain.runtime) as directory:
        if directory is None:
            return
        report_progress("Preparing Python's standard library")
        component = run_guest_job(directory, export_standard_library=True)
        (directory / "libraries").mkdir()
        for name, module in find_shared_libraries(component):
            (directory / "libraries" / name).write_bytes(module)
        with resources.as_file(resources.files("tzdata") / "zoneinfo") as zones:
            shutil.copytree(zones, directory / "data/zoneinfo", ignore=shutil.ignore_patterns("__*"))
        mounts = {"python": directory / "python", "3": directory / "data"}
        write_archive(directory / "files.tar.zst", mounts, _COMPRESSION_LEVEL)
        shutil.rmtree(directory / "python")
        # Imported only here, since it takes longer than a build with nothing to do.
        import wasmtime

        extension = wasmtime.wat2wasm((_GUEST_DIRECTORY / "memory.wat").read_text())
        (directory / f"data/_warren_memory{EXTENSION_SUFFIX}").write_bytes(extension)
