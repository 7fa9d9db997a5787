"""Record the small Llama's hidden states and entropy polarity, as PyTorch computes them.

Run it with `make goldens`, after model_goldens.py.
"""

import json
from typing import Any

import torch
from model_goldens import OUT, load_model, sketch

POOLED_POSITIONS = 5  # The hidden state of a prompt or a completion is the mean over this many last positions.


def entropy_polarity(logits: torch.Tensor, vocab_logprobs: torch.Tensor, logprobs: torch.Tensor) -> torch.Tensor:
    """Return, for each token, how fast the entropy changes as the logits move to make that token more likely."""
    (logprob_gradient,) = torch.autograd.grad(logprobs.sum(), logits, retain_graph=True)
    entropy = -(vocab_logprobs.exp() * vocab_logprobs).sum()
    (entropy_gradient,) = torch.autograd.grad(entropy, logits)
    return (logprob_gradient * entropy_gradient).sum(-1)


def features(model: Any, prompt: list[int], tokens: list[int], temperature: float) -> dict[str, torch.Tensor]:
    """Return the features of one completion, by the names of their columns."""
    output = model(torch.tensor([prompt + tokens[:-1]]), output_hidden_states=True)
    predicting = slice(len(prompt) - 1, None)  # These positions predict the completion's tokens.
    logits = (output.logits[0, predicting] / temperature).double()
    vocab_logprobs = logits.log_softmax(-1)
    logprobs = vocab_logprobs.gather(1, torch.tensor(tokens)[:, None])[:, 0]
    last_hidden = output.hidden_states[-1][0]
    second_last_hidden = output.hidden_states[-2]
    return {
        "policy_logprobs": logprobs,
        "polarity": entropy_polarity(logits, vocab_logprobs, logprobs),
        "hidden": second_last_hidden[0, predicting],
        "prompt_hidden": last_hidden[: len(prompt)][-POOLED_POSITIONS:].mean(0),
        "completion_hidden": last_hidden[predicting][-POOLED_POSITIONS:].mean(0),
    }


def main() -> None:
    model = load_model("llama")
    examples = json.loads((OUT / "goldens" / "llama.json").read_text())["examples"]
    lines = []
    for example in examples:
        columns = features(model, example["prompt"], example["completion"], example["temperature"])
        row = {
            "prompt_tokens": example["prompt"],
            "tokens": example["completion"],
            "temperature": example["temperature"],
            "want": {name: sketch(values) for name, values in columns.items()},
        }
        lines.append(json.dumps(row) + "\n")
    (OUT / "goldens" / "features.json").write_text("".join(lines))


if __name__ == "__main__":
    main()
