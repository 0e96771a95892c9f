"""Assembles all that a project's build mounts and bundles, apart from the project and the SDK.

The output directory holds `site-packages`, `data`, `archives`, and `environment.json`, which is written last.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .packages import PackageInstaller, PreparedPackage
from .resolver import Package, Resolver, find_dependency_chain, read_dependencies
from .runtime import prepare_runtime
from .toolchain import EXTENSION_SUFFIX, BuildError, Toolchain, report_progress
from .wasm import read_thread_locals
from .wheels import get_failure_log

_DOWNLOAD_CONCURRENCY = 8
#: Projects name this path in pyproject.toml, for pytest and for editors.
_NATIVE_PACKAGES = ".warren/packages/lib/site-packages"


def prepare_environment(toolchain: Toolchain, project: Path, output_directory: Path) -> None:
    prepare_runtime(toolchain)
    fingerprint = _compute_fingerprint(toolchain, project)
    state_path = output_directory / "environment.json"
    state = json.loads(state_path.read_text()) if state_path.exists() else {}
    if state.get("fingerprint") != fingerprint or not all(map(os.path.exists, state["required_paths"])):
        shutil.rmtree(output_directory, ignore_errors=True)
        shutil.rmtree(project / _NATIVE_PACKAGES, ignore_errors=True)
        (output_directory / "site-packages").mkdir(parents=True)
        (output_directory / "archives").mkdir()
        (output_directory / "data").symlink_to(toolchain.runtime / "data")
        _link_file(toolchain.runtime / "files.tar.zst", output_directory / "archives/python.tar.zst")
        state = {"fingerprint": fingerprint, "required_paths": [], "unavailable": [], "thread_locals": {}}
        if read_dependencies(project) or (project / "requirements.txt").exists():
            _install_dependencies(toolchain, project, output_directory, state)
        state_path.write_text(json.dumps(state))
    for package in state["unavailable"]:
        report_progress(f"warning: {package['reason']}. An agent that never calls its native code is not affected.")
        report_progress(f"  {package['error']}")


def _compute_fingerprint(toolchain: Toolchain, project: Path) -> str:
    """Covers the index settings too, since a new index may have a wheel for a package that failed to compile."""
    files = [project / "pyproject.toml", *sorted(project.glob("*requirements*.txt"))]
    contents = [path.read_bytes() for path in files if path.is_file()]
    variables = sorted(item for item in os.environ.items() if item[0].startswith(("PIP_", "UV_")))
    return hashlib.sha256(repr([contents, variables, toolchain.cache]).encode()).hexdigest()


def _install_dependencies(toolchain: Toolchain, project: Path, output_directory: Path, state: dict[str, Any]) -> None:
    report_progress("Resolving the project's dependencies")
    resolver = Resolver(project)
    packages = resolver.resolve_packages()
    report_progress(f"Fetching {len(packages)} package{'' if len(packages) == 1 else 's'}")
    toolchain.packages.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=toolchain.packages, prefix=".staging-") as staging:
        installer = PackageInstaller(toolchain, resolver, Path(staging))
        with ThreadPoolExecutor(_DOWNLOAD_CONCURRENCY) as executor:
            pure_packages = list(executor.map(installer.install_pure_package, packages))
        # One at a time, since each compiler uses every core.
        pairs = zip(packages, pure_packages, strict=True)
        prepared_packages = [pure or installer.install_native_package(package) for package, pure in pairs]
        installer.complete_packages(prepared_packages)
        for prepared in prepared_packages:
            state["thread_locals"] |= _link_package(prepared, output_directory)
            if prepared.error:
                state["unavailable"].append(_describe_unavailable(prepared, packages))
                if prepared.error.is_permanent:
                    state["required_paths"].append(str(get_failure_log(toolchain, prepared.package)))
                else:
                    state["fingerprint"] = None
    _install_native_packages(resolver)


def _describe_unavailable(prepared: PreparedPackage, packages: list[Package]) -> dict[str, object]:
    chain = " -> ".join(["the project", *find_dependency_chain(prepared.package, packages)])
    return {
        "reason": f"{prepared.package} cannot be built for WebAssembly ({chain})",
        "error": str(prepared.error),
        # With no wheel to look into, the usual name of its top-level module.
        "modules": prepared.list_missing_modules() or [prepared.package.name.replace("-", "_")],
    }


def _link_file(source: str | Path, target: str | Path) -> None:
    # Packages of one namespace may each have the same file, and writing through a link would alter the cache.
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _link_package(prepared: PreparedPackage, output_directory: Path) -> dict[str, list[list[int]]]:
    """Returns the thread-local variables of each extension module that has any."""
    site_packages = output_directory / "site-packages"
    shutil.copytree(prepared.directory / "files", site_packages, copy_function=_link_file, dirs_exist_ok=True)
    extensions = prepared.directory / "extensions"
    thread_locals = {}
    for path in extensions.rglob("*.wasm"):
        module = path.relative_to(extensions).with_suffix("")
        _link_file(path, site_packages / f"{module}{EXTENSION_SUFFIX}")
        if ranges := read_thread_locals(path.read_bytes()):
            thread_locals[str(module)] = ranges
    _link_file(prepared.archive, output_directory / f"archives/package-{prepared.package.name}.tar.zst")
    return thread_locals


def _install_native_packages(resolver: Resolver) -> None:
    """The plugin does not use these, so a failure does not stop the build."""
    with resolver.write_project_requirements() as files:
        options = [argument for file in files for argument in ("--requirement", file)]
        try:
            resolver.run_uv("install", *options, "--target", resolver.project / _NATIVE_PACKAGES)
        except BuildError as error:
            version = sys.version.split()[0]
            report_progress(f"warning: cannot install the dependencies for tests under Python {version}:\n{error}")
