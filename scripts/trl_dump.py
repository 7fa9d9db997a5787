"""Have TRL itself save the completions of two steps, for the test that reads them. Run it with `make goldens`."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import datasets
import trl

ROOT = Path(__file__).resolve().parent.parent
GROUP_SIZE = 4


def accuracy_reward(completions: list[Any], **_: Any) -> list[float]:
    """Pay the first completion of each group. TRL names a column after each reward function."""
    return [float(i % GROUP_SIZE == 0) for i in range(len(completions))]


def brevity(completions: list[Any], **_: Any) -> list[float]:
    """Penalize each character of a completion, which TRL passes as a list of one message."""
    return [-len(messages[0]["content"]) / 100 for messages in completions]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = trl.GRPOConfig(
            output_dir=folder,
            max_steps=2,
            num_generations=GROUP_SIZE,
            per_device_train_batch_size=GROUP_SIZE,
            max_completion_length=6,
            log_completions=True,
            logging_steps=1,
            bf16=False,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
        )
        prompts = [{"prompt": [{"role": "user", "content": f"say {i}"}]} for i in range(2)]
        trainer = trl.GRPOTrainer(
            model=str(ROOT / "testdata/models/qwen2"),
            args=config,
            reward_funcs=[accuracy_reward, brevity],
            train_dataset=datasets.Dataset.from_list(prompts),
        )
        trainer.train()
        shutil.copytree(Path(folder, "completions"), ROOT / "test/testdata/trl/completions", dirs_exist_ok=True)


if __name__ == "__main__":
    main()
