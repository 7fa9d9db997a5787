"""Runs kernels in Triton's interpreter, on a CPU, for the Go package fused/interpreter.

Each request on stdin is a line of JSON that describes a launch, and then the bytes of its inputs. Each reply on stdout
is a line of JSON, and then the bytes of the outputs unless there was an error.

Unlike a GPU, it refuses an access outside the buffers, a store to an input, and a race between two programs.
An output starts as NaN, so that a result which depends on unwritten memory shows.
"""

import itertools
import json
import os
import sys
import traceback
from typing import Any, BinaryIO

os.environ["TRITON_INTERPRET"] = "1"  # triton.jit reads this when it is imported

import numpy as np
import triton.language as tl
from kernels import KERNELS, OTHER_TYPES
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

Array = Any  # a NumPy array

TYPES = {"bf16": (tl.bfloat16, np.uint16), "f32": (tl.float32, np.float32), "i32": (tl.int32, np.int32)}
# A buffer's addresses start at its number times this, so a pointer says which buffer it was made from.
ADDRESS_SPACE = 1 << 48
UNWRITTEN = -1


def widen(bits: Array) -> Array:
    """Takes bfloat16, which the interpreter holds as 16-bit integers, to float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def narrow(values: Array) -> Array:
    """Rounds float32 to the nearest bfloat16, as a GPU does. The interpreter's own conversion truncates."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)


def operand(values: Array) -> Array:
    """Returns what a tensor core sees of an operand. It cuts float32 to TF32, which has 13 bits fewer."""
    if values.dtype == np.uint16:
        return widen(values)
    return (np.ascontiguousarray(values).view(np.uint32) >> 13 << 13).view(np.float32)


class Memory:
    """The buffers of one launch. Its methods take the place of the interpreter's loads and stores."""

    def __init__(self, inputs: list[Array], outputs: list[Array]) -> None:
        self.buffers = inputs + outputs
        self.writers = [None] * len(inputs) + [np.full(len(output), UNWRITTEN) for output in outputs]
        self.program = 0
        self.bytes_moved = 0

    def locate(self, pointers: TensorHandle, mask: TensorHandle) -> tuple[int, Array, Array]:
        """Returns the number of the buffer, the indices in it that are accessed, and the lanes that access them."""
        lanes = np.broadcast_to(mask.data.astype(bool), pointers.data.shape)
        addresses = pointers.data.astype(np.int64)
        number = round(int(addresses.flat[0]) / ADDRESS_SPACE) - 1
        buffer = self.buffers[number]
        indices = (addresses[lanes] - (number + 1) * ADDRESS_SPACE) // buffer.itemsize
        if np.any((indices < 0) | (indices >= len(buffer))):
            raise IndexError(f"an access outside buffer {number}")
        writers = self.writers[number]
        if writers is not None and np.any((writers[indices] != UNWRITTEN) & (writers[indices] != self.program)):
            raise RuntimeError(f"two programs race for buffer {number}")
        self.bytes_moved += len(indices) * buffer.itemsize
        return number, indices, lanes

    def load(self, pointers: TensorHandle, mask: TensorHandle, other: TensorHandle | None, *_: object) -> TensorHandle:
        number, indices, lanes = self.locate(pointers, mask)
        values = np.zeros(lanes.shape, self.buffers[number].dtype)
        if other is not None:
            values[...] = other.data
        values[lanes] = self.buffers[number][indices]
        return TensorHandle(values, pointers.get_element_ty())

    def store(self, pointers: TensorHandle, values: TensorHandle, mask: TensorHandle, *_: object) -> None:
        number, indices, lanes = self.locate(pointers, mask)
        writers = self.writers[number]
        if writers is None:
            raise RuntimeError(f"a store to the input {number}")
        writers[indices] = self.program
        self.buffers[number][indices] = np.broadcast_to(values.data, lanes.shape)[lanes]


def add_bfloat16() -> None:
    """Teaches the interpreter to multiply and to round bfloat16."""
    builder = interpreter.interpreter_builder

    def dot(a: TensorHandle, b: TensorHandle, onto: TensorHandle, *_: object) -> TensorHandle:
        return TensorHandle(operand(a.data) @ operand(b.data) + onto.data, tl.float32)

    builder.create_dot = dot
    builder.create_fp_ext = lambda x, _: TensorHandle(widen(x.data), tl.float32)
    builder.create_fp_trunc = lambda x, _: TensorHandle(narrow(x.data), tl.bfloat16)


def scalar(value: float, dtype: tl.dtype, held_as: type) -> tl.tensor:
    return tl.tensor(TensorHandle(np.array([value], held_as), dtype), dtype)


def run(launch: dict[str, Any], memory: Memory) -> None:
    kernel = KERNELS[launch["Kernel"]]
    arguments = {}
    buffers = enumerate(launch["Inputs"] + launch["Outputs"])
    for name, annotation in kernel.fn.__annotations__.items():
        if annotation is tl.constexpr:
            arguments[name] = launch["Constants"][name]
        elif isinstance(annotation, tl.pointer_type):
            number, buffer = next(buffers)
            pointer_type = tl.pointer_type(TYPES[buffer["Type"]][0])
            if pointer_type != OTHER_TYPES.get(launch["Kernel"], {}).get(name, annotation):
                raise TypeError(f"{name} is given {buffer['Type']}")
            arguments[name] = scalar((number + 1) * ADDRESS_SPACE, pointer_type, np.uint64)
        elif name != "return":
            held_as = np.int32 if annotation == tl.int32 else np.float32
            arguments[name] = scalar(launch["Constants"][name], annotation, held_as)
    if next(buffers, None):
        raise TypeError("the kernel is given too many buffers")

    builder = interpreter.interpreter_builder
    builder.create_masked_load = memory.load
    builder.create_masked_store = memory.store
    builder.set_grid_dim(*launch["Grid"])
    for memory.program, index in enumerate(itertools.product(*map(range, launch["Grid"]))):
        builder.set_grid_idx(*index)
        kernel.rewrite()(**arguments)


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    for line in requests:
        launch = json.loads(line)
        inputs = [np.frombuffer(requests.read(b["Bytes"]), TYPES[b["Type"]][1]) for b in launch["Inputs"]]
        outputs = [np.full(b["Bytes"], 0xFF, np.uint8).view(TYPES[b["Type"]][1]) for b in launch["Outputs"]]
        for number, shared in enumerate(reversed(launch["InPlace"] or []), start=1):
            outputs[-number] = inputs[shared].copy()
        memory = Memory(inputs, outputs)
        try:
            run(launch, memory)
        except Exception:
            replies.write(json.dumps({"Error": traceback.format_exc()}).encode() + b"\n")
        else:
            replies.write(json.dumps({"BytesMoved": memory.bytes_moved}).encode() + b"\n")
            replies.writelines(output.tobytes() for output in outputs)
        replies.flush()


def main() -> None:
    np.seterr(all="ignore")  # the kernels compute with infinities on purpose
    add_bfloat16()
    # The interpreter would redefine Triton's language at each call of a function, which takes most of its time.
    interpreter._patch_lang(KERNELS["draw"].fn)
    interpreter._patch_lang(tl.sum.fn)
    interpreter._patch_lang = lambda _: None
    serve(sys.stdin.buffer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
