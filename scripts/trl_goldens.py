"""Train the small Llama on one stored batch with TRL's own trainer, and record how its weights move.

Run it with `make goldens`, after model_goldens.py. test/trl_test.go does the same with rlpipe's stages.
"""

import itertools
import json
import tempfile
from typing import Any

import datasets
import torch
import transformers
import trl
from model_goldens import OUT, sketch

MODEL = str(OUT / "models" / "llama")
GROUP, MAX_TOKENS, END, LR, STEPS = 4, 12, 2, 0.02, 2
REWARDS = [1.0, 0.0, 0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 0.0]

# TRL's settings, then the flags of advantage and update that should equal them.
GRPO = "--estimator grpo:eps=1e-4"
METHODS: dict[str, tuple[dict[str, Any], str, str]] = {
    "grpo": ({"loss_type": "grpo"}, GRPO, "--aggregate seq-mean"),
    "dr-grpo": ({"loss_type": "dr_grpo", "scale_rewards": "none"}, "--estimator dr-grpo", "--aggregate constant"),
    "dapo": (
        {"loss_type": "dapo", "epsilon_high": 0.28, "mask_truncated_completions": True},
        GRPO + " --skip-truncated",
        "--loss clip:high=0.28",
    ),
    "gspo": (
        {"loss_type": "grpo", "importance_sampling_level": "sequence", "epsilon": 0.05, "epsilon_high": 0.07},
        GRPO,
        "--loss gspo:low=0.05,high=0.07",
    ),
    "cispo": ({"loss_type": "cispo", "epsilon_high": 1.2}, GRPO, "--loss cispo:cap=1.2"),
}
KL_TERMS: dict[str, dict[str, Any]] = {
    "": {"beta": 0.0},
    " --kl 0.5": {"beta": 0.5, "use_bias_correction_kl": False},
    " --kl 0.5 --kl-term k3-ratio": {"beta": 0.5, "use_bias_correction_kl": True},
}


def make_batch(tokenizer: Any) -> list[dict[str, Any]]:
    rows = []
    for i, reward in enumerate(REWARDS):
        prompt, length = f"the sun is at {i // GROUP} " * (1 + i // GROUP), 1 + i * 7 % MAX_TOKENS
        tokens = [int(t) for t in torch.randint(3, 260, (length,))]
        if length < MAX_TOKENS:
            tokens[-1] = END
        rows.append(
            {
                "prompt": prompt,
                "prompt_tokens": tokenizer.encode(prompt),
                "tokens": tokens,
                "finish": "stop" if tokens[-1] == END else "length",
                "max_tokens": MAX_TOKENS,
                "reward": reward,
            }
        )
    return rows


def train(tokenizer: Any, rows: list[dict[str, Any]], settings: dict[str, Any]) -> dict[str, Any]:
    def replay(prompt_ids: list[list[int]], *_: Any, **__: Any) -> tuple[list[list[int]], None, None]:
        assert prompt_ids == [row["prompt_tokens"] for row in rows]
        return [row["tokens"] for row in rows], None, None

    with tempfile.TemporaryDirectory() as folder:
        config = trl.GRPOConfig(
            output_dir=folder,
            max_steps=STEPS * settings["num_iterations"],
            num_generations=GROUP,
            per_device_train_batch_size=len(rows),
            max_completion_length=MAX_TOKENS,
            shuffle_dataset=False,
            optim="sgd",
            learning_rate=LR,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            bf16=False,
            gradient_checkpointing=False,
            use_cpu=True,
            save_strategy="no",
            logging_steps=1,
            report_to="none",
            disable_tqdm=True,
            model_init_kwargs={"dtype": torch.float32},
            **settings,
        )
        trainer = trl.GRPOTrainer(
            model=MODEL,
            args=config,
            processing_class=tokenizer,
            reward_funcs=lambda **_: REWARDS,
            train_dataset=datasets.Dataset.from_list([{"prompt": row["prompt"]} for row in rows[::GROUP]]),
        )
        trainer._generate_single_turn = replay
        trainer.remove_callback(transformers.PrinterCallback)
        before = {name: weight.detach().clone() for name, weight in trainer.model.named_parameters()}
        trainer.train()
    moved = torch.cat([(weight - before[name]).flatten() for name, weight in sorted(trainer.model.named_parameters())])
    clipped = [
        line.get("clip_ratio/region_mean", line.get("cispo_clip_ratio", 0)) for line in trainer.state.log_history
    ]
    assert (max(clipped) > 0) == (settings["num_iterations"] > 1), "a second pass must reach the clip range"
    return {"moved": sketch(moved)}


def main() -> None:
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, pad_token="<end>")
    rows, cases = make_batch(tokenizer), []
    for (settings, advantage, update), kl, passes in itertools.product(METHODS.values(), KL_TERMS, (1, 2)):
        result = train(tokenizer, rows, settings | KL_TERMS[kl] | {"num_iterations": passes})
        cases.append({"advantage": advantage, "update": f"{update}{kl} --passes {passes} --lr {LR}"} | result)
    golden = {"trl": trl.__version__, "steps": STEPS, "rows": rows, "cases": cases}
    (OUT / "goldens" / "trl.json").write_text(json.dumps(golden, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
