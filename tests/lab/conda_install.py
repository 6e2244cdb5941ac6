"""`conda_install.py DIR PACKAGE...` installs from conda-forge, on a machine without micromamba."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
