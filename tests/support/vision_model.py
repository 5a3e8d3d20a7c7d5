"""SmolVLM-256M-Instruct as the two GGUF files that llama-server needs: for text, and for images."""

import json
import tempfile
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from goalplan_magics.models.local.catalogue import Converted
from goalplan_magics.models.local.convert import write_gguf

NAME = "SmolVLM-256M-Instruct"
_TEMPLATE = (
    "<|im_start|>{% for m in messages %}"
    "{{ m.role | capitalize }}: {{ m.content }}<end_of_utterance>{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def convert(folder):
    """Returns the language model and the image encoder. Both are made only once."""
    language, encoder = folder / "smolvlm.gguf", folder / "smolvlm-encoder.gguf"
    if not encoder.exists():
        names = ("config.json", "tokenizer.json", "model.safetensors")
        config, tokenizer, weights = (hf_hub_download(f"HuggingFaceTB/{NAME}", n) for n in names)
        config, weights = json.loads(Path(config).read_bytes()), load_file(weights)
        text = {n: w for n, w in weights.items() if "text_model" in n or "lm_head" in n}
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _write_language(language, config["text_config"], Path(tokenizer), text, Path(scratch))
            seeing = {name: weight for name, weight in weights.items() if name not in text}
            _write_encoder(Path(scratch, encoder.name), config, seeing)
            Path(scratch, encoder.name).replace(encoder)
    return language, encoder


def _write_language(target, config, tokenizer, weights, scratch):
    """This half is a SmolLM2 under other names, so the product's converter takes it."""
    added = {t["content"]: t["id"] for t in json.loads(tokenizer.read_bytes())["added_tokens"]}
    config = config | {"model_type": "llama", "eos_token_id": added["<end_of_utterance>"]}
    (scratch / "config.json").write_text(json.dumps(config))
    (scratch / "chat.jinja").write_text(_TEMPLATE)
    save_file({n.replace("text_model.", ""): w for n, w in weights.items()}, scratch / "weights")
    model = Converted(
        "", NAME, target.name, "Q8_0", 256_000_000, template=str(scratch / "chat.jinja")
    )
    sources = [scratch / "config.json", tokenizer, scratch / "weights"]
    write_gguf(model, target, sources, lambda _: None)


def _write_encoder(target, config, weights):
    vision, out = config["vision_config"], gguf.GGUFWriter(target, "clip")
    out.add_clip_has_vision_encoder(True)
    out.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    out.add_vision_projection_dim(config["text_config"]["hidden_size"])
    out.add_vision_projector_scale_factor(config["scale_factor"])
    out.add_vision_image_size(vision["image_size"])
    out.add_vision_preproc_image_size(vision["image_size"])  # one tile is enough for a colour
    out.add_vision_patch_size(vision["patch_size"])
    out.add_vision_embedding_length(vision["hidden_size"])
    out.add_vision_feed_forward_length(vision["intermediate_size"])
    out.add_vision_block_count(vision["num_hidden_layers"])
    out.add_vision_head_count(vision["num_attention_heads"])
    out.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    out.add_vision_use_gelu(True)
    out.add_vision_image_mean([0.5] * 3)
    out.add_vision_image_std([0.5] * 3)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    for name, weight in weights.items():
        out.add_tensor(names.get_name(name, (".weight", ".bias")), weight.astype(np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
