"""A user's agent. It notes each episode in played.txt, and its provider is down after $EPISODES of them."""

import os
from pathlib import Path

from toolmaze.llm import ProviderError
from toolmaze.toolbox import Toolbox


def solve(toolbox: Toolbox) -> str:
    log = Path("played.txt")
    if log.exists() and len(log.read_text().splitlines()) >= int(os.environ.get("EPISODES", 1000)):
        raise ProviderError("The quota is used up.")
    with log.open("a") as lines:
        lines.write("played\n")
    result = toolbox.call(toolbox.tools[0].name, {})
    if "error" in result:
        toolbox.call("give_up", {"reason": "The first tool failed."})
    return "Done."
