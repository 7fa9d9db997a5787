"""Record what PyTorch makes of the small Llama's hidden states and entropy polarity. Run it with `make goldens`."""

import json

import torch
import transformers
from model_goldens import OUT, sketch


def main() -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(OUT / "models" / "llama", dtype=torch.float32).eval()
    rows = []
    for example in json.loads((OUT / "goldens" / "llama.json").read_text())["examples"]:
        prompt, tokens = example["prompt"], example["completion"]
        out = model(torch.tensor([prompt + tokens[:-1]]), output_hidden_states=True)
        predicting = slice(len(prompt) - 1, None)
        logits = (out.logits[0, predicting] / example["temperature"]).double()
        every = logits.log_softmax(-1)
        chosen = every.gather(1, torch.tensor(tokens)[:, None])[:, 0]
        (push,) = torch.autograd.grad(chosen.sum(), logits, retain_graph=True)
        (slope,) = torch.autograd.grad(-(every.exp() * every).sum(), logits)
        last = out.hidden_states[-1][0]
        features = {
            "policy_logprobs": chosen,
            "polarity": (push * slope).sum(-1),
            "hidden": out.hidden_states[-2][0, predicting],
            "prompt_hidden": last[: len(prompt)][-5:].mean(0),
            "completion_hidden": last[predicting][-5:].mean(0),
        }
        row = {"prompt_tokens": prompt, "tokens": tokens, "temperature": example["temperature"]}
        rows.append(row | {"want": {name: sketch(values) for name, values in features.items()}})
    (OUT / "goldens" / "features.json").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
