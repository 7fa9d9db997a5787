"""Print the versions of Python and of the packages that matter to the GPU check, without importing them."""

import importlib.metadata
import sys

PREFIXES = ("jax-cuda", "nvidia-", "torch", "transformers", "triton")

print(sys.executable, sys.version.split()[0])
versions = {str(found.name).lower().replace("_", "-"): found.version for found in importlib.metadata.distributions()}
print(", ".join(f"{name} {version}" for name, version in sorted(versions.items()) if name.startswith(PREFIXES)))
