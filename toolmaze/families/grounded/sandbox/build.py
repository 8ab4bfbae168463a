"""Builds the guest interpreter once, into the user's cache."""

import platform
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from toolmaze.errors import UserError, missing_extra
from toolmaze.paths import cache_folder
from toolmaze.records import content_id

_PACKAGES = ("wasmtime", "componentize-py")
_GUEST = Path(__file__).with_name("guest.py")
_INTERFACE = "package toolmaze:sandbox; world sandbox { export run: func(job: string) -> string; }"
_COMPONENTIZE = "import sys, componentize_py; sys.argv[0] = 'componentize-py'; componentize_py.script()"


def interpreter() -> Path:
    """The compiled interpreter's file."""
    try:
        versions = [metadata.version(package) for package in _PACKAGES]
    except metadata.PackageNotFoundError:
        raise missing_extra("The grounded suite's sandbox", "grounded") from None
    key = content_id([versions, sys.platform, platform.machine(), _GUEST.read_text(encoding="utf-8")])
    target = cache_folder().absolute() / "sandbox" / f"{key}.cwasm"
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.exists():
                    _build(target)
        except OSError as error:
            raise UserError(
                f"The sandbox cannot be built in {target.parent} ({error.strerror}). "
                "Set TOOLMAZE_CACHE to a writable folder with 200 MB free."
            ) from None
    return target


def _build(target: Path) -> None:
    import wasmtime
    from wasmtime.component import Component

    print("Building the Python sandbox. This happens once and takes about a minute.", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        work = Path(name)
        shutil.copy(_GUEST, work)
        (work / "sandbox.wit").write_text(_INTERFACE)
        arguments = ["-d", "sandbox.wit", "-w", "sandbox", "componentize", "guest", "-o", "guest.wasm"]
        command = [sys.executable, "-c", _COMPONENTIZE, *arguments]
        built = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
        if built.returncode:
            cause = built.stderr.strip().rpartition("\n")[2]
            raise UserError(f"The sandbox did not build ({cause}). Run: pip install -U {' '.join(_PACKAGES)}")
        component = Component.from_file(wasmtime.Engine(), str(work / "guest.wasm"))
        (work / "compiled").write_bytes(component.serialize())
        (work / "compiled").replace(target)
