"""Make the small random models in testdata/, and what PyTorch computes with them.

Run it with `make goldens`. The Go tests compare against these files, so they need no PyTorch.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

OUT = Path(__file__).resolve().parent.parent / "testdata"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LINEAR_LAYERS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
BUCKETS = 16

SPECIAL = ["<pad>", "<start>", "<end>"]
MERGES = [("s", "u"), ("su", "n"), ("Ġ", "i"), ("Ġi", "s"), ("e", "r"), ("a", "t")]
TEMPLATE = (
    "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)

# The vocabulary is larger than the tokenizer's, and no size is a round number.
SIZES = {
    "vocab_size": 275,
    "hidden_size": 36,
    "intermediate_size": 50,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
FAMILIES: dict[str, tuple[torch.dtype, dict[str, Any]]] = {
    "llama": (
        torch.bfloat16,
        {"head_dim": 16, "rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True, "mlp_bias": True},
    ),
    "qwen2": (torch.float16, {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
    "qwen3": (torch.float32, {"head_dim": 10, "num_key_value_heads": 6, "tie_word_embeddings": True}),
    "mistral": (torch.bfloat16, {"sliding_window": 20, "num_key_value_heads": 1, "rms_norm_eps": 1e-2}),
}


def scramble(count: int) -> torch.Tensor:
    """Fixed 32-bit numbers that the Go tests can make too."""
    x = (torch.arange(1, count + 1) * 0x2545F491) & 0xFFFFFFFF
    return ((x ^ (x >> 15)) * 0x2C1B3C6D) & 0xFFFFFFFF


def uniform(shape: torch.Size, first: int = 0) -> torch.Tensor:
    """The fixed numbers from the given one on, as values from -1 to 1."""
    return ((scramble(first + shape.numel())[first:] >> 16) / 32768 - 1).reshape(shape)


def sketch(tensor: torch.Tensor) -> list[float]:
    """A count sketch: the distance between two of them estimates that between their tensors."""
    bits = scramble(tensor.numel())
    signed = tensor.detach().flatten().double() * (1 - 2 * (bits >> 31))
    sums = torch.zeros(BUCKETS, dtype=torch.float64).index_add(0, (bits >> 20) % BUCKETS, signed)
    return [float(f"{x:.6g}") for x in sums]


def write_tokenizer(folder: Path, tokens: list[str], merges: list[tuple[str, str]]) -> None:
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    (folder / "tokenizer.json").write_text(tokenizer.to_str())
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>", "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def to_old_layout(path: Path) -> None:
    """Rewrite config.json as transformers 4 wrote it."""
    config = json.loads(path.read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    config["torch_dtype"] = config.pop("dtype")
    config.pop("layer_types", None)
    path.write_text(json.dumps(config, indent=2) + "\n")


def random_model(family: str, settings: dict[str, Any], std: float) -> Any:
    config = transformers.AutoConfig.for_model(family, **(SIZES | settings))
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, mean=1.0 if "norm" in name else 0.0, std=std)
    return model


def make_model(family: str, folder: Path) -> None:
    dtype, settings = FAMILIES[family]
    model = random_model(family, settings, 0.25)
    model.to(dtype).save_pretrained(folder, max_shard_size="40KB" if family == "mistral" else "1GB")
    tokens = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()) + [a + b for a, b in MERGES]
    write_tokenizer(folder, tokens, MERGES)
    if family in ("llama", "qwen2"):
        to_old_layout(folder / "config.json")


def random_examples() -> list[dict[str, Any]]:
    def tokens(count: int) -> list[int]:
        return [int(t) for t in torch.randint(3, SIZES["vocab_size"], (count,))]

    shared, long = tokens(19), tokens(70)
    pairs = [(shared, tokens(n)) for n in (1, 3, 8, 20)] + [(long, tokens(75)), (tokens(1), tokens(5))]
    pairs.append(([4, 2, 7], [5, 2]))  # the id of both padding and the end, inside a text
    return [{"prompt": prompt, "completion": completion} for prompt, completion in pairs]


def real_examples() -> list[dict[str, Any]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_MODEL)
    talks = [
        ("What is 17 + 25?", "17 + 25 = 42."),
        ("What is 17 + 25?", "Add the tens, then the ones: 30 and 12 make 41"),
        ("Name a colour.", "Teal, which lies between blue and green."),
    ]
    return [
        {
            "prompt": tokenizer.apply_chat_template(
                [{"role": "user", "content": question}], add_generation_prompt=True, return_dict=False
            ),
            "completion": tokenizer.encode(answer) + [tokenizer.eos_token_id],
        }
        for question, answer in talks
    ]


def add_pushes(examples: list[dict[str, Any]]) -> None:
    """Give each example a temperature, some masked tokens, and an advantage for each other token."""
    for i, example in enumerate(examples):
        count = len(example["completion"])
        example["temperature"] = 0.5 if i % 2 else 1.0
        example["trained"] = [t for t in range(count) if count < 8 or t % 7 != 5]
        example["advantages"] = [round(float(a), 2) for a in torch.randn(len(example["trained"]))]


def score(model: Any, example: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    logits = model(torch.tensor([example["prompt"] + example["completion"]])).logits[0]
    all_logprobs = (logits[len(example["prompt"]) - 1 : -1] / example["temperature"]).log_softmax(-1)
    logprobs = all_logprobs.gather(1, torch.tensor(example["completion"])[:, None])[:, 0]
    entropy = -(all_logprobs.exp() * all_logprobs).sum(-1)
    return logprobs[example["trained"]], entropy[example["trained"]]


def policy_loss(model: Any, examples: list[dict[str, Any]], entropy_bonus: float) -> torch.Tensor:
    """The on-policy gradient of the clipped loss, averaged over tokens."""
    terms = []
    for example in examples:
        logprobs, entropy = score(model, example)
        terms.append(-torch.tensor(example["advantages"]) * logprobs - entropy_bonus * entropy)
    return torch.cat(terms).mean()


def trained_weights(model: Any) -> dict[str, torch.nn.Parameter]:
    return {
        name.removeprefix("base_model.model.").replace(".default", ""): weight
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }


def measure(model: Any, examples: list[dict[str, Any]], entropy_bonus: float) -> dict[str, Any]:
    model.zero_grad()
    policy_loss(model, examples, entropy_bonus).backward()
    with torch.no_grad():
        scores = [score(model, example) for example in examples]
    return {
        "entropy_bonus": entropy_bonus,
        "logprobs": [round(float(x), 6) for logprobs, _ in scores for x in logprobs],
        "entropy": [round(float(x), 6) for _, entropy in scores for x in entropy],
        "grads": {name: sketch(weight.grad) for name, weight in trained_weights(model).items()},
    }


def greedy(model: Any, prompt: list[int], count: int) -> list[int]:
    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(count):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def optimize(model: Any, examples: list[dict[str, Any]], kind: str) -> dict[str, list[float]]:
    """How far three clipped steps move each weight."""
    weights = trained_weights(model)
    before = {name: weight.detach().clone() for name, weight in weights.items()}
    groups = [
        {"params": [w for w in weights.values() if w.dim() > 1], "weight_decay": 0.5},
        {"params": [w for w in weights.values() if w.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = (
        torch.optim.AdamW(groups, lr=1e-3) if kind == "adamw" else torch.optim.SGD(weights.values(), 0.1, momentum=0.9)
    )
    for _ in range(3):
        optimizer.zero_grad()
        policy_loss(model, examples, 0).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.5)
        optimizer.step()
    moved = {name: sketch(weight - before[name]) for name, weight in weights.items()}
    for name, weight in weights.items():
        weight.data.copy_(before[name])
    return moved


def make_golden(name: str, source: str, examples: list[dict[str, Any]], adapter_size: float) -> None:
    add_pushes(examples)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
    golden: dict[str, Any] = {"examples": examples, "full": measure(model, examples, 0.3)}
    golden["greedy"] = [greedy(model, example["prompt"], 24) for example in examples]
    if name == "llama":
        golden["adamw"], golden["sgd"] = optimize(model, examples, "adamw"), optimize(model, examples, "sgd")

    adapted = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=12, target_modules=LINEAR_LAYERS)).eval()
    for weight in trained_weights(adapted).values():
        weight.data.copy_(uniform(weight.shape) * adapter_size)
    golden["adapter_size"], golden["lora"] = adapter_size, measure(adapted, examples, 0)
    if name == "llama":
        folder = OUT / "models" / "llama-adapter"
        adapted.peft_config["default"].base_model_name_or_path = "llama"
        adapted.peft_config["default"].target_modules = LINEAR_LAYERS  # a set has no fixed order
        adapted.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink()
    (OUT / "goldens" / f"{name}.json").write_text(json.dumps(golden, separators=(",", ":")) + "\n")


def main() -> None:
    for folder in ("models", "goldens"):
        shutil.rmtree(OUT / folder, ignore_errors=True)
        (OUT / folder).mkdir(parents=True)
    for seed, family in enumerate(FAMILIES):
        torch.manual_seed(seed)
        make_model(family, OUT / "models" / family)
        make_golden(family, str(OUT / "models" / family), random_examples(), 0.2)
    make_golden("smollm2", REAL_MODEL, real_examples(), 0.02)


if __name__ == "__main__":
    main()
