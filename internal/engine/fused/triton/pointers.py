"""The types of the kernels' buffers, from which make_ir.py takes each kernel's signature."""

from typing import TypeAlias

import triton.language as tl

BF16: TypeAlias = tl.pointer_type(tl.bfloat16)  # type: ignore[valid-type]
F32: TypeAlias = tl.pointer_type(tl.float32)  # type: ignore[valid-type]
I32: TypeAlias = tl.pointer_type(tl.int32)  # type: ignore[valid-type]
