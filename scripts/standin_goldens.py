"""Make two random models that stand in for a pretrained one, so that their tests need no download.

Run it with `make goldens`, after model_goldens.py.
"""

import string
import tempfile

import torch
import transformers
from model_goldens import OUT, SIZES, SPECIAL_TOKENS, make_golden, random_model, random_tokens, uniform, write_tokenizer

# These are SmolLM2-135M's widths, at which the kernels and the LM head have to work through many blocks.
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
    """Write a wide model's golden and config. Its weights are too large to keep, so modeltest remakes them."""
    config = transformers.AutoConfig.for_model("llama", **(SIZES | WIDE))
    config.save_pretrained(OUT / "models" / "wide")
    model = transformers.AutoModelForCausalLM.from_config(config)
    weights = dict(model.named_parameters())
    for index, name in enumerate(sorted(weights)):
        weight = weights[name]
        mean = 1 if weight.dim() == 1 else 0  # The only vectors are the norms' weights.
        weight.data.copy_(uniform(weight.shape, first=index) / 8 + mean)

    vocab_size = WIDE["vocab_size"]
    last_token = vocab_size - 1
    shared_prompt = random_tokens(37, vocab_size)
    examples = [
        {"prompt": shared_prompt, "completion": random_tokens(12, vocab_size)},
        {"prompt": shared_prompt, "completion": random_tokens(23, vocab_size)},
        {"prompt": random_tokens(30, vocab_size), "completion": [*random_tokens(9, vocab_size), last_token]},
    ]
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        make_golden("wide", folder, examples, adapter_size=0.02)


def make_ascii() -> None:
    """Write a model that llama.cpp can run. Its tokens are ASCII, because a server can only return valid UTF-8."""
    folder = OUT / "models" / "ascii"
    characters = string.ascii_letters + string.digits + string.punctuation
    # In byte-level BPE, "Ġ" is a space and "Ċ" is a newline.
    tokens = [*SPECIAL_TOKENS, *characters, "Ġ", "Ċ", "Ġa"]
    settings = {
        "vocab_size": len(tokens),
        "hidden_size": 64,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 1024,
    }
    model = random_model("llama", settings, std=0.2)
    # Servers differ in whether they print special tokens, so all but the last, which is EOS, are made unlikely.
    model.lm_head.weight.data[: len(SPECIAL_TOKENS) - 1] = 0
    model.to(torch.bfloat16).save_pretrained(folder)
    write_tokenizer(folder, tokens, merges=[("Ġ", "a")])


def main() -> None:
    torch.manual_seed(0)
    make_wide()
    make_ascii()


if __name__ == "__main__":
    main()
