"""Wrappers for `cc`, `ar` and `cargo`, through which any build backend compiles for WASI without knowing it.

`python -m warren_build.compilers TOOLCHAINS SCRATCH_DIRECTORY PROGRAM ARGUMENT...`
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from .c_toolchain import C_TARGET_FLAGS, install_c_toolchain, install_python_headers
from .toolchain import GUEST_VERSION, BuildError, Toolchain, run_command
from .wasm import encode_thread_locals

#: A file in the temporary directory: the compilers were present, so a failure is the package's own.
COMPILER_STARTED = "compiler-started"
MISSING_CARGO = "`cargo` is not on the PATH; install Rust with rustup, or provide a prebuilt WASI wheel"
#: A line of the log. The errors before it are obsolete.
RETRY_MARKER = "Compiling again with the latest libc crate"

_LINKER_MAP = "linker.map"
_RUST_TARGET = "wasm32-wasip2"
_SHARED_LIBRARY_FLAGS = ["-shared", "--experimental-pic", "--no-export-dynamic"]
#: Flags for the build machine's processor, linker or threads.
_NATIVE_FLAG = re.compile(
    r"-m.*|--target=.*|-g\d?|-Wl,.*|-pthread|-B.*|-flto.*|-f(stack-|cf-protection|no-plt|openmp|use-linker).*"
)
#: Part of libc and libpython here.
_BUILT_IN_LIBRARY = re.compile(r"-l(c|m|dl|rt|pthread|util|python.*)")
#: `setup.py` files choose assembly and intrinsics by the processor. pip runs a backend through `_in_process.py`, and
#: replaces `sitecustomize`, so this goes in a `.pth` file.
_PLATFORM_OVERRIDE = (
    "import os, sys; 'WARREN_CROSS_COMPILING' in os.environ and '_in_process.py' in str(sys.orig_argv) and ("
    "setattr(__import__('platform'), 'machine', lambda: 'wasm32'), "
    "setattr(__import__('sysconfig'), 'get_platform', lambda: 'wasi-0.0.0-wasm32'))\n"
)


def create_cross_environment(toolchain: Toolchain, temporary_directory: Path) -> dict[str, str]:
    override = Path(sysconfig.get_path("purelib"), "warren-platform.pth")
    # Another build's backend may be reading it.
    if not override.exists() or override.read_text() != _PLATFORM_OVERRIDE:
        override.write_text(_PLATFORM_OVERRIDE)
    for program in ("cc", "c++", "ar", "cargo"):
        command = [sys.executable, "-m", __name__, str(toolchain.toolchains), str(temporary_directory), program]
        script = temporary_directory / program
        # pip's build isolation hides this environment's packages through PYTHONPATH.
        python_path = shlex.quote(str(Path(__file__).parent.parent))
        script.write_text(f'#!/bin/sh\nPYTHONPATH={python_path} exec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)
    cc, cxx = str(temporary_directory / "cc"), str(temporary_directory / "c++")
    return {
        **{"CC": cc, "CXX": cxx, "LDSHARED": f"{cc} -shared", "LDCXXSHARED": f"{cxx} -shared"},
        **{
            "AR": str(temporary_directory / "ar"),
            "CARGO": str(temporary_directory / "cargo"),
            "CFLAGS": "-O2 -DNDEBUG",
            "LDFLAGS": "",
        },
        # Otherwise maturin downloads a Rust toolchain without the WASI target.
        "MATURIN_NO_INSTALL_RUST": "1",
        "WARREN_CROSS_COMPILING": "1",
    }


def _list_shared_libraries(toolchain: Toolchain) -> list[str]:
    return sorted(map(str, (toolchain.runtime / "libraries").iterdir()))


def _translate_c_flags(arguments: Sequence[str]) -> Iterator[str]:
    """Drops what belongs to the build machine, such as the headers of its Python and of its system libraries."""
    for argument in arguments:
        is_native_path = argument.startswith(("-I/usr/", "-L/usr/", "-L/lib")) or (
            argument.startswith("-I") and Path(argument[2:], "Python.h").exists()
        )
        if not (is_native_path or _NATIVE_FLAG.fullmatch(argument) or _BUILT_IN_LIBRARY.fullmatch(argument)):
            yield argument


def _run_c_program(toolchain: Toolchain, temporary_directory: Path, program: str, arguments: Sequence[str]) -> int:
    directory = install_c_toolchain(toolchain)
    headers = install_python_headers(toolchain)
    (temporary_directory / COMPILER_STARTED).touch()
    zig = directory / "ziglang/zig"
    if program == "ar":
        return subprocess.call([zig, "ar", *arguments])
    flags = list(_translate_c_flags(arguments))
    if "-o" not in flags or not any(flag.endswith((".o", ".a")) for flag in flags) or {"-c", "-E", "-S"} & set(flags):
        return subprocess.call([zig, program, *C_TARGET_FLAGS, f"-I{headers}", *flags])
    output = flags[flags.index("-o") + 1]
    inputs = [flag for flag in flags if flag.endswith((".o", ".a")) or flag.startswith(("-L", "-l"))]
    module_name = Path(output).name.partition(".")[0]
    # A program is a backend's probe for a function, so it links against the guest's libraries too.
    entry_points = [f"PyInit_{module_name}", f"PyModExport_{module_name}", "__main_argc_argv", "__main_void"]
    exports = [f"--export-if-defined={name}" for name in entry_points]
    libraries = [str(directory / "libcompiler_rt.a"), *_list_shared_libraries(toolchain)]
    return subprocess.call([zig, "wasm-ld", *_SHARED_LIBRARY_FLAGS, *exports, *inputs, *libraries, "-o", output])


def _create_cargo_environment(toolchain: Toolchain, temporary_directory: Path) -> dict[str, str]:
    directory = toolchain.cache / "rust"
    directory.mkdir(exist_ok=True)
    # The paths and times of these files are part of Cargo's fingerprints, so they are written once.
    files = {
        # The interpreter's shared libc takes the place of Rust's static one.
        "libc.a": "!<arch>\n",
        "libunwind.a": "!<arch>\n",
        "pyo3-config.txt": f"implementation=CPython\nversion={GUEST_VERSION}\nshared=true\nabi3=false\n"
        "pointer_width=32\nbuild_flags=\nsuppress_build_script_link_lines=true\n",
    }
    for name, content in files.items():
        if not (directory / name).exists():
            (directory / name).write_text(content)
    link_arguments = [
        "--skip-wit-component",
        "--export=__dso_handle",
        *_SHARED_LIBRARY_FLAGS,
        *_list_shared_libraries(toolchain),
    ]
    flags = ["-Crelocation-model=pic", "-Clink-self-contained=n", f"-Lnative={directory}"]
    flags += [f"-Clink-arg={argument}" for argument in link_arguments]
    # Build scripts and procedural macros run on this machine, and need its own compilers.
    excluded = ("CC", "CXX", "AR", "CFLAGS", "CARGO", "CARGO_BUILD_TARGET", "RUSTFLAGS", "PYO3_ENVIRONMENT_SIGNATURE")
    return {name: value for name, value in os.environ.items() if name not in excluded} | {
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "CARGO_TARGET_DIR": str(directory / "target"),
        # Link-time optimization would internalize symbols that a shared library must import.
        "CARGO_PROFILE_RELEASE_LTO": "off",
        "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
        "CARGO_PROFILE_RELEASE_OPT_LEVEL": "s",
        "CARGO_PROFILE_RELEASE_STRIP": "debuginfo",
        "PYO3_CONFIG_FILE": str(directory / "pyo3-config.txt"),
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        # A PyO3 release that predates the guest's Python refuses it otherwise.
        "PYO3_USE_ABI3_FORWARD_COMPATIBILITY": "1",
        "TARGET_CC": str(temporary_directory / "cc"),
        "TARGET_CXX": str(temporary_directory / "c++"),
        "TARGET_AR": str(temporary_directory / "ar"),
    }


def _run_cargo(toolchain: Toolchain, temporary_directory: Path, arguments: list[str]) -> int:
    cargo = shutil.which("cargo")
    if cargo is None:
        raise BuildError(MISSING_CARGO)
    if arguments[:1] not in (["rustc"], ["build"]):
        return subprocess.call([cargo, *arguments])
    if not Path(run_command("rustc", "--print", "target-libdir", "--target", _RUST_TARGET).strip()).is_dir():
        run_command("rustup", "target", "add", _RUST_TARGET)
    # What follows `--` is for the build machine's linker.
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if "--target" in options:
        del options[options.index("--target") : options.index("--target") + 2]
    environment = _create_cargo_environment(toolchain, temporary_directory)
    command = [cargo, *options, "--target", _RUST_TARGET]
    if options[0] == "rustc":
        # The path is new each time, so Cargo links again even if the crate is unchanged.
        command += ["--", f"-Clink-arg=-Map={temporary_directory / _LINKER_MAP}"]
    status = _forward_messages(command, environment, temporary_directory)
    if status != 0 and "--manifest-path" in options:
        # A lock file may pin a release of the `libc` crate that lacks declarations for WASI.
        manifest = options[options.index("--manifest-path") + 1]
        update = subprocess.run([cargo, "update", "libc", "--manifest-path", manifest], capture_output=True, text=True)
        if "Updating libc" in update.stderr:
            print(RETRY_MARKER, file=sys.stderr, flush=True)
            return _forward_messages(command, environment, temporary_directory)
    return status


def _forward_messages(command: list[str], environment: dict[str, str], temporary_directory: Path) -> int:
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            (temporary_directory / COMPILER_STARTED).touch()
            print(_rename_artifacts(line, temporary_directory), end="", flush=True)
    return process.returncode


def _rename_artifacts(line: str, temporary_directory: Path) -> str:
    """Backends look in Cargo's messages for a library with this machine's suffix."""
    for quoted_path in set(re.findall(r'"[^"]+\.wasm"', line)):
        path = Path(json.loads(quoted_path))
        copy = temporary_directory / f"lib{path.stem}.so"
        linker_map = (
            (temporary_directory / _LINKER_MAP).read_text() if (temporary_directory / _LINKER_MAP).exists() else ""
        )
        copy.write_bytes(path.read_bytes() + encode_thread_locals(linker_map))
        line = line.replace(quoted_path, json.dumps(str(copy)))
    return line


def main() -> None:
    toolchain, temporary_directory = Toolchain(Path(sys.argv[1])), Path(sys.argv[2])
    program, *arguments = sys.argv[3:]
    try:
        if program == "cargo":
            sys.exit(_run_cargo(toolchain, temporary_directory, arguments))
        sys.exit(_run_c_program(toolchain, temporary_directory, program, arguments))
    except BuildError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
