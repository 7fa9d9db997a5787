"""Make two random models that stand in for a pretrained one, so that their tests need no download.

Run it with `make goldens`, after model_goldens.py.
"""

import string
import tempfile

import torch
import transformers
from model_goldens import OUT, SIZES, SPECIAL, make_golden, random_model, uniform, write_tokenizer

# SmolLM2-135M's widths, which take the kernels and the vocabulary through many blocks.
WIDE = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 2,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}


def make_wide() -> None:
    """Only the config is kept: internal/engine/modeltest makes the same weights."""
    config = transformers.AutoConfig.for_model("llama", **(SIZES | WIDE))
    config.save_pretrained(OUT / "models" / "wide")
    model = transformers.AutoModelForCausalLM.from_config(config)
    for place, (_, weight) in enumerate(sorted(model.named_parameters(), key=lambda named: named[0])):
        weight.data.copy_(uniform(weight.shape, place) / 8 + (weight.dim() == 1))

    def tokens(count: int) -> list[int]:
        return [int(t) for t in torch.randint(3, WIDE["vocab_size"], (count,))]

    shared = tokens(37)
    pairs = [(shared, tokens(12)), (shared, tokens(23)), (tokens(30), [*tokens(9), WIDE["vocab_size"] - 1])]
    examples = [{"prompt": prompt, "completion": completion} for prompt, completion in pairs]
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        make_golden("wide", folder, examples, 0.02)


def make_ascii() -> None:
    """A model that llama.cpp can run, and whose every completion is valid UTF-8, as a server needs."""
    folder = OUT / "models" / "ascii"
    letters = string.ascii_letters + string.digits + string.punctuation
    tokens = [*SPECIAL, *letters, "Ġ", "Ċ", "Ġa"]
    sizes = {"vocab_size": len(tokens), "hidden_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    model = random_model("llama", sizes | {"max_position_embeddings": 1024}, 0.2)
    model.lm_head.weight.data[: len(SPECIAL) - 1] = 0  # servers differ in whether they print special tokens
    model.to(torch.bfloat16).save_pretrained(folder)
    write_tokenizer(folder, tokens, [("Ġ", "a")])


if __name__ == "__main__":
    torch.manual_seed(0)
    make_wide()
    make_ascii()
