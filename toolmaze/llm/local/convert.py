"""Convert a dense transformer's safetensors and tokenizer to GGUF, one tensor in memory at a time."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from toolmaze.records import Json

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,  # only with neither experts nor Mamba layers
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
}
# transformers rotates a head's two halves; for these, llama.cpp rotates adjacent pairs.
ROTATE_PAIRS = (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.GRANITE, gguf.MODEL_ARCH.SMOLLM3)
UNROTATED_INTERVAL = 4  # llama.cpp's SmolLM3 leaves positions out of every fourth layer, whatever a file says
# numpy has no bfloat16, so those are held as integers until they are widened.
STORED_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
Tensor = NDArray[Any]
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp knows pre-tokenizers by name. A wrong name degrades a model silently, so the rules must match.
PRE_TOKENIZERS = {
    ("each digit", "gpt-2 words"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "bytes"): "dbrx",
    (_WORDS.replace("DIGITS", r"\p{N}"), "bytes"): "qwen2",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "bytes", "known words whole"): "llama-bpe",
}


class Checkpoint:
    """A downloaded model. Making one checks its description; the weights are needed only to write it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = config = read_json(folder / "config.json")
        if (kind := config.get("model_type")) not in ARCHITECTURES:
            raise Unsupported(f"its architecture is {kind}, not Llama, Granite, Qwen2, Qwen3 or SmolLM3")
        self.architecture = ARCHITECTURES[kind]
        self.rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        features = {
            "a mixture of experts": config.get("num_local_experts"),
            "layers other than full attention": set(config.get("layer_types") or ())
            - {"attention", "full_attention"},
            "sliding-window attention": config.get("use_sliding_window"),
            "scaled positions": self.rope.get("rope_type", self.rope.get("type", "default")) != "default",
            "no rotary positions": config.get("position_embedding_type", "rope") != "rope",
            "an unusual choice of layers without positions": kind == "smollm3" and not _usual_layers(config),
            "an activation other than SiLU": config.get("hidden_act", "silu") != "silu",
            "weights that are already quantised": config.get("quantization_config"),
        }
        for feature, present in features.items():
            if present:
                raise Unsupported(f"it has {feature}")
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.vocabulary = Vocabulary(folder)

    def write_gguf(self, path: Path, name: str, quantization: str) -> None:
        tensors = dict(self._tensors())
        writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[self.architecture])
        writer.add_name(name)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        self._describe(writer)
        self.vocabulary.write(writer, self.config["vocab_size"])
        types = {key: _type_of(key, tensor, quantization) for key, tensor in tensors.items()}
        for key, tensor in tensors.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, types[key]))
            writer.add_tensor_info(key, tensor.shape, np.dtype(np.float32), size, raw_dtype=types[key])
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for key, tensor in tensors.items():
                writer.write_tensor_data(gguf.quantize(_widen(self._rotary_order(key, tensor)), types[key]))
        finally:
            writer.close()

    def _describe(self, writer: gguf.GGUFWriter) -> None:
        config = self.config
        head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        writer.add_vocab_size(config["vocab_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config.get("shared_intermediate_size") or config["intermediate_size"])
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_rope_dimension_count(head_size)
        writer.add_rope_freq_base(self.rope.get("rope_theta") or config.get("rope_theta", 10_000))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        if self.architecture == gguf.MODEL_ARCH.GRANITE:
            writer.add_attention_scale(config["attention_multiplier"])
            writer.add_embedding_scale(config["embedding_multiplier"])
            writer.add_residual_scale(config["residual_multiplier"])
            writer.add_logit_scale(config["logits_scaling"])

    def _tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Views of the files on disk, under llama.cpp's names."""
        files = sorted(self.folder.glob("model*.safetensors"))
        if not files:
            raise Unsupported("it has no safetensors weights")
        names = gguf.get_tensor_name_map(self.architecture, self.config["num_hidden_layers"])
        for file in files:
            for name, tensor in _read_safetensors(file):
                if name == "lm_head.weight" and self.config.get("tie_word_embeddings"):
                    continue
                for part_name, part in _unfused(name, tensor).items():
                    key = names.get_name(part_name, try_suffixes=(".weight", ".bias"))
                    if key is None:
                        raise Unsupported(f"it has an unknown tensor, {name}")
                    yield key, part

    def _rotary_order(self, key: str, tensor: Tensor) -> Tensor:
        heads = {"attn_q": self.heads, "attn_k": self.kv_heads}.get(key.split(".")[-2])
        if heads is None or self.architecture not in ROTATE_PAIRS:
            return tensor
        return tensor.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def _usual_layers(config: Json) -> bool:
    """Despite its name, `no_rope_layers` holds 1 for each layer that has rotary positions."""
    numbers = range(1, config["num_hidden_layers"] + 1)
    interval = config.get("no_rope_layer_interval", UNROTATED_INTERVAL)
    rotated = config.get("no_rope_layers") or [number % interval > 0 for number in numbers]
    return rotated == [number % UNROTATED_INTERVAL > 0 for number in numbers]


def _read_safetensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header: Json = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] not in STORED_TYPES:
            raise Unsupported(f"its weights are stored as {entry['dtype']}")
        begin, end = entry["data_offsets"]
        yield (
            name,
            content[start + begin : start + end].view(STORED_TYPES[entry["dtype"]]).reshape(entry["shape"]),
        )


def _unfused(name: str, tensor: Tensor) -> dict[str, Tensor]:
    """Granite 4 keeps the gate and up projections in one tensor."""
    layer, _, part = name.partition(".shared_mlp.")
    if part == "input_linear.weight":
        gate, up = np.split(tensor, 2)
        return {f"{layer}.mlp.gate_proj.weight": gate, f"{layer}.mlp.up_proj.weight": up}
    if part == "output_linear.weight":
        return {f"{layer}.mlp.down_proj.weight": tensor}
    return {name: tensor}


def _widen(tensor: Tensor) -> NDArray[np.float32]:
    if tensor.dtype.kind != "u":
        return tensor.astype(np.float32)
    bits = tensor.astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)


def _type_of(key: str, tensor: Tensor, quantization: str) -> gguf.GGMLQuantizationType:
    types = gguf.GGMLQuantizationType
    if tensor.ndim == 1:
        return types.F32
    if tensor.shape[-1] % 32:  # quantised rows are made of blocks of 32
        return types.F16
    if quantization == "Q4_0" and not key.startswith("blk."):  # the output layer suffers most from 4 bits
        return types.Q8_0
    return types[quantization]


class Unsupported(Exception):
    """The model has a feature that the converter does not handle. The message completes a sentence."""


def read_json(path: Path) -> Json:
    if not path.exists():
        raise Unsupported(f"it has no {path.name}")
    content: Json = json.loads(path.read_bytes())
    return content


def chat_template(folder: Path) -> str:
    file = folder / "chat_template.jinja"
    if file.exists():
        return file.read_text("utf-8")
    template = read_json(folder / "tokenizer_config.json").get("chat_template")
    if not isinstance(template, str):
        raise Unsupported("it has no single chat template, as an instruction-tuned model would")
    return template


class Vocabulary:
    """A Hugging Face byte-level BPE tokenizer and its chat template, as GGUF metadata."""

    def __init__(self, folder: Path) -> None:
        tokenizer = read_json(folder / "tokenizer.json")
        self.config = read_json(folder / "tokenizer_config.json")
        self.model = tokenizer["model"]
        self.added = tokenizer["added_tokens"]
        self.pre_tokenizer = _pre_tokenizer(tokenizer)
        self.template = chat_template(folder)

    def write(self, writer: gguf.GGUFWriter, size: int) -> None:
        ids = self.model["vocab"] | {token["content"]: token["id"] for token in self.added}
        if max(ids.values()) >= size:
            raise Unsupported("its tokenizer has more tokens than its weights")
        tokens = [f"[PAD{index}]" for index in range(size)]
        types = [gguf.TokenType.UNUSED] * size
        for text, index in ids.items():
            tokens[index], types[index] = text, gguf.TokenType.NORMAL
        for token in self.added:
            # Control tokens are dropped from replies; <tool_call> and its like must stay for the parser.
            types[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.pre_tokenizer)
        writer.add_token_list(tokens)
        writer.add_token_types(types)
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in self.model["merges"]])
        for role, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
            if token := self.config.get(role):
                add(ids[token if isinstance(token, str) else token["content"]])
        writer.add_add_bos_token(False)  # as in transformers, a chat has only what its template writes
        writer.add_chat_template(self.template)


def _pre_tokenizer(tokenizer: Json) -> str:
    model, pre = tokenizer["model"], tokenizer.get("pre_tokenizer") or {}
    rules = tuple(_rule(step) for step in pre.get("pretokenizers", [pre]))
    if model.get("ignore_merges"):
        rules += ("known words whole",)
    if (
        model.get("type") != "BPE"
        or tokenizer.get("normalizer") not in (None, {"type": "NFC"})
        or rules not in PRE_TOKENIZERS
    ):
        raise Unsupported("its tokenizer is not of the SmolLM2, SmolLM3, Granite 4 or Qwen kind")
    return PRE_TOKENIZERS[rules]


def _rule(step: Json) -> str:
    match step:
        case {"type": "Digits", "individual_digits": True}:
            return "each digit"
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return "gpt-2 words" if step.get("use_regex", True) else "bytes"
        case {"type": "Split", "pattern": {"Regex": str(pattern)}}:
            return pattern
    return "unknown"
