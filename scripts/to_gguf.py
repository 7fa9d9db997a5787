"""Convert a Llama model that is stored in bfloat16 to GGUF, for `make test-server`.

    python scripts/to_gguf.py MODEL_FOLDER OUTPUT.gguf

llama.cpp has a converter of its own, but that one needs PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy

# A safetensors file starts with the length of its JSON header, in this many bytes.
HEADER_LENGTH_BYTES = 8


def add_hyperparameters(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: Any, folder: Path, config: dict[str, Any]) -> None:
    """Add the folder's byte-level BPE tokenizer and its chat template."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer_config = json.loads((folder / "tokenizer_config.json").read_text())
    token_ids = tokenizer["model"]["vocab"]
    tokens = sorted(token_ids, key=token_ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    token_types = [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    # tokenizer.json stores a merge either as "a b" or as ["a", "b"].
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer_config["chat_template"])


def bfloat16_to_float32(data: bytes) -> Any:
    """Decode bfloat16, which NumPy lacks. A bfloat16 is the upper 16 bits of a float32."""
    upper_bits = numpy.frombuffer(data, "<u2")
    bits = upper_bits.astype("<u4") << 16
    return bits.view("<f4")


def read_safetensors(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the name and the float32 values of each tensor in a file of bfloat16 tensors."""
    data = path.read_bytes()
    header_end = HEADER_LENGTH_BYTES + int.from_bytes(data[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(data[HEADER_LENGTH_BYTES:header_end])
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        start, end = entry["data_offsets"]
        values = bfloat16_to_float32(data[header_end + start : header_end + end])
        yield name, values.reshape(entry["shape"])


def interleave_for_rope(weight: Any, head_dim: int) -> Any:
    """Reorder the rows of a query or key projection for llama.cpp.

    RoPE rotates pairs of a head's dimensions. transformers pairs i with i + head_dim/2, and llama.cpp pairs neighbours.
    """
    hidden_size = weight.shape[1]
    halves = weight.reshape(-1, 2, head_dim // 2, hidden_size)  # The first axis is the head.
    return halves.swapaxes(1, 2).reshape(weight.shape)


def add_weights(writer: Any, path: Path, config: dict[str, Any]) -> None:
    """Add matrices in float16 and vectors in float32, under llama.cpp's names."""
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_dim = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in read_safetensors(path):
        if "q_proj" in name or "k_proj" in name:
            weight = interleave_for_rope(weight, head_dim)
        if weight.ndim == 2:
            weight = weight.astype("<f2")
        writer.add_tensor(gguf_names.get_name(name, try_suffixes=(".weight",)), weight)


def main(folder: Path, output: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, folder, config)
    add_weights(writer, folder / "model.safetensors", config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
