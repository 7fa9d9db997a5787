"""A reward function in TRL's form that pays at random, so that every row of the benchmark has a gradient."""

import random
from typing import Any

generator = random.Random(0)


def random_reward(completions: list[Any], **columns: Any) -> list[float]:
    return [generator.random() for _ in completions]
