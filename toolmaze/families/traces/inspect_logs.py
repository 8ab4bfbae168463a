"""Reads Inspect's logs as plain records, through Inspect's own reader."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from toolmaze.errors import UserError
from toolmaze.families.traces.fields import Ending, Entry, at, first
from toolmaze.families.traces.splitting import Malformed, parse
from toolmaze.text.files import MEGABYTE

MAX_UNPACKED_MEGABYTES = 2_000
_GRADES = {"C": 1.0, "I": 0.0, "P": 0.5, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def is_json_log(value: Any) -> bool:
    return at(value, "eval", "task") is not None and first(value, "status", "version") is not None


def is_eval_log(path: Path) -> bool:
    """Whether an archive is one of Inspect's. One that unpacks to too much is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, OSError):
        return False
    if sum(member.file_size for member in members) > MAX_UNPACKED_MEGABYTES * MEGABYTE:
        raise UserError(
            f"{path} unpacks to over the limit of {MAX_UNPACKED_MEGABYTES:,} MB. Log fewer samples a file."
        )
    return any(member.filename in ("header.json", "_journal/start.json") for member in members)


def _reward(sample: Any) -> float | None:
    """The first scorer's value. One that is no grade or number is unknown."""
    value = next((score.value for score in (sample.scores or {}).values()), None)
    if isinstance(value, str):
        return _GRADES.get(value, _GRADES.get(value.lower()))
    return float(value) if isinstance(value, int | float) and not math.isnan(value) else None


def _ending(sample: Any, model_calls: list[Any]) -> Ending | None:
    if sample.error:
        is_outage = bool(model_calls and model_calls[-1].error)
        return Ending("provider_error" if is_outage else "agent_error", sample.error.message)
    if sample.limit:
        outcome: Any = "context_overflow" if sample.limit.type == "context" else "step_limit"
        return Ending(outcome, f"Inspect ended it at its {sample.limit.type} limit.")
    if sample.output.choices and sample.output.stop_reason == "content_filter":
        return Ending("refusal", "")
    return None


def entries(path: Path, log_format: Literal["eval", "json"]) -> Iterator[Entry]:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise UserError(
            f"{path} is an Inspect log, which needs Inspect. "
            "In the ToolMaze checkout, run: pip install '.[inspect]'"
        ) from None
    try:
        log = read_eval_log(path.absolute(), resolve_attachments=True, format=log_format)
    except Exception as error:  # its reader raises whatever its parsers do
        cause = " ".join(str(error).split())[:120]
        raise UserError(
            f"Inspect cannot read its log {path} ({cause}). Copy it again, or upgrade inspect-ai."
        ) from None
    if not log.samples:
        yield Entry("", Malformed("the Inspect log holds no samples. Run the eval without --no-log-samples"))
    for sample in log.samples or ():
        place = f"sample {sample.id}, epoch {sample.epoch}"
        model_calls = [event for event in sample.events if event.event == "model"]
        tools = {tool.name: tool for event in model_calls for tool in event.tools}
        try:
            record = {
                "task_id": str(sample.id),
                "domain": log.eval.task,
                "trial": sample.epoch - 1,
                "model": log.eval.model,
                "messages": [
                    parse(message.model_dump_json(exclude_none=True)) for message in sample.messages
                ],
                "tools": [tool.model_dump(mode="json", exclude_none=True) for tool in tools.values()],
                "reward": _reward(sample),
                "ending": _ending(sample, model_calls),
                "settings": {"api_base": log.eval.model_base_url, **log.eval.model_args},
            }
        except (Malformed, ValueError) as problem:
            yield Entry(place, Malformed(str(problem)))
        else:
            yield Entry(place, record)
