"""Store what transformers and TRL compute with reward models, in testdata/goldens/rewards.json.

Run it with `make goldens`. Each reward model is the small Llama with a fixed head, which the Go tests make too.
"""

import json
import tempfile
from typing import Any

import datasets
import torch
import transformers
import trl
from model_goldens import OUT, sketch, uniform

BODY = OUT / "models" / "llama"
FIRST_OF_BIAS = 1000  # The bias takes its values from this hash on, and the matrix from the first.
LEARNING_RATE = 0.1


def turn(role: str, content: str) -> dict[str, str]:
    """Return one message of a chat."""
    return {"role": role, "content": content}


QUESTION = [turn("user", "Is the sun hot?")]
LONGER_CHAT = [turn("system", "Be brief."), turn("user", "Hi"), turn("assistant", "Hello."), turn("user", "2+2?")]

# The padding token is <end>, so transformers reads the raw texts that end in it at an earlier token.
ROWS: list[dict[str, Any]] = [
    {"messages": QUESTION, "completion": "It is.", "reward": 1.0},
    {"messages": QUESTION, "completion": "It is not, at night.", "reward": -0.5},
    {"messages": QUESTION, "completion": "", "reward": 0.0},
    {"messages": LONGER_CHAT, "completion": "4 ✓", "reward": 2.0},
    {"prompt": "the su", "completion": "n is hot", "reward": 0.25},
    {"prompt": "the su", "completion": "n<end><end>", "reward": 0.5},
    {"prompt": "a<end>b", "completion": "", "reward": 0.75},
]

# These are the forms of preference data that TRL takes. It appends <end> to raw text, and then reads the token before.
PREFERENCES: dict[str, list[dict[str, Any]]] = {
    "explicit chats": [
        {"prompt": QUESTION, "chosen": [turn("assistant", "Yes.")], "rejected": [turn("assistant", "No, it is ice.")]},
        {"prompt": LONGER_CHAT, "chosen": [turn("assistant", "4")], "rejected": [turn("assistant", "44")]},
        {"prompt": QUESTION, "chosen": [turn("assistant", "Very.")], "rejected": [turn("assistant", "Yes.")]},
    ],
    "implicit chats with margins": [
        {
            "chosen": [*QUESTION, turn("assistant", "Yes.")],
            "rejected": [*QUESTION, turn("assistant", "No.")],
            "margin": 2,
        },
        {
            "chosen": [*LONGER_CHAT, turn("assistant", "4")],
            "rejected": [*LONGER_CHAT[:2], turn("assistant", "What?"), turn("user", "2+2?"), turn("assistant", "5")],
            "margin": 0.5,
        },
    ],
    "explicit text": [
        {"prompt": "The sun is", "chosen": " hot.", "rejected": " a cat."},
        {"prompt": "Water is", "chosen": " wet", "rejected": " wet, or not"},
    ],
    "implicit text": [
        {"chosen": "The sun is hot.", "rejected": "The sun is a cat."},
        {"chosen": "Say é", "rejected": "Say è"},
    ],
}


def with_fixed_head(auto_class: Any, labels: int, **settings: Any) -> Any:
    """Return the small Llama as a classifier."""
    model = auto_class.from_pretrained(BODY, dtype=torch.float32, num_labels=labels, **settings).eval()
    with torch.no_grad():
        model.score.weight.copy_(uniform(model.score.weight.shape))
        if model.score.bias is not None:
            model.score.bias.copy_(uniform(model.score.bias.shape, FIRST_OF_BIAS))
    return model


def sgd_movement(model: Any, loss: torch.Tensor) -> list[float]:
    """Return a sketch of how one step of SGD would move all weights, in the order of their names."""
    loss.backward()
    gradients = [weight.grad.flatten() for _, weight in sorted(model.named_parameters())]
    return sketch(-LEARNING_RATE * torch.cat(gradients))


def text_of(tokenizer: Any, row: dict[str, Any]) -> str:
    """Return a row's prompt and completion as one text."""
    if "prompt" in row:
        return str(row["prompt"] + row["completion"])
    chat = [*row["messages"], turn("assistant", row["completion"])]
    return str(tokenizer.apply_chat_template(chat, tokenize=False))


def label_scores(tokenizer: Any, texts: list[str], problem_type: str | None) -> list[float]:
    """Return what the pipeline text-classification gives the last of three labels."""
    model = with_fixed_head(transformers.AutoModelForSequenceClassification, 3, problem_type=problem_type)
    classify = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer, top_k=None, device="cpu")
    results: Any = classify(texts)
    return [next(entry["score"] for entry in labels if entry["label"] == "LABEL_2") for labels in results]


def step_on_pairs(tokenizer: Any, rows: list[dict[str, Any]], center: float) -> dict[str, Any]:
    """Return the loss and the step of TRL's RewardTrainer, which also reads and tokenizes the rows."""
    model = with_fixed_head(transformers.AutoModelForSequenceClassification, 1)
    with tempfile.TemporaryDirectory() as folder:
        config = trl.RewardConfig(
            folder, use_cpu=True, bf16=False, gradient_checkpointing=False, center_rewards_coefficient=center
        )
        trainer = trl.RewardTrainer(
            model, config, train_dataset=datasets.Dataset.from_list(rows), processing_class=tokenizer
        )
        loss = trainer.compute_loss(model, trainer.data_collator(list(trainer.train_dataset)))
    return {"rows": rows, "center": center, "loss": loss.item(), "moved": sgd_movement(model, loss)}


def main() -> None:
    """Write the goldens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(BODY, pad_token="<end>")
    texts = [text_of(tokenizer, row) for row in ROWS]
    model = with_fixed_head(transformers.AutoModelForSequenceClassification, 1)
    batch = tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
    regression = model(**batch, labels=torch.tensor([row["reward"] for row in ROWS]))
    problem_types = [None, "multi_label_classification", "regression"]
    golden = {
        "rows": ROWS,
        "scores": regression.logits[:, 0].tolist(),
        "labels": {kind or "": label_scores(tokenizer, texts, kind) for kind in problem_types},
        "regression": {"loss": regression.loss.item(), "moved": sgd_movement(model, regression.loss)},
        "pairs": {
            form: step_on_pairs(tokenizer, rows, center=0.1 * (i % 2))
            for i, (form, rows) in enumerate(PREFERENCES.items())
        },
    }
    (OUT / "goldens" / "rewards.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
