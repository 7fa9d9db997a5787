"""Time a GRPO step of small random models beside TRL's. Run it with `make bench-families`.

Each argument is a config.json, and the default is every file in configs. A model with experts is also timed with
eight times as many, of which a token uses the same number.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from bench import GROUP_SIZE, HERE, LORA_RANK, MAX_TOKENS, PROMPTS_PER_STEP, THREADS, TUNED_MALLOC, make_questions
from measure import Table, run

EXPERT_KEYS = ["num_experts", "num_local_experts"]
MORE_EXPERTS = 8


def write_model(settings: dict[str, Any], tokenizer: Any, folder: Path) -> Path:
    """Write a random model in bfloat16. It hardly ever ends a completion, so both trainers get as many tokens."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**settings, eos_token_id=tokenizer.eos_token_id)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    # With the usual small embeddings, all tokens of a random model look alike to a router, and use the same few
    # experts. Large ones spread the tokens evenly, which is the slowest case.
    if not config.tie_word_embeddings:
        torch.nn.init.normal_(model.get_input_embeddings().weight, std=1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class Race:
    """Times steps on one set of prompts, and keeps its files in the folder work."""

    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.args = args
        self.run_folder = work / "run"
        self.prompts = work / "prompts.jsonl"
        questions = make_questions(PROMPTS_PER_STEP)
        self.prompts.write_text("".join(json.dumps({"question": question}) + "\n" for question in questions))

    def ours(self, model: Path) -> float:
        """Return the mean seconds of rlpipe's steps. As for TRL, the first is left out, since it has the start-up."""
        shutil.rmtree(self.run_folder, ignore_errors=True)
        run(
            ["prompts", self.prompts, "--batch", PROMPTS_PER_STEP, "--steps", self.args.steps],
            ["sample", "-n", GROUP_SIZE, "--max-tokens", MAX_TOKENS],
            ["verify", "--python", f"{HERE / 'random_reward.py'}:random_reward"],
            ["advantage"],
            ["update", "--lora-rank", LORA_RANK, "--lora-targets", self.args.lora_targets],
            env={"RLPIPE_MODEL": str(model), "RLPIPE_RUN": str(self.run_folder)},
        )
        lines = (self.run_folder / "metrics.jsonl").read_text().splitlines()
        return statistics.fmean(json.loads(line)["step_time"] for line in lines[1:])

    def trl(self, model: Path) -> float:
        """Return the seconds of TRL's second step, with the adapter that rlpipe has just trained."""
        adapter = ["--lora-rank", LORA_RANK, "--lora-like", self.run_folder / "latest"]
        result = run(
            [sys.executable, HERE / "trl_step.py", model, self.prompts, "--steps", 2, *adapter], env=TUNED_MALLOC
        )
        steps = [json.loads(line) for line in result.output.splitlines() if line.startswith('{"step"')]
        return float(steps[-1]["step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", type=Path, default=sorted((HERE / "configs").glob("*.json")))
    parser.add_argument("--tokenizer", required=True, help="the model whose tokenizer and chat template to use")
    parser.add_argument("--lora-targets", default="all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=4, help="the steps of rlpipe's run; at least 2")
    parser.add_argument("--without-trl", action="store_true")
    args = parser.parse_args()

    transformers.logging.disable_progress_bar()
    tokenizer_folder = run(["rlpipe", "setup", "--model", args.tokenizer]).output.strip()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder)
    table = Table()
    for path in args.configs:
        settings = json.loads(path.read_text())
        more_experts = {key: MORE_EXPERTS * settings[key] for key in EXPERT_KEYS if key in settings}
        with tempfile.TemporaryDirectory() as work:
            race = Race(args, Path(work))
            model = write_model(settings, tokenizer, Path(work, "model"))
            larger = write_model(settings | more_experts, tokenizer, Path(work, "larger")) if more_experts else None
            for _ in range(args.rounds):
                seconds = race.ours(model)
                table.add(
                    f"{path.stem}: GRPO step, seconds; TRL", seconds, None if args.without_trl else race.trl(model)
                )
                if larger:
                    growth = race.ours(larger) / seconds
                    table.add(f"{path.stem}, {MORE_EXPERTS} times the experts: growth of time", growth)

    device = run(["sample", "--check-device"]).output.strip().removeprefix("a program ran on ")
    print(f"LoRA on {args.lora_targets}, on {THREADS} threads of {device}\n\n{table}")


if __name__ == "__main__":
    main()
