"""Whether a model's chat template shows it tools, found without its weights or a server."""

import mmap
import re
from functools import cache
from pathlib import Path

from toolmaze.llm.local.settings import local_model
from toolmaze.llm.local.weights import TEMPLATE_FILES, download, explained, folder_of
from toolmaze.records import ModelSettings

_KEY = b"tokenizer.chat_template"
_ENTRY = len(_KEY).to_bytes(8, "little") + _KEY + (8).to_bytes(4, "little")  # 8 is GGUF's string type
_HEADER_BYTES = 64 * 2**20  # the largest vocabularies take about a quarter of this
_USES_TOOLS = re.compile(r"\{[{%][^}]*\btools\b")


def has_tool_template(settings: ModelSettings) -> bool:
    """For a hub model that is not converted yet, this downloads a few kilobytes."""
    source = local_model(settings).source
    return bool(_USES_TOOLS.search(_in_gguf(source) if isinstance(source, Path) else _of_hub_model(source)))


@cache
def _of_hub_model(name: str) -> str:
    from toolmaze.llm.local.vocabulary import chat_template

    if file := min(folder_of(name).glob("*.gguf"), default=None):
        return _in_gguf(file)
    with explained(name):
        return chat_template(download(name, TEMPLATE_FILES))


def _in_gguf(path: Path) -> str:
    """gguf's own reader takes seconds, as it builds an array for each token."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(_ENTRY, 0, _HEADER_BYTES)
        if start < 0:
            return ""
        content.seek(start + len(_ENTRY))
        length = int.from_bytes(content.read(8), "little")
        return content.read(min(length, _HEADER_BYTES)).decode(errors="replace")
