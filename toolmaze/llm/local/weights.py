"""Download a publisher's weights and keep their GGUF conversion in the user's cache."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from toolmaze.errors import UserError
from toolmaze.paths import cache_folder

CONVERSION = 1  # part of each file's name: raise it when the converter's output changes
TEMPLATE_FILES = ["config.json", "tokenizer_config.json", "chat_template.jinja"]
DESCRIPTION_FILES = ["tokenizer.json", *TEMPLATE_FILES]
WEIGHT_FILES = ["model.safetensors", "model-*-of-*.safetensors"]


def folder_of(name: str) -> Path:
    return cache_folder() / "models" / name.replace("/", "--")


def converted(name: str, quantization: str) -> tuple[Path, str]:
    """The model's GGUF file and hub revision. Once the file exists, the hub is not asked again."""
    folder = folder_of(name)
    suffix = f".{quantization}.v{CONVERSION}.gguf"
    try:
        if not any(folder.glob(f"*{suffix}")):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not any(folder.glob(f"*{suffix}")):
                    _fetch_and_convert(name, quantization, folder, suffix)
    except OSError as error:
        raise UserError(
            f"Cannot store {name} in {folder}: {error.strerror or error}. "
            "Free some space, or set TOOLMAZE_CACHE to another folder."
        ) from error
    file = min(folder.glob(f"*{suffix}"))
    return file, file.name.removesuffix(suffix)


def _fetch_and_convert(name: str, quantization: str, folder: Path, suffix: str) -> None:
    from toolmaze.llm.local.convert import Checkpoint

    partial = folder / "converting.partial"  # one name, so that a killed conversion's file is reused
    try:
        with explained(name):
            snapshot = download(name, DESCRIPTION_FILES)
            checkpoint = Checkpoint(snapshot)  # refuses before the large download
            print(f"Downloading {name} and converting it to {quantization} (first use only)", file=sys.stderr)
            download(name, WEIGHT_FILES, revision=snapshot.name)
            folder.mkdir(exist_ok=True)
            checkpoint.write_gguf(partial, name, quantization)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(folder / f"{snapshot.name}{suffix}")
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns whatever is wrong with a model's downloaded files into one line."""
    from toolmaze.llm.local.convert import Unsupported

    try:
        yield
    except Unsupported as error:
        raise UserError(
            f"Cannot convert {name}: {error}. Get a GGUF of it and use local/<file>.gguf."
        ) from error
    except (KeyError, ValueError) as error:
        raise UserError(
            f"Cannot convert {name}: its files are damaged or incomplete ({type(error).__name__}: "
            f"{_first_line(error)}). Remove it from the Hugging Face cache and retry, "
            "or use local/<file>.gguf."
        ) from error


def download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with nullcontext() if patterns == WEIGHT_FILES else disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub lets through the errors of whichever HTTP library it uses
        causes = (error, error.__cause__)
        statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in causes}
        if isinstance(error, GatedRepoError):
            problem = f"{name} is gated. Accept its licence on Hugging Face and set HF_TOKEN."
        elif isinstance(error, HFValidationError) or statuses & {401, 403, 404}:
            problem = f"Hugging Face does not offer {name}. Check the name; for a private model set HF_TOKEN."
        else:
            problem = (
                f"Could not download {name} ({_first_line(error.__cause__ or error)}). "
                "Check the network and free disk space and run again, or use local/<file>.gguf."
            )
        raise UserError(problem) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:160].rstrip(".") or type(error).__name__
