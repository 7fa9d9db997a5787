"""Store the names and the shapes of the tensors that transformers saves for each config in testdata/published.json.

Run it with `make goldens`. The configs have the settings of published models. No weights are made or downloaded.
"""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from family_goldens import auto_class
from model_goldens import OUT
from transformers.core_model_loading import revert_weight_conversion

LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")


def describe(settings: Any) -> dict[str, Any]:
    """Return the number of the text model's weights, and the tensors. Those that layers share are listed once."""
    with tempfile.TemporaryDirectory() as folder, torch.device("meta"):
        (Path(folder) / "config.json").write_text(json.dumps(settings))
        config = transformers.AutoConfig.from_pretrained(folder)
        model = auto_class(Path(folder)).from_config(config)
    tensors = model.state_dict()
    if config.tie_word_embeddings:
        del tensors["lm_head.weight"]
    text_prefixes = ("model.language_model.", "lm_head.") if "text_config" in settings else ""
    text_weights = sum(tensor.numel() for name, tensor in tensors.items() if name.startswith(text_prefixes))

    layers: dict[tuple[str, tuple[int, ...]], list[int]] = {}
    for name, tensor in revert_weight_conversion(model, tensors).items():
        number = LAYER_NUMBER.search(name)
        key = (LAYER_NUMBER.sub("#", name, count=1), tuple(tensor.shape))
        layers.setdefault(key, []).append(int(number[0]) if number else 0)
    listed = [{"name": name, "dims": dims, "layers": sorted(layers[name, dims])} for name, dims in sorted(layers)]
    return {"text_weights": text_weights, "tensors": listed}


def main() -> None:
    configs = json.loads((OUT / "published.json").read_text())
    goldens = {name: describe(settings) for name, settings in configs.items()}
    (OUT / "goldens" / "published.json").write_text(json.dumps(goldens, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
