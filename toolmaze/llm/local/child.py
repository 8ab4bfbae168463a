"""The server's process. Run as a script, with llama.cpp's parameters as JSON; prints its address when ready."""

import json
import os
import sys
import threading
import time
from typing import Any


def exit_when_input_closes() -> None:
    os.read(0, 1)  # the system closes the pipe however the parent dies
    os._exit(0)


def assign(target: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            assign(getattr(target, name), value)
        else:
            setattr(target, name, value)


def main(parent: int, parameters: dict[str, Any]) -> None:
    threading.Thread(target=exit_when_input_closes, daemon=True).start()
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever llama.cpp prints goes to the log

    import xllamacpp

    params = xllamacpp.CommonParams()
    assign(params, parameters)
    server = xllamacpp.Server(params)
    print(server.listening_address, file=report, flush=True)
    # A fork of the parent holds the pipe open, so watch the parent too. Windows has no forks.
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), json.loads(sys.argv[2]))
