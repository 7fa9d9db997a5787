"""Store what transformers and PEFT compute with the pretrained GPT-2, in the form that family_goldens.py uses.

Run it with `make goldens`. The completions are the adapted model's greedy ones.
It computes in float64, because PyTorch's own rounding in float32 would use up much of the tolerance for gradients.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import huggingface_hub
import peft
import torch
import transformers
from family_goldens import ADAPTER_FILE, ENTROPY_BONUS, MODEL_FILE, load, measure, write_adapter
from model_goldens import OUT, add_training_columns, greedy_completion

MODEL = "openai-community/gpt2"
PROMPTS = ["The capital of France is", "Q: What is 17 + 25?\nA: Add the tens, and then the ones."]


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    base = Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", MODEL_FILE]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    with tempfile.TemporaryDirectory() as folder:
        golden: dict[str, Any] = {"adapter": write_adapter({}, base, Path(folder), half_width=0.02)}
        adapted = peft.PeftModel.from_pretrained(load(base), folder, is_trainable=True).double().eval()
    prompts = [tokenizer.encode(prompt) for prompt in PROMPTS]
    examples = [{"prompt": prompt, "completion": greedy_completion(adapted, prompt)} for prompt in prompts]
    add_training_columns(examples)
    golden["examples"] = examples
    golden["lora"] = measure(adapted, examples, 0, ADAPTER_FILE, {})
    golden["full"] = measure(load(base).double(), examples, ENTROPY_BONUS, MODEL_FILE, {"transformer.": ""})
    (OUT / "goldens" / "gpt2.json").write_text(json.dumps(golden, separators=(",", ":"), sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
