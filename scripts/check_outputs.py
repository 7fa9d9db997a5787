"""Check that PEFT and transformers load what `update` and `export` write, and compute what `sample` does with it.

Run it with `make peers`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

MODELS = Path(__file__).resolve().parent.parent / "testdata" / "models"
ROWS = "".join(
    json.dumps({"messages": [{"role": "user", "content": "What is 2 + 2?"}], "completion": text, "advantage": push})
    + "\n"
    for text, push in (("It is 4.", 1), ("It is 5.", -1))
)


def stage(*command: object) -> str:
    words = [str(word) for word in (*command, "--dtype", "f32", "--quiet")]
    return subprocess.run(words, input=ROWS, text=True, stdout=subprocess.PIPE, check=True).stdout


def gap(model: Any, row: dict[str, Any]) -> float:
    with torch.no_grad():
        logits = model(torch.tensor([row["prompt_tokens"] + row["tokens"]])).logits[0]
    logprobs = logits[len(row["prompt_tokens"]) - 1 : -1].log_softmax(-1)
    return float((logprobs[range(len(logprobs)), row["tokens"]] - torch.tensor(row["logprobs"])).abs().max())


def check(base: str, rank: int) -> bool:
    with tempfile.TemporaryDirectory() as run:
        stage("update", "--model", base, "--run", run, "--lora-rank", rank, "--lr", 1e-3 if rank else 1e-4)
        row = json.loads(stage("sample", "--run", run, "--max-tokens", 16, "--format", "jsonl").splitlines()[0])
        if rank:
            trained = peft.AutoPeftModelForCausalLM.from_pretrained(f"{run}/latest", dtype=torch.float32)
        else:
            trained = transformers.AutoModelForCausalLM.from_pretrained(f"{run}/latest")
            transformers.AutoTokenizer.from_pretrained(f"{run}/latest")
        exported: list[tuple[Any, list[str]]] = [(transformers.AutoModelForCausalLM, [])]
        if rank:
            exported.append((peft.AutoPeftModelForCausalLM, ["--adapter"]))
        off = gap(trained, row)
        for loader, flags in exported:
            folder = f"{run}/exported{len(flags)}"
            subprocess.run(["rlpipe", "export", run, "-o", folder, "--quiet", *flags], check=True)
            transformers.AutoTokenizer.from_pretrained(folder)
            off = max(off, gap(loader.from_pretrained(folder, **({"dtype": torch.float32} if flags else {})), row))
    moved = gap(transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), row)
    print(f"{Path(base).name}, rank {rank}: within {off:.1e} of sample; the base model is {moved:.1e} away")
    return off < 1e-3 < moved


def main() -> None:
    transformers.logging.disable_progress_bar()
    bases = [str(MODELS / family) for family in ("llama", "qwen2", "qwen3", "mistral")] + sys.argv[1:]
    results = [check(base, rank) for base in bases for rank in (4, 0)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
