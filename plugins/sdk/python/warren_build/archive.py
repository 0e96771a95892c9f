"""The archives that become a plugin's `warren:files` sections."""

import tarfile
from collections.abc import Mapping
from pathlib import Path

import zstandard


def write_archive(output_path: Path, mounts: Mapping[str, Path], compression_level: int) -> None:
    """`mounts` gives the directory for each top-level path of the guest. Owners and times are left out."""
    with (
        zstandard.ZstdCompressor(compression_level).stream_writer(output_path.open("wb")) as output,
        tarfile.open(fileobj=output, mode="w|", format=tarfile.GNU_FORMAT) as archive,
    ):
        for mount, root in mounts.items():
            for path in sorted(filter(Path.is_file, root.rglob("*"))):
                entry = tarfile.TarInfo(f"{mount}/{path.relative_to(root)}")
                entry.size = path.stat().st_size
                with path.open("rb") as content:
                    archive.addfile(entry, content)
