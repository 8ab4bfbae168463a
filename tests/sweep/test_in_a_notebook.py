"""What a run looks like in a real kernel."""

import inspect

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

import toolmaze
from toolmaze import Selection
from toolmaze.store import RunFolder
from toolmaze.sweep import Config


@pytest.fixture(scope="module")
def cell():
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(300)

    def execute(code):
        """What the cell shows, by the kind of output."""
        shown = dict.fromkeys(["stdout", "stderr", "result", "error"], "")

        def collect(message):
            content = message["content"]
            shown[content.get("name", "stdout")] += content.get("text", "")
            shown["result"] += content.get("data", {}).get("text/plain", "")
            shown["error"] += "\n".join(content.get("traceback", ()))

        client.execute_interactive(code, output_hook=collect, timeout=300)
        return shown

    execute("import toolmaze; scenarios = toolmaze.generate('short', tasks_per_level=1, modes='P0')")
    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_scenarios_and_mistakes_are_brief(cell):
    assert cell("scenarios")["result"].startswith("<4 scenarios of 4 tasks")
    assert "hidden" not in cell("scenarios[0]")["result"]
    error = cell("toolmaze.generate('long')")["error"]
    assert error.startswith("UserError: ") and "\n" not in error


IMPATIENT = """
import os, signal, time
played = []
def agent(toolbox):
    played.append(toolbox.request)
    if len(played) == 3:
        os.kill(os.getpid(), signal.SIGINT)  # as the notebook's stop button does
        while True:
            time.sleep(0.01)
    return "Done."
agent.toolmaze_version = 1
"""


def test_the_bar_is_in_the_cell_and_an_interrupted_run_resumes(cell, tmp_path):
    cell(IMPATIENT)
    run = f"toolmaze.run(scenarios, agent=agent, concurrency=1, out={str(tmp_path)!r});"
    stopped = cell(run)
    assert stopped["error"].startswith("Interrupted: ") and "\n" not in stopped["error"]
    resumed = cell(run)
    assert "4/4 episodes" in resumed["stdout"] and cell("len(played)")["result"] == "5"
    assert not (stopped["stderr"] or resumed["stderr"] or resumed["error"])
    assert len(RunFolder(tmp_path).scored_ids()) == 4


def test_help_lists_every_option():
    inner = {"format", "selection", "models", "agents", "prompts", "label"}
    options = Config.model_fields.keys() - inner
    assert [key for key in options if key not in inspect.getdoc(toolmaze.run)] == []
    assert [key for key in Selection.model_fields if key not in inspect.getdoc(toolmaze.generate)] == []
