"""Resolves a project's dependencies for the guest's Python version and platform."""

import ast
import sys
import tempfile
import tomllib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .toolchain import GUEST_VERSION, PIP, UV, BuildError, run_command

_GUEST_MARKERS = {
    "implementation_name": "cpython",
    "implementation_version": f"{GUEST_VERSION}.0",
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_release": "0.0.0",
    "platform_system": "wasi",
    "platform_version": "0.0.0",
    "python_full_version": f"{GUEST_VERSION}.0",
    "python_version": GUEST_VERSION,
    "sys_platform": "wasi",
}


class NoSourceError(BuildError):
    pass


@dataclass(frozen=True)
class Package:
    name: str
    #: None for a URL or a path, whose content can change.
    version: str | None
    #: As an installer takes it.
    requirement: str
    #: The packages that depend on this one. Empty if the project lists it.
    dependents: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name} {self.version or ''}".strip()


class Resolver:
    """uv, with the indexes that pip is configured for and those that the project names."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self._pip_settings = _read_pip_settings()
        self._environment = {"UV_PYTHON": sys.executable, "UV_SYSTEM_CERTS": "1", "UV_NO_PROGRESS": "1"}
        if certificate := self._pip_settings.get("cert"):
            self._environment["SSL_CERT_FILE"] = certificate
        #: Lines of a requirements file.
        self._index_options: list[str] = []

    def run_uv(self, *arguments: str | Path) -> str:
        # The first index that has a package is preferred, so that one with WASI wheels decides the version.
        command = (UV, "pip", *arguments, "--index-strategy", "unsafe-first-match")
        return run_command(*command, cwd=self.project, environment=self._environment)

    @contextmanager
    def write_requirements(self, requirements: Sequence[str]) -> Iterator[Path]:
        """A requirements file for pip or uv, with the index options."""
        with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as file:
            file.write("\n".join([*self._index_options, *requirements]))
            file.flush()
            yield Path(file.name)

    @contextmanager
    def write_project_requirements(self) -> Iterator[list[str | Path]]:
        """The files that list the project's own dependencies."""
        with self.write_requirements(read_dependencies(self.project)) as listed:
            yield [listed, *(name for name in ["requirements.txt"] if (self.project / name).exists())]

    def resolve_packages(self) -> list[Package]:
        self._index_options = list(self._translate_pip_settings())
        with self.write_project_requirements() as files:
            # uv has no WASI platform, so it resolves for all platforms and the markers are evaluated here.
            output = self.run_uv(
                *("compile", *files, "--universal", "--python-version", GUEST_VERSION, "--no-header"),
                *("--annotation-style", "line", "--emit-index-url", "--emit-find-links"),
            )
        lines = [line.strip() for line in output.splitlines()]
        emitted_options = [line for line in lines if line.startswith("--")]
        self._index_options = emitted_options + [option for option in self._index_options if option == "--no-index"]
        packages = (_parse_package(line) for line in lines if line and not line.startswith(("#", "--")))
        return [package for package in packages if package]

    def locate_source(self, package: Package) -> str:
        """A requirement for the package's sdist. By name, pip would skip one that excludes this machine's Python."""
        if package.version is None:
            return package.requirement
        with self.write_requirements([package.requirement]) as requirements:
            options = ("--no-deps", "--universal", "--python-version", GUEST_VERSION, "--format", "pylock.toml")
            (locked,) = tomllib.loads(self.run_uv("compile", requirements, *options))["packages"]
        if "sdist" not in locked:
            raise NoSourceError("it is published only as machine code, with no sdist")
        sdist = locked["sdist"]
        url = sdist.get("url") or (self.project / sdist["path"]).as_uri()
        digest = sdist.get("hashes", {}).get("sha256")
        return f"{package.name} @ {url}" + (f"#sha256={digest}" if digest else "")

    def _translate_pip_settings(self) -> Iterator[str]:
        requirements = self.project / "requirements.txt"
        # The NUL bytes are those of UTF-16.
        words = (
            requirements.read_bytes().replace(b"\0", b"").replace(b"=", b" ").split() if requirements.exists() else []
        )
        if "index-url" in self._pip_settings and not {b"-i", b"--index-url"} & set(words):
            yield f"--index-url {self._pip_settings['index-url']}"
        if self._pip_settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            yield "--no-index"
        for url in self._pip_settings.get("extra-index-url", "").split():
            yield f"--extra-index-url {url}"
        for location in self._pip_settings.get("find-links", "").split():
            # pip ignores a missing directory, and uv fails.
            if urlsplit(location).scheme or (self.project / location).exists():
                yield f"--find-links {location}"
        self._environment["UV_INSECURE_HOST"] = self._pip_settings.get("trusted-host", "")


def read_dependencies(project: Path) -> list[str]:
    manifest = project / "pyproject.toml"
    try:
        table = tomllib.loads(manifest.read_text("utf-8-sig")) if manifest.exists() else {}
    except ValueError as error:
        raise BuildError(f"cannot read pyproject.toml: {error}") from None
    dependencies = table.get("project", {}).get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(item, str) for item in dependencies):
        raise BuildError("project.dependencies in pyproject.toml must be a list of strings")
    return dependencies


def find_dependency_chain(package: Package, packages: Sequence[Package]) -> list[str]:
    """The shortest path from one of the project's own dependencies to `package`."""
    dependents = {item.name: item.dependents for item in packages}
    chains = deque([[package.name]])
    visited = {package.name}
    while chains:
        chain = chains.popleft()
        if not dependents[chain[0]]:
            return chain
        names = [name for name in dependents[chain[0]] if name in dependents and name not in visited]
        visited.update(names)
        chains.extend([name, *chain] for name in names)
    return [package.name]


def _read_pip_settings() -> dict[str, str]:
    """By option name. An environment variable overrides `[install]`, which overrides `[global]`."""
    settings = dict(line.split("=", 1) for line in run_command(*PIP, "config", "list").splitlines())
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in settings.items()
        if key.startswith(section)
    }


def _parse_package(line: str) -> Package | None:
    """Reads `REQUIREMENT ; MARKER  # via A, B`. None if the guest does not need it."""
    text, _, annotation = line.partition("# via ")
    requirement, _, marker = (part.strip() for part in text.removeprefix("-e ").partition(" ; "))
    if marker and not Marker(marker).evaluate(_GUEST_MARKERS):
        return None
    dependents = tuple(annotation.split(", "))
    if any(name.startswith("-r ") for name in dependents):
        dependents = ()
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        return Package(Path(requirement).name, None, requirement, dependents)
    version = next((specifier.version for specifier in parsed.specifier), None)
    return Package(canonicalize_name(parsed.name), version, requirement, dependents)
