"""Downloads a small Llama-style model from Hugging Face and writes it as GGUF.

Usage: python get_model.py OUT.gguf [MODEL]

It needs the packages gguf and huggingface_hub, and no PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_tensors(path: str) -> dict[str, NDArray[np.float32]]:
    """Reads a safetensors file of bfloat16, a type that NumPy lacks."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    tensors = {}
    for name, info in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        if info["dtype"] != "BF16":
            sys.exit(f"{name} is {info['dtype']}, and only BF16 is read")
        begin, end = info["data_offsets"]
        halves = np.frombuffer(data[start + begin : start + end], "<u2")
        wide = (halves.astype(np.uint32) << 16).view(np.float32)
        tensors[name] = wide.reshape(info["shape"])
    return tensors


def interleave(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Orders a projection's rows for llama.cpp, which rotates neighbours."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.swapaxes(1, 2).reshape(weight.shape)


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(
    out: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]
) -> None:
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    kind = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kind.CONTROL if t in special else kind.NORMAL for t in tokens])
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def main(target: str, model: str = DEFAULT_MODEL) -> None:
    config, tokenizer = (
        json.loads(Path(hf_hub_download(model, name)).read_text(encoding="utf-8"))
        for name in ("config.json", "tokenizer.json")
    )
    partial = Path(target + ".part")
    out = gguf.GGUFWriter(partial, "llama")
    add_shape(out, config)
    add_vocabulary(out, tokenizer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    tensors = read_tensors(hf_hub_download(model, "model.safetensors"))
    for name, value in tensors.items():
        if ".q_proj." in name:
            value = interleave(value, config["num_attention_heads"])
        elif ".k_proj." in name:
            value = interleave(value, config["num_key_value_heads"])
        renamed = names.get_name(name, try_suffixes=[".weight"]) or name
        if value.ndim == 1:
            out.add_tensor(renamed, value)
        else:
            out.add_tensor(renamed, gguf.quantize(value, q8), raw_dtype=q8)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.rename(target)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
