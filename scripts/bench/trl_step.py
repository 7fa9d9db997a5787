"""Take the benchmark's GRPO steps with TRL, and print each one's times as a line of JSON."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from random_reward import random_reward


class Stopwatch(transformers.TrainerCallback):  # type: ignore[misc]
    """Prints the seconds of each step, the part of them spent on the update, and the number of tokens sampled."""

    def __init__(self) -> None:
        self.step_began = 0.0
        self.sampling_seconds = 0.0
        self.tokens = 0

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self.step_began = time.perf_counter()

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        step_seconds = time.perf_counter() - self.step_began
        update_seconds = step_seconds - self.sampling_seconds
        print(json.dumps({"step": step_seconds, "update": update_seconds, "tokens": self.tokens}), flush=True)

    def time_sampling(self, trainer: Any) -> None:
        """Wrap the trainer's method that samples and scores, because no callback marks its start and end."""
        sample = trainer._generate_and_score_completions

        def timed(inputs: Any) -> Any:
            began = time.perf_counter()
            rollouts = sample(inputs)
            self.sampling_seconds = time.perf_counter() - began
            self.tokens = int(rollouts["completion_mask"].sum())
            return rollouts

        trainer._generate_and_score_completions = timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--lora-rank", type=int, required=True)
    parser.add_argument("--lora-like", help="an adapter whose modules and ranks to train, in place of all linear ones")
    args = parser.parse_args()

    questions = [json.loads(line)["question"] for line in args.prompts.read_text().splitlines()]
    prompts = [{"prompt": [{"role": "user", "content": question}]} for question in questions]
    # TRL gets its faster dtype: bfloat16 on processors that have instructions for it, and otherwise float32.
    bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    lora = peft.LoraConfig(r=args.lora_rank, lora_alpha=2 * args.lora_rank, target_modules="all-linear")
    if args.lora_like:
        lora = peft.LoraConfig.from_pretrained(args.lora_like)
        lora.inference_mode = False
    stopwatch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        config = trl.GRPOConfig(
            output_dir=folder,
            max_steps=args.steps,
            num_generations=8,
            max_completion_length=128,
            per_device_train_batch_size=8,
            gradient_accumulation_steps=len(questions),
            learning_rate=1e-5 if args.lora_rank else 1e-6,
            beta=0,
            bf16=bf16,
            gradient_checkpointing=False,
            use_cpu=True,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            model_init_kwargs={"dtype": torch.bfloat16 if bf16 else torch.float32},
        )
        trainer = trl.GRPOTrainer(
            model=args.model,
            args=config,
            reward_funcs=random_reward,
            train_dataset=datasets.Dataset.from_list(prompts),
            peft_config=lora if args.lora_rank else None,
            callbacks=[stopwatch],
        )
        stopwatch.time_sampling(trainer)
        trainer.train()


if __name__ == "__main__":
    main()
