"""Check that rlpipe and transformers agree on the reward models and critics of every family.

Run it with `make peers`, or with the names of some cases in testdata/families. For each, `score` runs classifiers that
transformers and PEFT have saved, and those two load the classifiers that `update` trains and `export` writes.
"""

import contextlib
import json
import shutil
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

TOLERANCE = 1e-3
MESSAGES = [{"role": "user", "content": "What is 2 + 2? " * 5}]
COMPLETIONS = ["It is 4.", "It is 5, or so I have been told by many of the people whom I have asked about it."]


class Kind:
    """A reward model or a critic."""

    def __init__(self, per_token: bool) -> None:
        self.per_token = per_token
        self.name = "critic" if per_token else "reward model"
        task = "TokenClassification" if per_token else "SequenceClassification"
        self.auto_class = getattr(transformers, f"AutoModelFor{task}")
        self.peft_class = getattr(peft, f"AutoPeftModelFor{task}")

    def load(self, folder: Path) -> Any:
        """Load an adapter or a whole model, and fail if a weight is missing or left over."""
        options = {"dtype": torch.float32, "attn_implementation": "eager"}
        if (folder / "adapter_config.json").exists():
            with warnings.catch_warnings():
                warnings.filterwarnings("error", message=".*missing adapter keys.*")
                return self.peft_class.from_pretrained(folder, num_labels=1, **options).eval()
        model, report = self.auto_class.from_pretrained(folder, output_loading_info=True, **options)
        if report["missing_keys"] or report["unexpected_keys"]:
            raise ValueError(f"{folder}: {report}")
        return model.eval()

    def outputs(self, model: Any, rows: list[dict[str, Any]]) -> torch.Tensor:
        """Return each row's score, or its tokens' values, as transformers computes them."""
        results = []
        for row in rows:
            with torch.no_grad():
                logits = model(input_ids=torch.tensor([row["prompt_tokens"] + row["tokens"]])).logits[0]
            results.append(logits[len(row["prompt_tokens"]) - 1 : -1, 0] if self.per_token else logits)
        return torch.cat(results)

    def scored(self, folder: Path, rows: list[dict[str, Any]]) -> torch.Tensor:
        """Return the same, as `score` computes them."""
        if self.per_token:
            scored = run_stage(rows, "score", "--format", "jsonl", "--critic-model", folder)
            return torch.tensor([value for row in scored for value in row["values"]])
        scored = run_stage(rows, "score", "--format", "jsonl", "--weight", 0, "--reward-model", folder)
        return torch.tensor([row["model_reward"] for row in scored])


def run_stage(rows: list[dict[str, Any]], *command: object) -> list[Any]:
    """Run a stage in float32, and return its rows."""
    words = [str(word) for word in (*command, "--dtype", "f32", "--quiet")]
    text = "".join(json.dumps(row) + "\n" for row in rows)
    output = subprocess.run(words, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def make_rows(base: Path) -> list[dict[str, Any]]:
    """Return a pair, with the columns of both kinds. The token ids are those of the whole chat."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(base)
    rows = []
    for reward, completion in enumerate(COMPLETIONS):
        chat = [*MESSAGES, {"role": "assistant", "content": completion}]
        ids: Any = tokenizer.apply_chat_template(chat, return_dict=False)
        tokens = {"prompt_tokens": ids[:70], "tokens": ids[70:], "returns": [reward + 1.0] * len(ids[70:])}
        rows.append({"messages": MESSAGES, "turns": chat[1:], "completion": completion, "reward": reward} | tokens)
    return rows


def without_text(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop the completion, since `score` would compare it with the token ids."""
    return [{key: value for key, value in row.items() if key != "completion"} for row in rows]


def saved_by_peers(kind: Kind, base: Path, scratch: Path) -> list[Path]:
    """Return a classifier that transformers has saved, and an adapter of it that PEFT has."""
    whole = scratch / "whole"
    model = kind.auto_class.from_pretrained(base, num_labels=1, dtype=torch.float32)
    model.save_pretrained(whole)
    for file in base.glob("tokenizer*.json"):
        shutil.copy(file, whole)
    targets = r"(?!.*(vision|visual)).*\.(o_proj|c_attn)"
    task = "TOKEN_CLS" if kind.per_token else "SEQ_CLS"
    adapted = peft.get_peft_model(kind.load(whole), peft.LoraConfig(task_type=task, target_modules=targets))
    for weight in adapted.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.1)
    adapted.save_pretrained(scratch / "adapted")
    return [whole, scratch / "adapted"]


def trained_here(kind: Kind, base: Path, rank: int, rows: list[dict[str, Any]], run: Path) -> list[Path]:
    """Train a language model as a classifier, and return the run's folder and its exports."""
    loss = "value:clip=0" if kind.per_token else "pairs"
    # Only the second pass moves the body, since a new head is 0.
    run_stage(
        rows, "update", "--model", base, "--run", run, "--loss", loss, "--lora-rank", rank, "--lr", 1e-2, "--passes", 2
    )
    exports = {run / "merged": [], run / "adapter": ["--adapter"]} if rank else {run / "merged": []}
    for folder, flags in exports.items():
        subprocess.run(["rlpipe", "export", run, "-o", folder, "--quiet", *flags], check=True)
    return [run / "latest", *exports]


def check(name: str, kind: Kind, base: Path, scratch: Path) -> bool:
    """Return whether `score` and transformers agree on every folder."""
    if type(transformers.AutoConfig.from_pretrained(base)) not in kind.auto_class._model_mapping:
        print(f"{name}: transformers has no {kind.name}")
        return True
    rows = without_text(make_rows(base)) if kind.per_token else make_rows(base)
    comparisons = [(folder, [folder]) for folder in saved_by_peers(kind, base, scratch)]
    for rank in (4, 0):
        folders = trained_here(kind, base, rank, rows, scratch / f"rank-{rank}")
        comparisons.append((folders[0], folders))

    gaps = []
    spreads = []
    for source, folders in comparisons:
        scores = kind.scored(source, rows)
        spreads.append(float(scores.max() - scores.min()))
        gaps += [float((kind.outputs(kind.load(folder), rows) - scores).abs().max()) for folder in folders]
    print(
        f"{name}, {kind.name}: {len(gaps)} folders within {max(gaps):.1e}; outputs differ by {min(spreads):.1e} or more"
    )
    return max(gaps) < TOLERANCE < min(spreads)


def main() -> None:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    passed = []
    for name in sys.argv[1:] or family_goldens.case_names():
        # An exported adapter names its base model by a path from the working folder.
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            torch.manual_seed(0)
            base = Path(scratch) / "base"
            family_goldens.write_model(family_goldens.read_case(name), base)
            for kind in (Kind(per_token=False), Kind(per_token=True)):
                passed.append(check(name, kind, base, Path(scratch) / kind.name))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
