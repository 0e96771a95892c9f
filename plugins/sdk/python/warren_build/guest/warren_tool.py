"""Runs in the guest's interpreter, which alone has its standard library and its bytecode format. `/1` is the job."""

import importlib.util
import json
import marshal
import shutil
import warnings
from pathlib import Path

JOB_DIRECTORY = Path("/1")
STANDARD_LIBRARY = Path("/python")
#: These need a display, a terminal or an installer.
EXCLUDED_NAMES = {
    *("__pycache__", "_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "site-packages"),
    *("tkinter", "turtle.py", "turtledemo", "venv"),
}
#: PEP 552: based on a hash, which is not checked, so that the importer never reads the source.
UNCHECKED_HASH_FLAGS = (1).to_bytes(4, "little")


def write_bytecode(source_path: Path, guest_path: str, output_path: Path) -> None:
    source = source_path.read_bytes()
    try:
        code = compile(source, guest_path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Packages ship templates and test data with this suffix. An import reports the error.
        return
    output_path.parent.mkdir(parents=True, exist_ok=True)
    header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH_FLAGS + importlib.util.source_hash(source)
    output_path.write_bytes(header + marshal.dumps(code))


def export_standard_library() -> None:
    """Bytecode alone, since every plugin carries it."""
    (JOB_DIRECTORY / "python").mkdir()
    for path in STANDARD_LIBRARY.rglob("*.py"):
        if EXCLUDED_NAMES.isdisjoint(path.parts) and not path.parent.name.startswith("config-"):
            write_bytecode(path, str(path), JOB_DIRECTORY / path.relative_to("/").with_suffix(".pyc"))
    (variables,) = STANDARD_LIBRARY.glob("_sysconfig_vars_*.json")
    shutil.copyfile(variables, JOB_DIRECTORY / "sysconfig.json")


def compile_package(root: Path) -> None:
    for path in list(root.rglob("*.py")):
        if path.is_file():
            write_bytecode(path, f"/2/{path.relative_to(root)}", Path(importlib.util.cache_from_source(str(path))))


def run_job() -> None:
    warnings.simplefilter("ignore")
    job = json.loads((JOB_DIRECTORY / "job.json").read_text())
    if job["export_standard_library"]:
        export_standard_library()
    for root in job["package_roots"]:
        compile_package(JOB_DIRECTORY / root)


run_job()
