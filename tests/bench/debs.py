"""Makes the root of an image from Debian's packages. Nothing is installed or started here."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

HOME_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("LAB_CACHE") or HOME_CACHE / "bailiff-lab")
PACKAGES = ["redis-server", "postgresql", "default-jre-headless"]
# Large, and needed only to install a package, to translate it, or for PostgreSQL's JIT.
UNUSED_PACKAGES = re.compile(r"libllvm|libz3|perl|locales|libc-l10n")
UNUSED_FOLDERS = ("./usr/share/doc", "./usr/share/man", "./usr/share/locale", "*/bitcode")


def with_dependencies(packages: list[str]) -> list[str]:
    """What apt would install on a machine that has nothing."""
    simulate = "apt-get install --simulate --no-install-recommends -o Dir::State::status=/dev/null"
    plan = subprocess.check_output([*simulate.split(), *packages], text=True)
    names = re.findall(r"(?m)^Inst (\S+)", plan)
    return [name for name in names if not UNUSED_PACKAGES.search(name)]


def unpack(packages: list[str]) -> Path:
    """A folder in the lab's cache with the packages, and with busybox for a shell and its tools."""
    root = CACHE / f"root-{zlib.crc32(' '.join(packages).encode())}"
    if (root / "complete").exists():
        return root
    print(f"unpacking {' '.join(packages)} into {root}", file=sys.stderr)
    shutil.rmtree(root, ignore_errors=True)
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    with tempfile.TemporaryDirectory() as debs:
        download = ["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root"]
        names = with_dependencies([*packages, "busybox-static"])
        subprocess.run([*download, *names], check=True, cwd=debs)
        extract = ["tar", "-x", "--keep-directory-symlink", "-C", str(root)]
        extract += [f"--exclude={folder}" for folder in UNUSED_FOLDERS]
        for deb in Path(debs).iterdir():
            files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", deb])
            subprocess.run(extract, check=True, input=files)
    for applet in subprocess.check_output([root / "bin/busybox", "--list"], text=True).split():
        if not os.path.lexists(root / "bin" / applet):
            (root / "bin" / applet).symlink_to("busybox")
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("app:x:1000:1000::/tmp:/bin/sh\n")
    (root / "complete").touch()
    return root


if __name__ == "__main__":
    unpack(PACKAGES)
