"""Record greedy episodes of three turns that transformers generates, and their policy gradient.

Run it with `make goldens`, after model_goldens.py.
"""

import json
from typing import Any

import torch
import transformers
from model_goldens import OUT, load_model, sketch
from teacher_goldens import token_logprobs

TOKENS_PER_TURN = 7
# The environment gives these replies after the model's first and second turns.
REPLIES = ["the first reply, which is long enough to fill another page of the cache", "once more"]
# Each question starts one episode, which gets this advantage.
ADVANTAGES = {"say 1": 1.5, "count to three and back again": -0.5}


def user_turn(tokenizer: Any, content: str) -> list[int]:
    """Return the tokens of a user's message, followed by those that open the assistant's turn."""
    encoded = tokenizer.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    return list(encoded["input_ids"])


def play(model: Any, tokenizer: Any, question: str) -> dict[str, Any]:
    """Return one episode as a row. Its mask is true at the tokens that the model generated."""
    prompt = user_turn(tokenizer, question)
    tokens: list[int] = []
    mask: list[bool] = []
    for reply in [*REPLIES, None]:
        context = torch.tensor([prompt + tokens])
        output = model.generate(context, do_sample=False, max_new_tokens=TOKENS_PER_TURN)
        generated = output[0, context.shape[1] :].tolist()
        tokens += generated
        mask += [True] * len(generated)
        if reply is None:
            break

        # The chat template ends a turn with "<end>\n". Add the part of that which the model did not generate.
        turn_end = "\n" if generated[-1] == tokenizer.eos_token_id else "<end>\n"
        inserted = tokenizer.encode(turn_end, add_special_tokens=False) + user_turn(tokenizer, reply)
        tokens += inserted
        mask += [False] * len(inserted)
    return {"prompt_tokens": prompt, "tokens": tokens, "mask": mask, "temperature": 1}


def main() -> None:
    model = load_model("llama")
    tokenizer = transformers.AutoTokenizer.from_pretrained(OUT / "models" / "llama")
    rows = []
    row_objectives = []
    for question, advantage in ADVANTAGES.items():
        row = play(model, tokenizer, question)
        logprobs = token_logprobs(model, row) * torch.tensor(row["mask"])
        rows.append({**row, "question": question, "advantage": advantage, "logprobs": logprobs.tolist()})
        row_objectives.append(advantage * logprobs.sum())

    # Training maximizes the objective, so a step of SGD moves the weights along its gradient.
    generated_tokens = sum(sum(row["mask"]) for row in rows)
    objective = torch.stack(row_objectives).sum() / generated_tokens
    objective.backward()
    gradient = torch.cat([weight.grad.flatten() for _, weight in sorted(model.named_parameters())])
    golden = {"replies": REPLIES, "turn_tokens": TOKENS_PER_TURN, "rows": rows, "moved": sketch(gradient)}
    (OUT / "goldens" / "episodes.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
