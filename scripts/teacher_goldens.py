"""Record PyTorch's distillation gradients and PEFT's prompt tuning. Run it with `make goldens`."""

import json
from typing import Any

import peft
import torch
import transformers
from model_goldens import OUT, sketch

TOP = 12


def load(name: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(OUT / "models" / name, dtype=torch.float32).eval()


def distributions(model: Any, row: dict[str, Any]) -> torch.Tensor:
    logits = model(input_ids=torch.tensor([row["prompt_tokens"] + row["tokens"][:-1]])).logits[0]
    return torch.log_softmax(logits[-len(row["tokens"]) :].double() / row["temperature"], -1)


def buckets(logprobs: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    top = logprobs.gather(1, ids).exp()
    return torch.cat([top, 1 - top.sum(-1, keepdim=True)], -1)


def kl(p: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
    return (p * (p / q).log()).sum()


def distilled(rows: list[dict[str, Any]], alpha: float) -> dict[str, Any]:
    student, teacher = load("qwen2"), load("llama")
    terms = []
    for row in rows:
        own = distributions(student, row)
        ids = own.topk(TOP).indices
        s, t = buckets(own, ids), buckets(distributions(teacher, row).detach(), ids)
        mixed = (1 - alpha) * s + alpha * t
        terms.append({0.0: kl(t, s), 1.0: kl(s, t)}.get(alpha, (1 - alpha) * kl(s, mixed) + alpha * kl(t, mixed)))
    loss = torch.stack(terms).sum() / sum(len(row["tokens"]) for row in rows)
    loss.backward()
    moved = torch.cat([-weight.grad.flatten() for _, weight in sorted(student.named_parameters())])
    return {"alpha": alpha, "loss": float(loss.detach()), "moved": sketch(moved)}


def tuned(rows: list[dict[str, Any]]) -> dict[str, Any]:
    torch.manual_seed(0)
    model = peft.get_peft_model(load("llama"), peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    folder = OUT / "models" / "llama-soft"
    model.peft_config["default"].base_model_name_or_path = "llama"
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    chosen = torch.cat([distributions(model, row)[range(len(row["tokens"])), row["tokens"]] for row in rows])
    chosen.mean().backward()
    (gradient,) = (weight.grad for weight in model.parameters() if weight.requires_grad)
    return {"loss": -float(chosen.mean().detach()), "moved": sketch(gradient)}


def main() -> None:
    examples = json.loads((OUT / "goldens" / "llama.json").read_text())["examples"]
    rows = [
        {"prompt_tokens": e["prompt"], "tokens": e["completion"], "temperature": e["temperature"]} for e in examples
    ]
    golden = {"rows": rows, "distilled": [distilled(rows, alpha) for alpha in (0, 0.3, 1)], "tuned": tuned(rows)}
    (OUT / "goldens" / "teachers.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
