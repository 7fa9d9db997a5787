"""Record greedy episodes of three turns by transformers, with their gradient. Run it with `make goldens`."""

import json
from typing import Any

import torch
import transformers
from model_goldens import OUT, sketch
from teacher_goldens import distributions, load

TURN_TOKENS = 7
REPLIES = ["the first reply, which is long enough to fill another page of the cache", "once more"]
ADVANTAGES = {"say 1": 1.5, "count to three and back again": -0.5}


def play(model: Any, tokenizer: Any, question: str) -> dict[str, Any]:
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    tokens: list[int] = []
    mask: list[bool] = []
    for reply in [*REPLIES, None]:
        seen = torch.tensor([prompt["input_ids"] + tokens])
        own = model.generate(seen, do_sample=False, max_new_tokens=TURN_TOKENS)[0, seen.shape[1] :].tolist()
        tokens, mask = tokens + own, mask + [True] * len(own)
        if reply:
            given = tokenizer.apply_chat_template([{"role": "user", "content": reply}], add_generation_prompt=True)
            ending = tokenizer.encode(
                "\n" if own[-1] == tokenizer.eos_token_id else "<end>\n", add_special_tokens=False
            )
            tokens += ending + given["input_ids"]
            mask += [False] * (len(tokens) - len(mask))
    return {"prompt_tokens": prompt["input_ids"], "tokens": tokens, "mask": mask, "temperature": 1}


def main() -> None:
    model, tokenizer = load("llama"), transformers.AutoTokenizer.from_pretrained(OUT / "models" / "llama")
    rows, terms = [], []
    for question, advantage in ADVANTAGES.items():
        row = play(model, tokenizer, question)
        chosen = distributions(model, row)[range(len(row["tokens"])), row["tokens"]] * torch.tensor(row["mask"])
        rows.append({**row, "question": question, "advantage": advantage, "logprobs": chosen.tolist()})
        terms.append(advantage * chosen.sum())
    (torch.stack(terms).sum() / sum(sum(row["mask"]) for row in rows)).backward()
    moved = torch.cat([weight.grad.flatten() for _, weight in sorted(model.named_parameters())])
    golden = {"replies": REPLIES, "turn_tokens": TURN_TOKENS, "rows": rows, "moved": sketch(moved)}
    (OUT / "goldens" / "episodes.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
