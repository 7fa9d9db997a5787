"""Check that PEFT and transformers load what `update` and `export` write, and agree with `sample` on it.

Run it with `make peers`. It checks the small models in testdata/models and testdata/families, and the models that its
arguments name. After --only, they name cases of testdata/families, and nothing else is checked.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import family_goldens
import peft
import torch
import transformers

MODELS = Path(__file__).resolve().parent.parent / "testdata" / "models"
FAMILIES = ["llama", "qwen2", "qwen3", "mistral"]
LORA_RANKS = [4, 0]  # Rank 0 trains every weight.
TOLERANCE = 1e-3  # The largest difference in a token's log-probability that counts as agreement.

MESSAGES = [{"role": "user", "content": "What is 2 + 2?"}]
ROWS = [
    {"messages": MESSAGES, "completion": "It is 4.", "advantage": 1},
    {"messages": MESSAGES, "completion": "It is 5.", "advantage": -1},
]


def run_stage(*command: object) -> str:
    """Run a stage on ROWS in float32, and return its output."""
    words = [str(word) for word in (*command, "--dtype", "f32", "--quiet")]
    rows = "".join(json.dumps(row) + "\n" for row in ROWS)
    return subprocess.run(words, input=rows, text=True, stdout=subprocess.PIPE, check=True).stdout


def logprob_gap(model: Any, row: dict[str, Any]) -> float:
    """Return the largest difference between the model's log-probabilities and those that `sample` wrote in the row."""
    prompt = row["prompt_tokens"]
    completion = row["tokens"]
    with torch.no_grad():
        logits = model(torch.tensor([prompt + completion])).logits[0]
    vocab_logprobs = logits[len(prompt) - 1 : -1].log_softmax(-1)
    logprobs = vocab_logprobs[range(len(vocab_logprobs)), completion]
    differences = logprobs - torch.tensor(row["logprobs"])
    return float(differences.abs().max())


def load_adapter(folder: str) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*missing adapter keys.*")
        base = Path(peft.PeftConfig.from_pretrained(folder).base_model_name_or_path)
        if base.is_dir() and family_goldens.auto_class(base) is not transformers.AutoModelForCausalLM:
            return peft.PeftModel.from_pretrained(family_goldens.load(base), folder)
        # Only eager attention has soft caps and sinks.
        return peft.AutoPeftModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def load_model(folder: str) -> Any:
    """Load a whole model in the dtype that its config names, and check that no weight is missing or left over."""
    transformers.AutoTokenizer.from_pretrained(folder)
    model, report = family_goldens.auto_class(Path(folder)).from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    if report["missing_keys"] or report["unexpected_keys"]:
        raise ValueError(f"{folder}: {report}")
    return model


def export(run: str, folder: str, *flags: str) -> None:
    subprocess.run(["rlpipe", "export", run, "-o", folder, "--quiet", *flags], check=True)


def largest_output_gap(run: str, rank: int, row: dict[str, Any]) -> float:
    """Return the largest logprob_gap among the run's checkpoint and each of its exports."""
    checkpoint = f"{run}/latest"
    trained = load_adapter(checkpoint) if rank else load_model(checkpoint)
    gaps = [logprob_gap(trained, row)]

    model_folder = f"{run}/exported-model"
    export(run, model_folder)
    gaps.append(logprob_gap(load_model(model_folder), row))

    if rank:
        adapter_folder = f"{run}/exported-adapter"
        export(run, adapter_folder, "--adapter")
        transformers.AutoTokenizer.from_pretrained(adapter_folder)
        gaps.append(logprob_gap(load_adapter(adapter_folder), row))
    return max(gaps)


def check(base: str, rank: int) -> bool:
    """Train the base model for one step, and return whether PyTorch agrees with `sample` on the result."""
    learning_rate = 1e-3 if rank else 1e-4
    with tempfile.TemporaryDirectory() as run:
        run_stage("update", "--model", base, "--run", run, "--lora-rank", rank, "--lr", learning_rate)
        sampled = run_stage("sample", "--run", run, "--max-tokens", 16, "--format", "jsonl")
        row = json.loads(sampled.splitlines()[0])
        trained_gap = largest_output_gap(run, rank, row)

    # The untrained model must disagree, or the check would pass even if the update were lost.
    base_model = transformers.AutoModelForCausalLM.from_pretrained(
        base, dtype=torch.float32, attn_implementation="eager"
    )
    base_gap = logprob_gap(base_model, row)
    print(f"{Path(base).name}, rank {rank}: within {trained_gap:.1e} of sample; the base model is {base_gap:.1e} away")
    return trained_gap < TOLERANCE < base_gap


def main() -> None:
    transformers.logging.disable_progress_bar()
    bases = [str(MODELS / family) for family in FAMILIES] + sys.argv[1:]
    cases = family_goldens.case_names()
    if sys.argv[1:2] == ["--only"]:
        bases = []
        cases = sys.argv[2:]
    passed = [check(base, rank) for base in bases for rank in LORA_RANKS]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # An exported adapter names its base model by a path from the working folder.
        for name in cases:
            base = Path(scratch) / name
            family_goldens.write_model(family_goldens.read_case(name), base)
            passed += [check(str(base), rank) for rank in LORA_RANKS]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
