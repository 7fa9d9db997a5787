"""Compare `sample` and `score` with transformers on pretrained models, in float32.

Usage: check_pretrained.py MODEL... It needs little more memory than a model's files take.
"""

import json
import subprocess
import sys
from typing import Any

import torch
import transformers

PROMPT = {"prompt": "Question: A train leaves at 9:40 and arrives at 11:05. How long is the trip?\nAnswer:"}
TOLERANCE = 1e-3


def run_stage(row: Any, *command: str) -> Any:
    words = [*command, "--dtype", "f32", "--format", "jsonl", "--quiet"]
    output = subprocess.run(words, input=json.dumps(row) + "\n", text=True, stdout=subprocess.PIPE, check=True)
    return json.loads(output.stdout)


def load_layer_by_layer(name: str) -> Any:
    """Load a model in its stored type, with each layer in float32 only while it runs."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager").eval()
    stored = model.dtype

    def widen(layer: Any, _inputs: Any) -> None:
        layer.float()

    def narrow(layer: Any, _inputs: Any, _output: Any) -> None:
        layer.to(stored)

    in_layers = set()
    for module in model.modules():
        if isinstance(module, transformers.modeling_layers.GradientCheckpointingLayer):
            module.register_forward_pre_hook(widen)
            module.register_forward_hook(narrow)
            in_layers |= {id(weight) for weight in module.parameters()}
    for weight in model.parameters():
        if id(weight) not in in_layers:
            weight.data = weight.data.float()
    return model


def check(name: str) -> bool:
    sampled = run_stage(PROMPT, "sample", "--model", name, "--max-tokens", "24")
    scored = run_stage(sampled, "score", "--model", name, "--as", "scored")
    prompt = sampled["prompt_tokens"]
    completion = sampled["tokens"]
    with torch.no_grad():
        logits = load_layer_by_layer(name)(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
    expected = logits.log_softmax(-1)[range(len(completion)), completion]
    gaps = [
        float((expected - torch.tensor(got)).abs().max()) for got in (sampled["logprobs"], scored["scored_logprobs"])
    ]
    print(f"{name}: sample is within {gaps[0]:.1e} and score within {gaps[1]:.1e}, on {sampled['completion']!r}")
    return max(gaps) < TOLERANCE


def main() -> None:
    transformers.logging.disable_progress_bar()
    passed = [check(name) for name in sys.argv[1:]]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
