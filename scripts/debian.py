"""Installing Debian packages, where that needs no password. `python -m scripts.debian NAME...`"""

import os
import shutil
import subprocess
import sys


def install(*packages: str) -> None:
    if shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
        apt = ["sudo", "--non-interactive"] * (os.geteuid() != 0) + ["apt-get", "-qq"]
        subprocess.run([*apt, "update"])
        subprocess.run(
            [*apt, "install", "--yes", "--no-install-recommends", *packages],
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        )


if __name__ == "__main__":
    install(*sys.argv[1:])
