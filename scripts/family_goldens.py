"""Store what transformers and PEFT compute with a small random model of each family.

Run it with `make goldens`, or with the names of some cases. A case is a file testdata/families/NAME.json, with:

    config   the model's config.json; its dtype is that of the stored weights
    ranges   optional: for the tensors whose names contain a key, the middle and the half-width of their values
    renames  optional: prefixes of the names that transformers saves, and those that the publisher has in their place
    extra    optional: the shapes of tensors that the publisher's files have and transformers ignores
    lora     optional: arguments of peft.LoraConfig, in place of target_modules="all-linear"
    save     optional: arguments of save_pretrained, for the files that are read

The results go to testdata/goldens/families/NAME.json, and modeltest.Family is their form in Go. They hold no weights,
because Go makes the same ones from their names, shapes and ranges.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import torch
import transformers
from model_goldens import OUT, logprobs_and_entropy, policy_loss, random_tokens, sketch, uniform

CASES = OUT / "families"
GOLDENS = OUT / "goldens" / "families"
MODEL_FILE = "model.safetensors"
ADAPTER_FILE = "adapter_model.safetensors"
HALF_WIDTH = 0.3
ADAPTER_HALF_WIDTH = 0.15
TEMPERATURE = 0.8
ENTROPY_BONUS = 0.3

# The lengths of each prompt and of its completions. The longest row exceeds two chunks of 64 tokens.
GROUPS = [(70, [75, 20, 3]), (1, [18])]

# A stored draw is at least this far from choosing another token, so that rounding cannot change it.
SAFE_MARGIN = 3e-5


def case_names() -> list[str]:
    return sorted(path.stem for path in CASES.glob("*.json"))


def read_case(name: str) -> Any:
    return json.loads((CASES / f"{name}.json").read_text())


def auto_class(folder: Path) -> Any:
    """Return the loader of the class that config.json names, which is the one that TRL, verl and vLLM use.

    For Qwen3.5, AutoModelForCausalLM would give a text model whose modules have other names.
    """
    architectures = json.loads((folder / "config.json").read_text()).get("architectures", [])
    if any(name.endswith("ForConditionalGeneration") for name in architectures):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load(folder: Path) -> Any:
    """Load a model in float32, and fail if it lacks a weight. Only eager attention has soft caps and sinks."""
    model, report = auto_class(folder).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if report["missing_keys"] or report["unexpected_keys"]:
        raise ValueError(f"{folder}: {report}")
    return model.eval()


def saved_tensors(model: Any, file: str, renames: dict[str, str], **options: Any) -> dict[str, torch.Tensor]:
    """Return a model's or an adapter's tensors as files hold them, which may differ from how its modules do."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, **options)
        tensors: dict[str, torch.Tensor] = safetensors.torch.load((Path(folder) / file).read_bytes())
    for saved, published in renames.items():
        tensors = {
            published + name.removeprefix(saved) if name.startswith(saved) else name: tensor
            for name, tensor in tensors.items()
        }
    return tensors


def write_random(path: Path, specs: dict[str, Any], dtype: torch.dtype) -> None:
    """Write the tensors that specs describes, with the values that modeltest gives them."""
    tensors = {}
    for number, name in enumerate(sorted(specs)):
        middle, half_width = specs[name]["range"]
        noise = uniform(torch.Size(specs[name]["dims"]), first=1009 * number)
        tensors[name] = (middle + half_width * noise).to(dtype)
    safetensors.torch.save_file(tensors, path, metadata={"format": "pt"})


def write_model(case: Any, folder: Path) -> dict[str, Any]:
    """Write a case's model, with the small Llama's tokenizer. Return the shape and the range of each tensor."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(case["config"]))
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(OUT / "models" / "llama" / file, folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    fresh = auto_class(folder).from_config(config, dtype=torch.float32)
    tensors = saved_tensors(fresh, MODEL_FILE, case.get("renames", {}), **case.get("save", {}))
    tensors |= {name: torch.zeros(dims) for name, dims in case.get("extra", {}).items()}

    specs = {}
    for name, tensor in tensors.items():
        middle = 1 if bool((tensor == 1).all()) else 0  # Norms start at 1, unless they are centred on 0.
        ranges = [given for part, given in case.get("ranges", {}).items() if part in name]
        specs[name] = {"dims": list(tensor.shape), "range": ranges[0] if ranges else [middle, HALF_WIDTH]}
    dtype = case["config"].get("dtype", case["config"].get("torch_dtype", "float32"))
    write_random(folder / MODEL_FILE, specs, getattr(torch, dtype))
    return specs


def write_adapter(case: Any, base: Path, folder: Path, half_width: float = ADAPTER_HALF_WIDTH) -> dict[str, Any]:
    """Write a LoRA of the model in base. Return its config, and the shape and the range of each tensor."""
    settings = {"r": 4, "lora_alpha": 12} | case.get("lora", {"target_modules": "all-linear"})
    adapted = peft.get_peft_model(load(base), peft.LoraConfig(task_type="CAUSAL_LM", **settings))
    adapted.save_pretrained(folder)
    tensors = safetensors.torch.load((folder / ADAPTER_FILE).read_bytes())
    specs = {name: {"dims": list(tensor.shape), "range": [0, half_width]} for name, tensor in tensors.items()}
    write_random(folder / ADAPTER_FILE, specs, torch.float32)

    config = json.loads((folder / "adapter_config.json").read_text())
    config["base_model_name_or_path"] = "base"
    # PEFT keeps its lists in sets, whose order would differ from run to run.
    config = {key: sorted(value) if isinstance(value, list) else value for key, value in config.items() if value}
    return {"config": config, "tensors": specs}


def sampler_uniform(seed: int, index: int) -> float:
    """Return the random number with which rlpipe draws a row's token: the top 24 bits of SplitMix64."""
    low_64_bits = (1 << 64) - 1
    state = (seed + (index + 1) * 0x9E3779B97F4A7C15) & low_64_bits
    state = ((state ^ (state >> 30)) * 0xBF58476D1CE4E5B9) & low_64_bits
    state = ((state ^ (state >> 27)) * 0x94D049BB133111EB) & low_64_bits
    return ((state ^ (state >> 31)) >> 40) / (1 << 24)


def sample(model: Any, prompt: list[int], length: int, seed: int) -> list[int] | None:
    """Sample as rlpipe does, but with no KV cache. Return None if rounding could change a draw."""
    completion: list[int] = []
    for index in range(length):
        with torch.no_grad():
            logits = model(torch.tensor([prompt + completion]), use_cache=False).logits[0, -1]
        distances = (logits.double() / TEMPERATURE).softmax(-1).cumsum(-1) - sampler_uniform(seed, index)
        if distances.abs().min() < SAFE_MARGIN:
            return None
        completion.append(int((distances < 0).sum()))
    return completion


def sample_examples(model: Any) -> list[dict[str, Any]]:
    """Sample each group's completions from random prompts, and give their tokens random advantages."""
    examples = []
    seed = 0
    for prompt_length, lengths in GROUPS:
        prompt = random_tokens(prompt_length)
        if prompt_length > 3:
            prompt[:3] = [0, 1, 2]  # One of these is usually the padding token, whose embedding is not trained.
        for length in lengths:
            completion = None
            while completion is None:
                seed += 1
                completion = sample(model, prompt, length, seed)
            example = {"prompt": prompt, "completion": completion, "seed": seed, "temperature": TEMPERATURE}
            advantages = [round(float(advantage), 1) for advantage in torch.randn(length)]
            examples.append(example | {"trained": list(range(length)), "advantages": advantages})
    return examples


def measure(model: Any, examples: list[Any], bonus: float, file: str, renames: dict[str, str]) -> dict[str, Any]:
    """Return the examples' log-probabilities, and sketches of the gradients that are not zero.

    The gradients overwrite the weights and are saved, which gives them the names and the layout of the files.
    """
    policy_loss(model, examples, bonus).backward()
    with torch.no_grad():
        logprobs = torch.cat([logprobs_and_entropy(model, example)[0] for example in examples])
        for tensor in model.state_dict(keep_vars=True).values():
            tensor.copy_(torch.zeros_like(tensor) if tensor.grad is None else tensor.grad)
    gradients = saved_tensors(model, file, renames)
    return {
        "entropy_bonus": bonus,
        "logprobs": [round(float(value), 5) for value in logprobs],
        "grads": {name: sketch(gradients[name]) for name in sorted(gradients) if gradients[name].any()},
    }


def make_golden(name: str, scratch: Path) -> None:
    torch.manual_seed(0)
    case = read_case(name)
    base = scratch / "base"
    golden: dict[str, Any] = {"tensors": write_model(case, base)}
    golden["adapter"] = write_adapter(case, base, scratch / "adapter")
    adapted = peft.PeftModel.from_pretrained(load(base), scratch / "adapter", is_trainable=True).eval()
    torch.manual_seed(0)
    golden["examples"] = sample_examples(adapted)
    golden["lora"] = measure(adapted, golden["examples"], 0, ADAPTER_FILE, {})
    golden["full"] = measure(load(base), golden["examples"], ENTROPY_BONUS, MODEL_FILE, case.get("renames", {}))
    GOLDENS.mkdir(parents=True, exist_ok=True)
    (GOLDENS / f"{name}.json").write_text(json.dumps(golden, separators=(",", ":"), sort_keys=True) + "\n")


def main() -> None:
    transformers.logging.disable_progress_bar()
    for name in sys.argv[1:] or case_names():
        with tempfile.TemporaryDirectory() as scratch:
            make_golden(name, Path(scratch))


if __name__ == "__main__":
    main()
