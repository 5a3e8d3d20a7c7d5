"""Writing a SmolLM2 or SmolLM3 model as a GGUF file that llama.cpp can serve."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from .catalogue import Converted

Json = dict[str, Any]

_TEMPLATES = Path(__file__).with_name("templates")


def write_gguf(
    model: Converted, target: Path, sources: list[Path], progress: Callable[[float], None]
) -> None:
    config_file, tokenizer_file, *shards = sources
    config = json.loads(config_file.read_bytes())
    out = gguf.GGUFWriter(target, config["model_type"])
    out.add_name(model.name)
    out.add_file_type(gguf.LlamaFileType[f"MOSTLY_{model.quantisation}"])
    _add_shape(out, config)
    _add_tokenizer(out, config, json.loads(tokenizer_file.read_bytes()), model.pre_tokenizer)
    out.add_chat_template((_TEMPLATES / model.template).read_text(encoding="utf-8"))
    _add_weights(out, config, shards, model.quantisation, progress)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _add_shape(out: gguf.GGUFWriter, config: Json) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(out: gguf.GGUFWriter, config: Json, tokenizer: Json, pre_tokenizer: str) -> None:
    added = tokenizer["added_tokens"]
    vocab = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {t["content"]: "CONTROL" if t["special"] else "USER_DEFINED" for t in added}
    tokens = sorted(vocab, key=vocab.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(pre_tokenizer)
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType[kinds.get(token, "NORMAL")] for token in tokens])
    out.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def _interleave_rotary_rows(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Make each head's rotary pairs adjacent, as llama.cpp wants. The hub stores two halves."""
    rows = np.arange(len(weight)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return weight[rows]


def _add_weights(
    out: gguf.GGUFWriter,
    config: Json,
    shards: list[Path],
    quantisation: str,
    progress: Callable[[float], None],
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with ExitStack() as stack:
        opened = [stack.enter_context(safe_open(shard, "numpy")) for shard in shards]
        listed = [(stored, name) for stored in opened for name in stored.keys()]  # noqa: SIM118
        for done, (stored, name) in enumerate(listed):  # one at a time, as all take gigabytes
            progress(done / len(listed))
            weight = stored.get_tensor(name).astype(np.float32)
            if (layer := name.split(".")[-2]) in heads:
                weight = _interleave_rotary_rows(weight, heads[layer])
            target = names.get_name(name, try_suffixes=(".weight",)) or name
            # The embeddings also choose each output token, and suffer most from few bits.
            kind = gguf.GGMLQuantizationType["Q8_0" if layer == "embed_tokens" else quantisation]
            if weight.ndim == 1:
                out.add_tensor(target, weight)
            else:
                out.add_tensor(target, gguf.quantize(weight, kind), raw_dtype=kind)
