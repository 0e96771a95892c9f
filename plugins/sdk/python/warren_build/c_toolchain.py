"""What a C extension needs, installed on first use: Zig's compiler, and the headers of the guest's Python."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from .toolchain import GUEST_VERSION, PIP, Toolchain, create_once, run_command

C_TARGET_FLAGS = [
    *("-target", "wasm32-wasi", "-fPIC", "-g0", "-fno-sanitize=undefined", "-Wno-error=date-time"),
    *(f"-D_WASI_EMULATED_{feature}" for feature in ("SIGNAL", "GETPID", "PROCESS_CLOCKS")),
]

_ZIG = "ziglang==0.17.1"
_RATTLER = "py-rattler==0.30.2"


def _install_requirement(requirement: str, directory: Path) -> None:
    run_command(*PIP, "install", "--quiet", "--no-compile", "--target", directory, requirement)


def install_c_toolchain(toolchain: Toolchain) -> Path:
    directory = toolchain.cache / "zig"
    with create_once(directory) as staging:
        if staging:
            _install_requirement(_ZIG, staging)
            # Such as 128-bit multiplication, which the interpreter's libc does not export.
            run_command(
                *(staging / "ziglang/zig", "build-lib", staging / "ziglang/lib/compiler_rt.zig"),
                *("-target", "wasm32-wasi", "-fPIC", "-OReleaseFast", "-fstrip", "-fno-builtin", "-lc"),
                cwd=staging,
            )
    return directory


def install_python_headers(toolchain: Toolchain) -> Path:
    """componentize-py ships no headers. All but `pyconfig.h` are the same on every platform."""
    directory = toolchain.cache / "include"
    with create_once(directory) as staging, tempfile.TemporaryDirectory() as temporary_directory:
        if staging:
            _install_requirement(_RATTLER, Path(temporary_directory, "rattler"))
            run_command(
                *(sys.executable, Path(__file__).with_name("download_python.py"), GUEST_VERSION, temporary_directory),
                environment={"PYTHONPATH": str(Path(temporary_directory, "rattler"))},
            )
            shutil.copytree(
                Path(temporary_directory, f"python/include/python{GUEST_VERSION}"), staging, dirs_exist_ok=True
            )
            variables = json.loads((toolchain.runtime / "sysconfig.json").read_text())
            (staging / "pyconfig.h").write_text(_generate_config((staging / "pyconfig.h").read_text(), variables))
    return directory


def _generate_config(template: str, variables: dict[str, object]) -> str:
    """Gives each macro of another platform's `pyconfig.h` the guest's value. `sysconfig` has 0 for an undefined one."""

    def define_macro(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in variables:
            return match[0]
        return f"#define {name} {variables[name]}" if variables[name] else f"/* #undef {name} */"

    return re.sub(r"(?m)^(?:#define (\w+) .*|/\* #undef (\w+) \*/)$", define_macro, template)
