"""The default model itself. The first run downloads it."""

import re
import shutil
import subprocess
import time

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import toolmaze
from tests.support.tiny_models import post
from toolmaze.llm.local import serve
from toolmaze.llm.local.weights import converted
from toolmaze.records import ModelSettings

GRANITE = "ibm-granite/granite-4.0-350m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def played(out, **settings):
    scenarios = toolmaze.generate("short", tasks_per_level=1, levels=["C1"], modes=["P0"])
    settings |= {"temperature": 0, "max_tokens": 200, "concurrency": 1, "preflight": False}
    (episode,) = toolmaze.run(scenarios, out=out, **settings).episodes
    assert episode.usage.prompt_tokens > episode.usage.completion_tokens > 0
    return episode


def test_the_default_model_solves_a_clean_task(tmp_path):
    """Two calls, the second with a value from the first: noise cannot pass for this."""
    episode = played(tmp_path, model=f"local/{GRANITE}", max_steps=6)
    assert toolmaze.score(episode).success, episode.messages
    assert len(episode.events) >= 2


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on PATH")
def test_a_real_llama_server_plays_through_api_base(tmp_path):
    log = tmp_path / "server.log"
    options = "--host 127.0.0.1 --port 0 --jinja --ctx-size 4096 --parallel 1 --threads 1"
    command = ["llama-server", "--model", converted(SMOL, "Q8_0")[0], *options.split()]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not (ready := re.search(r"listening on (http://\S+)", log.read_text(errors="replace"))):
                assert server.poll() is None, log.read_text(errors="replace")
                time.sleep(0.2)
            settings = {"api_base": f"{ready[1]}/v1", "tool_format": "json", "max_steps": 1}
            episode = played(tmp_path / "run", model="openai/smol", **settings)
            assert episode.events[0].tool in episode.scenario.tool_names
        finally:
            server.kill()


@pytest.mark.parametrize("name", [GRANITE, SMOL])
def test_text_is_split_as_by_the_publishers_tokenizer(name):
    texts = [
        *(scenario.request for scenario in toolmaze.generate("short", tasks_per_level=3, modes=["P0"])),
        '<tool_call>\n{"name": "get_x", "arguments": {"n": -1234567.5, "on": "2027-06-22"}}\n</tool_call>',
        "<|im_start|>user\nI'LL pay  €1,250 in Zürich, 東京 🙂\r\n\n\t ok<|im_end|><|end_of_text|>",
    ]
    with serve(ModelSettings(name=f"local/{name}")) as server:
        file = hf_hub_download(name, "tokenizer.json", revision=server.provenance["revision"])
        publishers = Tokenizer.from_file(file)
        for text in texts:
            tokens = post(server.api_base.removesuffix("v1") + "tokenize", content=text)["tokens"]
            assert tokens == publishers.encode(text).ids, text
