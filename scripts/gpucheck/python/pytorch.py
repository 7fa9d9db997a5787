"""The GPU check's peer: what PyTorch and transformers compute, and how fast.

pytorch.py results MODEL FILE    writes the results that rlpipe must agree with
pytorch.py decode MODEL DEVICE   decodes as rlpipe just did, and compares the speed and the log-probabilities
pytorch.py train MODEL DEVICE    trains as rlpipe just did, and compares the gradient's norm too
pytorch.py score MODEL DEVICE    compares only the log-probabilities, after either

MODEL is a folder that gpucheck wrote. LoRA is written out here, so that PEFT need not be installed.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

Row = dict[str, Any]  # a prompt, a completion and an advantage

# The head is applied to this many tokens at a time, as all the logits of a long row would fill the card.
HEAD_TOKENS = 2048
LONG_ROW = 4096


def load_model(folder: Path, dtype: torch.dtype, device: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device).eval()


def attach_lora(model: Any, folder: Path) -> dict[str, torch.Tensor]:
    """Freeze the model, add the adapter in folder to it, and return the adapter's weights by rlpipe's names."""
    config = json.loads((folder / "adapter_config.json").read_text())
    scale = config["lora_alpha"] / config["r"]
    stored = safetensors.torch.load_file(folder / "adapter_model.safetensors")
    weights = {
        key.removeprefix("base_model.model."): tensor.to(model.device).requires_grad_()
        for key, tensor in stored.items()
    }

    def add_product(a: torch.Tensor, b: torch.Tensor) -> Callable[..., torch.Tensor]:
        def hook(_module: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            low_rank = scale * (inputs[0] @ a.to(output.dtype).T)
            return output + low_rank @ b.to(output.dtype).T

        return hook

    model.requires_grad_(False)
    for name, module in model.named_modules():
        if f"{name}.lora_A.weight" in weights:
            hook = add_product(weights[f"{name}.lora_A.weight"], weights[f"{name}.lora_B.weight"])
            module.register_forward_hook(hook)
    return weights


def hidden_states(model: Any, row: Row, mask: torch.Tensor | None = None) -> torch.Tensor:
    """Return the vector that predicts each token of the completion."""
    tokens = torch.tensor([row["prompt"] + row["completion"]], device=model.device)
    states = model.model(input_ids=tokens, attention_mask=mask, use_cache=False).last_hidden_state
    return states[0, len(row["prompt"]) - 1 : -1]


def log_probs_of(model: Any, states: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return -torch.nn.functional.cross_entropy(model.lm_head(states).float(), targets, reduction="none")


def entropy_of(logits: torch.Tensor) -> torch.Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def decode_greedily(model: Any, prompt: list[int], length: int) -> torch.Tensor:
    """Return the logits of each step."""
    steps = []
    cache = None
    tokens = torch.tensor([prompt])
    for _ in range(length):
        output = model(input_ids=tokens, past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        steps.append(output.logits[0, -1])
        tokens = steps[-1].argmax().reshape(1, 1)
    return torch.stack(steps)


def write_results(folder: Path, path: str) -> None:
    """Compute on the CPU in float32, one row at a time, with no shared prompts and no packing."""
    task = json.loads((folder / "task.json").read_text())
    model = load_model(folder, torch.float32, "cpu")
    has_adapter = (folder / "adapter").exists()
    trained = attach_lora(model, folder / "adapter") if has_adapter else dict(model.named_parameters())

    longest = max(len(row["completion"]) for row in task["rows"])
    prompts = {tuple(row["prompt"]) for row in task["rows"]}
    with torch.no_grad():
        greedy = {prompt: decode_greedily(model, list(prompt), longest) for prompt in prompts}
    logits = torch.cat([greedy[tuple(row["prompt"])][: len(row["completion"])] for row in task["rows"]])
    results = {
        "greedy.tokens": logits.argmax(-1).float(),
        "greedy.logprobs": logits.log_softmax(-1).amax(-1),
        "greedy.entropy": entropy_of(logits),
    }

    log_probs = []
    entropies = []
    for row in task["rows"]:
        states = hidden_states(model, row)
        log_probs.append(log_probs_of(model, states, torch.tensor(row["completion"])))
        entropies.append(entropy_of(model.lm_head(states)))
        loss = -(row["advantage"] * log_probs[-1] + task["entropy_bonus"] * entropies[-1]).sum()
        loss.backward()
    results["scored.logprobs"] = torch.cat(log_probs)
    results["scored.entropy"] = torch.cat(entropies)
    for name, weight in trained.items():
        results[f"gradient.{name}"] = weight.grad.flatten()[:: task["gradient_stride"]]
    safetensors.torch.save_file({name: values.detach().contiguous() for name, values in results.items()}, path)


def seconds_of(work: Callable[[], object], device: str) -> float:
    def wait() -> None:
        if device != "cpu":
            torch.cuda.synchronize(device)

    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def print_speed(text: str, seconds: float, measured: dict[str, Any]) -> None:
    share = measured["roofline"] / seconds
    ratio = seconds / measured["seconds"]
    print(f"transformers: {text}, {share:.0%} of the roofline; rlpipe is {ratio:.2f} times as fast")


def report(right: bool, text: str) -> bool:
    print("ok  " if right else "FAIL", text)
    return right


def check_log_probs(model: Any, measured: dict[str, Any]) -> bool:
    """Compare rlpipe's last row with float32, to which this converts the model.

    Rounding grows with a model's depth, so the limit follows from how far PyTorch's own bfloat16 is from float32.
    """
    row = measured["rows"][-1]
    targets = torch.tensor(row["completion"], device=model.device)
    # Without a mask of its own, attention with grouped heads in float32 would hold all of a row's scores at once.
    # But a mask overrides a sliding window, so only the longest rows get one.
    length = len(row["prompt"]) + len(targets)
    causal = None
    if length > LONG_ROW:
        causal = torch.ones(1, 1, length, length, dtype=torch.bool, device=model.device).tril()

    def score() -> torch.Tensor:
        with torch.no_grad():
            pieces = zip(hidden_states(model, row, causal).split(HEAD_TOKENS), targets.split(HEAD_TOKENS), strict=True)
            return torch.cat([log_probs_of(model, states, piece) for states, piece in pieces]).cpu()

    rounded = score()
    model.float()
    exact = score()
    limit = 2 * (rounded - exact).abs().mean().item()
    gap = (torch.tensor(measured["logprobs"]) - exact).abs().mean().item()
    return report(gap <= limit, f"a row's log-probabilities are {gap:.4f} from float32 on average (limit {limit:.4f})")


def time_decoding(model: Any, measured: dict[str, Any], device: str) -> None:
    """Time some tokens at the completions' mean length. The cache holds noise, which saves a long prefill."""
    warm_up_tokens = 4
    timed_tokens = 16
    rows = measured["row_count"]
    example = measured["rows"][0]
    length = len(example["prompt"]) + len(example["completion"]) // 2 - warm_up_tokens - timed_tokens // 2
    config = model.config
    cache = transformers.DynamicCache(config=config)
    for layer in range(config.num_hidden_layers):
        shape = (2, rows, config.num_key_value_heads, length, config.head_dim)
        keys, values = torch.randn(shape, dtype=model.dtype, device=device)
        cache.update(keys, values, layer)
    filters = [transformers.TopKLogitsWarper(50), transformers.TopPLogitsWarper(0.95)]

    def decode(count: int) -> None:
        tokens = torch.zeros(rows, 1, dtype=torch.long, device=device)
        for _ in range(count):
            logits = model(input_ids=tokens, past_key_values=cache, use_cache=True).logits[:, -1].float()
            for keep_likeliest in filters:
                logits = keep_likeliest(tokens, logits)
            tokens = torch.multinomial(logits.softmax(-1), 1)

    decode(warm_up_tokens)
    seconds = seconds_of(lambda: decode(timed_tokens), device) / timed_tokens
    print_speed(f"{1000 * seconds:.2f} ms a token, {rows / seconds:.0f} tokens/s", seconds, measured)


def compare_decoding(folder: Path, device: str) -> bool:
    """The adapter is left out, as it would be merged. It changes no number, since its B is zero."""
    measured = json.loads((folder / "measured.json").read_text())
    model = load_model(folder, torch.bfloat16, device).requires_grad_(False)
    time_decoding(model, measured, device)
    return check_log_probs(model, measured)


def compare_scores(folder: Path, device: str) -> bool:
    measured = json.loads((folder / "measured.json").read_text())
    return check_log_probs(load_model(folder, torch.bfloat16, device), measured)


def accumulate_gradient(model: Any, row: Row) -> None:
    states = hidden_states(model, row)
    cut = states.detach().requires_grad_()
    targets = torch.tensor(row["completion"], device=model.device)
    for start in range(0, len(targets), HEAD_TOKENS):
        piece = slice(start, start + HEAD_TOKENS)
        loss = -row["advantage"] * log_probs_of(model, cut[piece], targets[piece]).sum()
        loss.backward()
    states.backward(cut.grad)


def compare_training(folder: Path, device: str) -> bool:
    """Time a step with one row in a micro-batch, and no gradient checkpointing."""
    max_norm_error = 0.05
    measured = json.loads((folder / "measured.json").read_text())
    rows = measured["rows"]
    model = load_model(folder, torch.bfloat16, device)
    weights = list(attach_lora(model, folder / "adapter").values())
    # At a rate of 0 the work is the same, and the model stays the one whose numbers rlpipe reported.
    optimizer = torch.optim.AdamW(weights, lr=0)
    norms = []

    def step(rows: list[Row]) -> None:
        for row in rows:
            accumulate_gradient(model, row)
        norms.append(torch.nn.utils.clip_grad_norm_(weights, 1).item())
        optimizer.step()
        optimizer.zero_grad()

    step(rows[:1])  # to warm up
    seconds = seconds_of(lambda: step(rows), device)
    tokens = sum(len(row["prompt"]) + len(row["completion"]) for row in rows)
    print_speed(f"{seconds:.2f} s a step, {tokens / seconds:.0f} tokens/s", seconds, measured)

    error = abs(measured["grad_norm"] / norms[-1] - 1)
    norm_is_right = report(
        error <= max_norm_error, f"the gradient's norm is {error:.2%} from PyTorch's (limit {max_norm_error:.0%})"
    )
    return check_log_probs(model, measured) and norm_is_right


def main() -> None:
    command, folder, argument = sys.argv[1:]
    transformers.logging.disable_progress_bar()
    if command == "results":
        write_results(Path(folder), argument)
        return
    compare = {"decode": compare_decoding, "train": compare_training, "score": compare_scores}[command]
    if not compare(Path(folder), argument):
        sys.exit("a result is wrong")


if __name__ == "__main__":
    main()
