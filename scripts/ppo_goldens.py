"""Store verl's advantages, returns and losses for PPO, in testdata/goldens/ppo.json.

Usage: python scripts/ppo_goldens.py FOLDER, where FOLDER is a checkout of verl. The stored file is from 1dda039b9.
Importing verl needs Ray and much else, so this runs only the functions in question, straight from their source.
"""

import ast
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from model_goldens import OUT, random_tokens
from reward_goldens import sgd_movement, with_fixed_head

LENGTHS = [1, 3, 8, 12, 12]
WIDTH = max(LENGTHS)
ESTIMATORS = [(1.0, 1.0, 0.0), (1.0, 0.95, 0.0), (0.9, 0.5, 0.1), (0.99, 0.0, 0.0)]  # gamma, lambda and kl
VALUE_CLIP = 0.5


class ActorConfig(dict[str, Any]):
    """verl's default settings of the policy loss."""

    clip_ratio = clip_ratio_low = clip_ratio_high = 0.2
    global_batch_info: dict[str, Any] = {}  # noqa: RUF012


def load_functions(path: Path, **names: Any) -> SimpleNamespace:
    """Return the functions of a Python file, without running its imports or its decorators."""
    module = ast.parse("from __future__ import annotations")
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
            module.body.append(node)
    scope = {"torch": torch, **names}
    exec(compile(module, path, "exec"), scope)
    return SimpleNamespace(**scope)


def ragged(matrix: torch.Tensor) -> list[list[float]]:
    """Return the rows of a matrix without their padding."""
    return [row[:length].tolist() for row, length in zip(matrix.detach(), LENGTHS, strict=True)]


def critic_values(critic: Any, prompts: list[list[int]], completions: list[list[int]]) -> torch.Tensor:
    """Return the value before each token of the completions."""
    rows = []
    for prompt, completion in zip(prompts, completions, strict=True):
        values = critic(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1, 0]
        rows.append(torch.nn.functional.pad(values, (0, WIDTH - len(values))))
    return torch.stack(rows)


def main() -> None:
    """Write the goldens."""
    source = Path(sys.argv[1]) / "verl"
    functional = load_functions(source / "utils" / "torch_functional.py")
    verl = load_functions(source / "trainer" / "ppo" / "core_algos.py", verl_F=functional, AlgoConfig=type(None))

    torch.manual_seed(0)
    prompts = [random_tokens(9)] * 3 + [random_tokens(1), random_tokens(30)]
    completions = [random_tokens(length) for length in LENGTHS]
    mask = (torch.arange(WIDTH) < torch.tensor(LENGTHS)[:, None]).float()
    mask[2, 3:6] = mask[3, 0] = 0  # These are tokens that the policy did not write.
    rewards = torch.tensor([1.0, 0.0, -0.5, 2.0, 1.0])
    scores = torch.zeros_like(mask)
    scores[range(len(LENGTHS)), torch.tensor(LENGTHS) - 1] = rewards
    old_logprobs, ref_logprobs = -3 * torch.rand(2, *mask.shape)
    critic = with_fixed_head(transformers.AutoModelForTokenClassification, 1)
    new_values = critic_values(critic, prompts, completions)
    values = new_values.detach() + torch.randn(mask.shape)  # So many of the new values are clipped.

    estimates = []
    for gamma, lam, kl in ESTIMATORS:
        penalties = kl * verl.kl_penalty(old_logprobs, ref_logprobs, "kl") * mask
        advantages, returns = verl.compute_gae_advantage_return(scores - penalties, values, mask, gamma, lam)
        spec = f"gae:gamma={gamma},lambda={lam},kl={kl}"
        estimates.append(
            {"estimator": spec, "advantages": ragged(advantages * mask), "returns": ragged(returns * mask)}
        )

    # The losses take the last of the estimates.
    new_logprobs = (old_logprobs + torch.randn(mask.shape)).requires_grad_()
    policy_loss, _ = verl.compute_policy_loss_vanilla(
        old_logprobs, new_logprobs, advantages, mask, config=ActorConfig()
    )
    value_loss, clipped_share = verl.compute_value_loss(new_values, returns, values, mask, VALUE_CLIP)
    (policy_gradient,) = torch.autograd.grad(policy_loss, new_logprobs)

    columns = {
        "prompt_tokens": prompts,
        "tokens": completions,
        "mask": ragged(mask.bool()),
        "reward": rewards.tolist(),
        "values": ragged(values),
        "logprobs": ragged(old_logprobs),
        "ref_logprobs": ragged(ref_logprobs),
    }
    golden = {
        "rows": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        "estimates": estimates,
        "policy": {"logprobs": ragged(new_logprobs), "loss": policy_loss.item(), "gradient": ragged(policy_gradient)},
        "critic": {
            "values": ragged(new_values),
            "loss": value_loss.item(),
            "clipped": clipped_share.item(),
            "moved": sgd_movement(critic, value_loss),
        },
    }
    (OUT / "goldens" / "ppo.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
