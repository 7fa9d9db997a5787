"""Write a tiny gpt-oss whose experts are in MXFP4, and the log-probabilities that transformers gives it.

Run it with `make goldens`.
"""

import json
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import transformers
from family_goldens import MODEL_FILE, write_model
from model_goldens import OUT

FOLDER = OUT / "models" / "gpt-oss-mxfp4"
CONFIG = {
    "model_type": "gpt_oss",
    "dtype": "bfloat16",
    "vocab_size": 40,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "num_local_experts": 3,
    "num_experts_per_tok": 2,
}
BLOCK = 32


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_model({"config": CONFIG}, Path(scratch, "model"))
        tensors = safetensors.torch.load(Path(scratch, "model", MODEL_FILE).read_bytes())

    torch.manual_seed(0)
    for name in sorted(name for name in tensors if name.endswith("_proj")):
        experts, inputs, outputs = tensors.pop(name).shape
        blocks = (experts, outputs, inputs // BLOCK)
        tensors[name + "_blocks"] = torch.randint(0, 256, (*blocks, BLOCK // 2), dtype=torch.uint8)
        tensors[name + "_scales"] = torch.randint(121, 125, blocks, dtype=torch.uint8)
    FOLDER.mkdir(exist_ok=True)
    safetensors.torch.save_file(tensors, FOLDER / MODEL_FILE, metadata={"format": "pt"})
    config = CONFIG | {"quantization_config": {"quant_method": "mxfp4"}}
    (FOLDER / "config.json").write_text(json.dumps(config, indent=2) + "\n")

    dequantize = transformers.Mxfp4Config(dequantize=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(FOLDER, quantization_config=dequantize)
    tokens = torch.randint(0, model.config.vocab_size, (30,))
    with torch.no_grad():
        logits = model.float()(tokens[None]).logits[0, :-1]
    logprobs = logits.log_softmax(-1)[range(len(logits)), tokens[1:]]
    golden = {"tokens": tokens.tolist(), "logprobs": [round(float(value), 5) for value in logprobs]}
    (FOLDER / "golden.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
