"""Record PyTorch's gradients for distillation and for PEFT's prompt tuning.

Run it with `make goldens`, after model_goldens.py.
"""

import json
from typing import Any

import peft
import torch
from model_goldens import OUT, load_model, save_llama_adapter, sketch

TOP_K = 12


def vocab_logprobs(model: Any, row: dict[str, Any]) -> torch.Tensor:
    """Return the log-probabilities of the whole vocabulary at each completion token, as [tokens, vocabulary]."""
    input_ids = torch.tensor([row["prompt_tokens"] + row["tokens"][:-1]])
    logits = model(input_ids=input_ids).logits[0]
    completion_logits = logits[-len(row["tokens"]) :].double()
    return torch.log_softmax(completion_logits / row["temperature"], -1)


def token_logprobs(model: Any, row: dict[str, Any]) -> torch.Tensor:
    """Return the log-probability of each completion token."""
    positions = range(len(row["tokens"]))
    return vocab_logprobs(model, row)[positions, row["tokens"]]


def top_and_tail(logprobs: torch.Tensor, top_ids: torch.Tensor) -> torch.Tensor:
    """Return the probabilities of top_ids, and then the total of all other tokens, as [tokens, TOP_K + 1]."""
    top = logprobs.gather(1, top_ids).exp()
    tail = 1 - top.sum(-1, keepdim=True)
    return torch.cat([top, tail], -1)


def kl(p: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
    """Return KL(p || q), summed over tokens."""
    return (p * (p / q).log()).sum()


def divergence(student: torch.Tensor, teacher: torch.Tensor, alpha: float) -> torch.Tensor:
    """Return the forward KL at alpha 0, the reverse KL at 1, and the generalized Jensen-Shannon divergence between."""
    if alpha == 0:
        return kl(teacher, student)
    if alpha == 1:
        return kl(student, teacher)
    mixture = (1 - alpha) * student + alpha * teacher
    return (1 - alpha) * kl(student, mixture) + alpha * kl(teacher, mixture)


def distillation_golden(rows: list[dict[str, Any]], alpha: float) -> dict[str, Any]:
    """Return the loss and the negative gradient of distilling the small Llama into the small Qwen2."""
    student = load_model("qwen2")
    teacher = load_model("llama")
    row_losses = []
    for row in rows:
        student_logprobs = vocab_logprobs(student, row)
        top_ids = student_logprobs.topk(TOP_K).indices
        student_probs = top_and_tail(student_logprobs, top_ids)
        teacher_probs = top_and_tail(vocab_logprobs(teacher, row).detach(), top_ids)
        row_losses.append(divergence(student_probs, teacher_probs, alpha))
    token_count = sum(len(row["tokens"]) for row in rows)
    loss = torch.stack(row_losses).sum() / token_count
    loss.backward()
    negative_gradient = torch.cat([-weight.grad.flatten() for _, weight in sorted(student.named_parameters())])
    return {"alpha": alpha, "loss": float(loss.detach()), "moved": sketch(negative_gradient)}


def prompt_tuning_golden(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Save a soft prompt for the small Llama, and return the cross-entropy loss and its negative gradient."""
    torch.manual_seed(0)
    base = load_model("llama")
    model = peft.get_peft_model(base, peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    save_llama_adapter(model, "llama-soft")

    # The loss is minus the mean log-probability, so this backward pass gives its negative gradient.
    mean_logprob = torch.cat([token_logprobs(model, row) for row in rows]).mean()
    mean_logprob.backward()
    (soft_prompt,) = [weight for weight in model.parameters() if weight.requires_grad]
    return {"loss": -float(mean_logprob.detach()), "moved": sketch(soft_prompt.grad)}


def main() -> None:
    examples = json.loads((OUT / "goldens" / "llama.json").read_text())["examples"]
    rows = [
        {"prompt_tokens": example["prompt"], "tokens": example["completion"], "temperature": example["temperature"]}
        for example in examples
    ]
    golden = {
        "rows": rows,
        "distilled": [distillation_golden(rows, alpha) for alpha in (0, 0.3, 1)],
        "tuned": prompt_tuning_golden(rows),
    }
    (OUT / "goldens" / "teachers.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
