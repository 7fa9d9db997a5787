"""Make the small random models in testdata/, and what PyTorch computes with them.

Run it with `make goldens`. The Go tests compare against these files, so they need no PyTorch.
The other golden scripts import their shared helpers from here.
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
SKETCH_BUCKETS = 16
GREEDY_TOKENS = 24

# The small models share one tokenizer. Its special tokens take the first ids, and "Ġ" is byte-level BPE's space.
SPECIAL_TOKENS = ["<pad>", "<start>", "<end>"]
MERGES = [("s", "u"), ("su", "n"), ("Ġ", "i"), ("Ġi", "s"), ("e", "r"), ("a", "t")]
CHAT_TEMPLATE = (
    "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)

# The vocabulary is larger than the tokenizer's, as in real models. No width is a round number, so padding is tested.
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
# For each model family, these are the dtype of its stored weights and the settings that differ from SIZES.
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
    """Return a 32-bit hash of each index below count. modeltest.Scramble gives the Go tests the same numbers."""
    low_32_bits = 0xFFFFFFFF
    hashes = (torch.arange(1, count + 1) * 0x2545F491) & low_32_bits
    hashes = hashes ^ (hashes >> 15)
    return (hashes * 0x2C1B3C6D) & low_32_bits


def uniform(shape: torch.Size, first: int = 0) -> torch.Tensor:
    """Return fixed values between -1 and 1, made from the hashes from index first on, as modeltest.Uniform does."""
    hashes = scramble(first + shape.numel())[first:]
    upper_16_bits = hashes >> 16
    return (upper_16_bits / 32768 - 1).reshape(shape)


def sketch(tensor: torch.Tensor) -> list[float]:
    """Return a count sketch, which stands in for a tensor that is too large to store.

    Each value is added to one of a few sums, and the hash of its index chooses the sum and the sign. The distance
    between two sketches estimates the distance between their tensors. modeltest.Sketch does the same in Go.
    """
    hashes = scramble(tensor.numel())
    values = tensor.detach().flatten().double()
    signs = 1 - 2 * (hashes >> 31)
    buckets = (hashes >> 20) % SKETCH_BUCKETS
    sums = torch.zeros(SKETCH_BUCKETS, dtype=torch.float64).index_add(0, buckets, values * signs)
    return [float(f"{total:.6g}") for total in sums]


def load_model(name: str) -> Any:
    """Load one of the models in testdata/models in float32."""
    return transformers.AutoModelForCausalLM.from_pretrained(OUT / "models" / name, dtype=torch.float32).eval()


def write_tokenizer(folder: Path, tokens: list[str], merges: list[tuple[str, str]]) -> None:
    """Write a byte-level BPE tokenizer with a chat template. A token's id is its position in tokens."""
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    (folder / "tokenizer.json").write_text(tokenizer.to_str())
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>", "chat_template": CHAT_TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def to_transformers4_config(path: Path) -> None:
    """Rewrite config.json as transformers 4 wrote it, which is how many published models have it."""
    config = json.loads(path.read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    config["torch_dtype"] = config.pop("dtype")
    config.pop("layer_types", None)
    path.write_text(json.dumps(config, indent=2) + "\n")


def random_model(family: str, settings: dict[str, Any], std: float) -> Any:
    """Return a model whose weights are drawn around 0, or around 1 for the norms."""
    config = transformers.AutoConfig.for_model(family, **(SIZES | settings))
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        mean = 1.0 if "norm" in name else 0.0
        torch.nn.init.normal_(weight, mean=mean, std=std)
    return model


def make_model(family: str, folder: Path) -> None:
    """Save a random model. The families are saved in different ways, so that the loader meets each of them."""
    dtype, settings = FAMILIES[family]
    model = random_model(family, settings, std=0.25)
    max_shard_size = "40KB" if family == "mistral" else "1GB"
    model.to(dtype).save_pretrained(folder, max_shard_size=max_shard_size)

    byte_tokens = sorted(pre_tokenizers.ByteLevel.alphabet())
    merged_tokens = [left + right for left, right in MERGES]
    write_tokenizer(folder, SPECIAL_TOKENS + byte_tokens + merged_tokens, MERGES)
    if family in ("llama", "qwen2"):
        to_transformers4_config(folder / "config.json")


def random_tokens(count: int, vocab_size: int = SIZES["vocab_size"]) -> list[int]:
    """Draw token ids, none of them special."""
    return [int(token) for token in torch.randint(len(SPECIAL_TOKENS), vocab_size, (count,))]


def random_examples() -> list[dict[str, Any]]:
    """Return prompts and completions of many lengths for the small models. The first four share a prompt."""
    shared_prompt = random_tokens(19)
    long_prompt = random_tokens(70)
    examples = [{"prompt": shared_prompt, "completion": random_tokens(length)} for length in (1, 3, 8, 20)]
    examples.append({"prompt": long_prompt, "completion": random_tokens(75)})
    examples.append({"prompt": random_tokens(1), "completion": random_tokens(5)})
    # Id 2 is both the padding and the EOS token. Inside a text, it must be treated as any other token.
    examples.append({"prompt": [4, 2, 7], "completion": [5, 2]})
    return examples


def real_examples() -> list[dict[str, Any]]:
    """Return prompts and completions for REAL_MODEL."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_MODEL)
    conversations = [
        ("What is 17 + 25?", "17 + 25 = 42."),
        ("What is 17 + 25?", "Add the tens, then the ones: 30 and 12 make 41"),
        ("Name a colour.", "Teal, which lies between blue and green."),
    ]
    examples = []
    for question, answer in conversations:
        messages = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        completion = tokenizer.encode(answer) + [tokenizer.eos_token_id]
        examples.append({"prompt": prompt, "completion": completion})
    return examples


def add_training_columns(examples: list[dict[str, Any]]) -> None:
    """Give each example a temperature, the positions of its trained tokens, and an advantage for each of those."""
    for i, example in enumerate(examples):
        example["temperature"] = 0.5 if i % 2 else 1.0
        trained = list(range(len(example["completion"])))
        if len(trained) >= 8:  # Longer completions have every seventh token masked.
            trained = [position for position in trained if position % 7 != 5]
        example["trained"] = trained
        example["advantages"] = [round(float(advantage), 2) for advantage in torch.randn(len(trained))]


def logprobs_and_entropy(model: Any, example: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the log-probability and the entropy at each of the example's trained tokens."""
    prompt = example["prompt"]
    completion = example["completion"]
    logits = model(torch.tensor([prompt + completion])).logits[0]
    completion_logits = logits[len(prompt) - 1 : -1]  # Position i predicts token i + 1.
    vocab_logprobs = (completion_logits / example["temperature"]).log_softmax(-1)
    logprobs = vocab_logprobs.gather(1, torch.tensor(completion)[:, None])[:, 0]
    entropy = -(vocab_logprobs.exp() * vocab_logprobs).sum(-1)
    return logprobs[example["trained"]], entropy[example["trained"]]


def policy_loss(model: Any, examples: list[dict[str, Any]], entropy_bonus: float) -> torch.Tensor:
    """Return the policy-gradient loss, averaged over tokens. On policy, the clipped loss has the same gradient."""
    token_losses = []
    for example in examples:
        logprobs, entropy = logprobs_and_entropy(model, example)
        advantages = torch.tensor(example["advantages"])
        token_losses.append(-advantages * logprobs - entropy_bonus * entropy)
    return torch.cat(token_losses).mean()


def trained_weights(model: Any) -> dict[str, torch.nn.Parameter]:
    """Return the weights that are trained, by their names without the parts that PEFT adds."""
    return {
        name.removeprefix("base_model.model.").replace(".default", ""): weight
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }


def forward_and_backward(model: Any, examples: list[dict[str, Any]], entropy_bonus: float) -> dict[str, Any]:
    """Return the trained tokens' log-probabilities and entropies, and a sketch of each weight's gradient."""
    model.zero_grad()
    policy_loss(model, examples, entropy_bonus).backward()
    with torch.no_grad():
        scores = [logprobs_and_entropy(model, example) for example in examples]
    return {
        "entropy_bonus": entropy_bonus,
        "logprobs": [round(float(value), 6) for logprobs, _ in scores for value in logprobs],
        "entropy": [round(float(value), 6) for _, entropy in scores for value in entropy],
        "grads": {name: sketch(weight.grad) for name, weight in trained_weights(model).items()},
    }


def greedy_completion(model: Any, prompt: list[int]) -> list[int]:
    """Decode greedily with no KV cache, and without stopping at the EOS token."""
    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(GREEDY_TOKENS):
            next_logits = model(torch.tensor([tokens])).logits[0, -1]
            tokens.append(int(next_logits.argmax()))
    return tokens[len(prompt) :]


def make_optimizer(kind: str, weights: list[torch.nn.Parameter]) -> Any:
    if kind == "sgd":
        return torch.optim.SGD(weights, lr=0.1, momentum=0.9)
    # Weight decay applies to matrices, and not to norms or biases.
    groups = [
        {"params": [weight for weight in weights if weight.dim() > 1], "weight_decay": 0.5},
        {"params": [weight for weight in weights if weight.dim() == 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=1e-3)


def weight_changes(model: Any, examples: list[dict[str, Any]], optimizer_kind: str) -> dict[str, list[float]]:
    """Return a sketch of each weight's change over three steps with gradient clipping. The weights are restored."""
    weights = trained_weights(model)
    before = {name: weight.detach().clone() for name, weight in weights.items()}
    optimizer = make_optimizer(optimizer_kind, list(weights.values()))
    for _ in range(3):
        optimizer.zero_grad()
        policy_loss(model, examples, entropy_bonus=0).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), max_norm=0.5)
        optimizer.step()
    changes = {name: sketch(weight - before[name]) for name, weight in weights.items()}
    for name, weight in weights.items():
        weight.data.copy_(before[name])
    return changes


def add_lora(model: Any, adapter_size: float) -> Any:
    """Wrap the model in a LoRA adapter whose weights are fixed values between -adapter_size and adapter_size."""
    config = peft.LoraConfig(r=4, lora_alpha=12, target_modules=LINEAR_LAYERS)
    adapted = peft.get_peft_model(model, config).eval()
    for weight in trained_weights(adapted).values():
        weight.data.copy_(uniform(weight.shape) * adapter_size)
    return adapted


def save_llama_adapter(adapted: Any, name: str) -> None:
    """Save a PEFT adapter of the small Llama in testdata/models, with no local path and no model card."""
    folder = OUT / "models" / name
    adapted.peft_config["default"].base_model_name_or_path = "llama"
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()


def make_golden(name: str, source: str, examples: list[dict[str, Any]], adapter_size: float) -> None:
    """Write testdata/goldens/NAME.json for the model at source. modeltest.Golden is its form in Go."""
    add_training_columns(examples)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
    golden: dict[str, Any] = {"examples": examples}
    golden["full"] = forward_and_backward(model, examples, entropy_bonus=0.3)
    golden["greedy"] = [greedy_completion(model, example["prompt"]) for example in examples]
    if name == "llama":  # The optimizers do not depend on the family, so one family is enough.
        golden["adamw"] = weight_changes(model, examples, "adamw")
        golden["sgd"] = weight_changes(model, examples, "sgd")

    adapted = add_lora(model, adapter_size)
    golden["adapter_size"] = adapter_size
    golden["lora"] = forward_and_backward(adapted, examples, entropy_bonus=0)
    if name == "llama":
        # PEFT keeps the modules in a set, whose order in the saved file would differ from run to run.
        adapted.peft_config["default"].target_modules = LINEAR_LAYERS
        save_llama_adapter(adapted, "llama-adapter")
    (OUT / "goldens" / f"{name}.json").write_text(json.dumps(golden, separators=(",", ":")) + "\n")


def main() -> None:
    for output in (OUT / "models", OUT / "goldens"):
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir(parents=True)
    for seed, family in enumerate(FAMILIES):
        torch.manual_seed(seed)
        folder = OUT / "models" / family
        make_model(family, folder)
        make_golden(family, str(folder), random_examples(), adapter_size=0.2)
    make_golden("smollm2", REAL_MODEL, real_examples(), adapter_size=0.02)


if __name__ == "__main__":
    main()
