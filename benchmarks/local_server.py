"""What each setting of the local server is worth. The same conversations are sent to every variant.

python -m benchmarks.local_server [--model HUB_NAME] [--quantization Q4_0] [--requests N] [--only WORD ...]
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

import psutil

from toolmaze.environment import Environment, reference_agent
from toolmaze.llm import Request, json_format
from toolmaze.llm.local.server import ENVIRONMENT, TUNING, running
from toolmaze.llm.local.settings import QUANTIZATIONS
from toolmaze.llm.local.weights import converted
from toolmaze.prompts import system_prompt
from toolmaze.records import Json, ModelSettings, Trial
from toolmaze.suites import generate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_PER_SLOT = 2048
TIMINGS = ("prompt_n", "prompt_ms", "predicted_n", "predicted_ms")


class Variant(NamedTuple):
    server: Json = {}
    request: Json = {}
    quantization: str | None = None  # None: the one that the command names
    threads: int = 1
    environment: dict[str, str] = ENVIRONMENT


VARIANTS = {
    "as shipped": Variant(),
    "no prompt reuse": Variant(request={"cache_prompt": False}),
    "a slot for each mode": Variant({"n_parallel": 5}),
    "flash attention, batch 512": Variant({"flash_attn_type": 1, "n_ubatch": 512}),
    "no speculation": Variant({"speculative": {}}),
    "no grammar": Variant(request={"response_format": {"type": "text"}}),
    "Q4_0": Variant(quantization="Q4_0"),
    "F16": Variant(quantization="F16"),
    "2 threads": Variant(threads=2),
    "2 threads, spinning": Variant(threads=2, environment={}),
}


class Turn(NamedTuple):
    mode: str
    body: Json


def workload() -> list[Turn]:
    """Each distinct request of one task's modes. Scripted, so that no variant changes what is asked."""
    turns: dict[str, Turn] = {}
    system = {"role": "system", "content": system_prompt("standard")}
    for scenario in generate("short", tasks_per_level=1, levels=("C2",)):
        environment = Environment(Trial(scenario=scenario, agent="careful"))
        tools = [tool.openai() for tool in environment.toolbox.tools]
        episode = environment.finish(answer=reference_agent("careful", scenario)(environment.toolbox))
        for index, message in enumerate(episode.messages):
            if message["role"] == "assistant":
                request = Request(ModelSettings(name="local"), [system, *episode.messages[:index]], tools)
                body = {
                    "messages": json_format.messages_for(request),
                    "response_format": json_format.response_format(tools),
                    "temperature": 0,
                    "max_tokens": 60,
                }
                turns.setdefault(request.key, Turn(scenario.mode, body))
    return list(turns.values())


def measure(
    model: str, quantization: str, variant: Variant, turns: Sequence[Turn]
) -> tuple[float, float, list[Json]]:
    """The server's CPU seconds, the elapsed seconds, and a reply for each turn."""
    threads = {"n_threads": variant.threads}
    parameters: Json = TUNING | variant.server | {"cpuparams": threads, "cpuparams_batch": threads}
    parameters["enable_reasoning"] = 0
    parameters["n_ctx"] = CONTEXT_PER_SLOT * parameters["n_parallel"]
    clients: dict[str, list[int]] = {}
    for index, turn in enumerate(turns):
        clients.setdefault(turn.mode if parameters["n_parallel"] > 1 else "", []).append(index)
    replies: dict[int, Json] = {}
    file, _ = converted(model, variant.quantization or quantization)
    with running(file, parameters, variant.environment) as address:

        def send(indexes: list[int]) -> None:
            for index in indexes:
                body = json.dumps(turns[index].body | variant.request).encode()
                with build_opener(ProxyHandler({})).open(f"{address}/v1/chat/completions", body) as reply:
                    replies[index] = json.load(reply)

        server = max(psutil.Process().children(), key=psutil.Process.create_time)
        cpu, start = sum(server.cpu_times()[:2]), time.monotonic()
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(send, clients.values()))
        return (
            sum(server.cpu_times()[:2]) - cpu,
            time.monotonic() - start,
            [replies[i] for i in sorted(replies)],
        )


def token_costs(cpu: float, replies: Sequence[Json]) -> tuple[float, float]:
    """CPU milliseconds to read a token and to write one: the CPU time, split as the server's clock was."""
    total = Counter[str]()
    for reply in replies:
        total.update({key: reply["timings"][key] for key in TIMINGS})
    share = 1000 * cpu / (total["prompt_ms"] + total["predicted_ms"])
    reading, writing = (share * total[f"{part}_ms"] / total[f"{part}_n"] for part in ("prompt", "predicted"))
    return reading, writing


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--only", nargs="+", default=[""], help="variants whose names hold one of these")
    parser.add_argument("--quantization", default=QUANTIZATIONS[0], choices=QUANTIZATIONS)
    parser.add_argument("--requests", type=int, help="send only the first so many")
    options = parser.parse_args(arguments)
    turns = workload()[: options.requests]
    print(f"{options.model}: {len(turns)} requests\n")
    print("| Variant | CPU s | Against shipped | Elapsed s | Tokens read | Tokens written ", end="")
    print("| ms to read one | ms to write one | Same replies |")
    print("|---" * 9 + "|")
    shipped: tuple[float, list[str]] | None = None
    for name, variant in VARIANTS.items():
        if shipped and not any(word in name for word in options.only):
            continue
        cpu, elapsed, replies = measure(options.model, options.quantization, variant, turns)
        texts = [reply["choices"][0]["message"]["content"] for reply in replies]
        shipped = shipped or (cpu, texts)
        read, written = (sum(r["timings"][key] for r in replies) for key in ("prompt_n", "predicted_n"))
        same = sum(ours == theirs for ours, theirs in zip(texts, shipped[1], strict=True))
        reading, writing = token_costs(cpu, replies)
        print(
            f"| {name} | {cpu:.1f} | {cpu / shipped[0]:.2f} | {elapsed:.0f} | {read:,} | {written:,} "
            f"| {reading:.0f} | {writing:.0f} | {same} of {len(texts)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
