"""A script that runs a server and ends it, with all that it started, once the given parent is gone.

A server should leave when its input closes, but one that is busy or careless outlives a `kill -9`.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def main(parent: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}.")
    signal.signal(signal.SIGTERM, lambda *_: None)  # it goes to the whole group, and the server may tidy up
    while os.getppid() == parent and server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(0.2)
    with suppress(subprocess.TimeoutExpired):
        server.wait(0.5)
    if os.getpgrp() == os.getpid():  # the MCP client gave this script a group of its own
        os.killpg(0, signal.SIGKILL)
    server.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
