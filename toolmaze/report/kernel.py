"""Runs notebooks through papermill, on a kernel that is this very interpreter."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from toolmaze.errors import Unfinished, UserError
from toolmaze.records import Json
from toolmaze.report import NOTEBOOK_FOLDER

_START_SECONDS = 300
_LONGEST_SOCKET_PATH = 90
_START = """\
import gc, os, sys
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on small matrices, further threads only spin
sys.path = list(filter(None, sys.path))  # IPython puts the current folder back, after the libraries
gc.set_threshold(1_000_000)  # modules and episodes are many small objects that live to the end
import pandas
pandas.options.mode.string_storage = "python"  # quicker than Arrow's, on frames of a report's size
from ipykernel.kernelapp import launch_new_instance
launch_new_instance()
"""
# Frozen objects are spared the collection that `reset` makes, which would visit every library's each time.
_FORGET = """\
import gc, sys
gc.freeze()
if "matplotlib" in sys.modules:
    sys.modules["matplotlib"].rc_file_defaults()
get_ipython().reset()
"""
_OUR_ERRORS = {error.__name__: error for error in (UserError, Unfinished)}


class NotebookFailed(Exception):
    """A notebook stopped at something other than one of our own two errors."""


class Kernel(AsyncKernelManager):
    """One process for several notebooks, so that libraries load and episodes are scored only once."""

    _clients: tuple[AsyncKernelClient, ...] = ()

    def client(self, **settings: Any) -> AsyncKernelClient:  # type: ignore[override]
        # papermill leaves a client open when the kernel is not its own.
        self._clients = (*self._clients, super().client(**settings))
        return self._clients[-1]

    @contextmanager
    def _passing_on_interrupts(self) -> Iterator[None]:
        """Ctrl-C goes to the running cell, so that a sweep and papermill end in order. A second one kills."""
        if os.name != "posix" or threading.current_thread() is not threading.main_thread():
            yield
            return
        presses = 0

        def pass_on(*_: object) -> None:
            nonlocal presses
            presses += 1
            self.provisioner.process.send_signal(signal.SIGINT if presses == 1 else signal.SIGKILL)  # type: ignore[union-attr]

        earlier = signal.signal(signal.SIGINT, pass_on)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, earlier)
            if presses:
                raise KeyboardInterrupt

    def run(self, notebook: Any, copy: Path, parameters: Json) -> None:
        """Executes `notebook` into `copy`. The next notebook sees none of its variables or styles."""
        try:
            with self._passing_on_interrupts():
                papermill.execute_notebook(
                    notebook,
                    str(copy).replace("{", "{{").replace("}", "}}"),  # papermill takes it for a format string
                    parameters,
                    kernel_name=NATIVE_KERNEL_NAME,
                    language="python",
                    km=self,
                    progress_bar=False,
                    request_save_on_cell_execute=False,
                    start_timeout=_START_SECONDS,
                )
            run_sync(self._clients[-1].execute_interactive)(_FORGET, silent=True)
        except papermill.PapermillExecutionError as error:
            if error.ename in _OUR_ERRORS:
                raise _OUR_ERRORS[error.ename](error.evalue) from None
            cause = " ".join(f"{error.ename}: {error.evalue}".split())[:300].rstrip(".: ")
            raise NotebookFailed(f"stopped in cell {error.exec_count} with {cause}.") from None
        except DeadKernelError:
            raise Unfinished(
                f"The kernel of {copy.name} died, perhaps for lack of memory. Run the command again."
            ) from None
        finally:
            for client in self._clients:
                client.stop_channels()
            self._clients = ()


@contextmanager
def started(copies: Path = Path(), *, progress_to_terminal: bool = False) -> Iterator[Kernel]:
    """A kernel in the current folder, for notebooks that are saved in `copies`.

    With `progress_to_terminal`, its stderr is this process's.
    """
    arguments = ["--HistoryManager.enabled=False", "--IPKernelApp.log_level=ERROR"]
    if progress_to_terminal:
        arguments += [
            "--IPKernelApp.capture_fd_output=False",
            "--IPKernelApp.exec_lines=import sys; sys.stderr = sys.__stderr__",
        ]
    with tempfile.TemporaryDirectory() as private:
        sockets = Path(private) / "kernel"
        # With no folders to search, the only kernel is ipykernel's own, whatever the user has installed.
        kernel = Kernel(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), connection_file=f"{sockets}.json"
        )
        kernel.kernel_spec.argv = [sys.executable, "-c", _START, "-f", "{connection_file}"]  # type: ignore[union-attr]
        if os.name == "posix" and len(bytes(sockets)) <= _LONGEST_SOCKET_PATH:
            kernel.transport, kernel.ip = "ipc", str(sockets)
        run_sync(kernel.start_kernel)(
            extra_arguments=arguments, env=os.environ | {NOTEBOOK_FOLDER: str(copies.resolve())}
        )
        try:
            yield kernel
        finally:
            run_sync(kernel.shutdown_kernel)()
