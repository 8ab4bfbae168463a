"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in a process of its own."""

import os
import pkgutil
import platform
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules([str(FOLDER)]) if not module.name.startswith("_")]
    if unknown := [name for name in sys.argv[1:] if name not in known]:
        print(f"There is no benchmark '{unknown[0]}'. Choose from {', '.join(known)}.", file=sys.stderr)
        return 2
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    failed = []
    for name in sys.argv[1:] or known:
        print(f"\n== {name} (load average {os.getloadavg()[0]:.1f})", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=FOLDER.parent).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed, or missed a target: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
