"""`python download_python.py VERSION DIRECTORY` unpacks conda-forge's CPython in `DIRECTORY/python`."""

import asyncio
import sys
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract


async def download_python(version: str, directory: Path) -> None:
    gateway = rattler.Gateway(cache_dir=directory / "repodata")
    results = await gateway.query(["conda-forge"], ["linux-64"], [f"python {version}.*"], recursive=False)
    # A build whose name ends in `t` is free-threaded, and the guest's is not.
    records = [record for records in results for record in records if not str(record.build).endswith("t")]
    record = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(rattler.Client(), record.url, directory / "python", record.sha256)


asyncio.run(download_python(sys.argv[1], Path(sys.argv[2])))
