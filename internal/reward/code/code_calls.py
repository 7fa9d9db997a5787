"""Test cases that give a function's arguments and result as JSON, as in APPS, TACO and LiveCodeBench."""

from __future__ import annotations

import json
import math
from functools import partial

from code_proxy import is_proxy
from code_suite import Suite, Test

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

    from code_remote import Program


class Calls(Suite):
    """A suite with one test for each pair of arguments and expected result."""

    def __init__(self, program: Program, name: str, inputs: list[Any], outputs: list[Any], tolerance: float) -> None:
        super().__init__(program)
        self.names = [name]
        self.leetcode = True
        self.tolerance = tolerance
        self.may_be_wrapped = False
        if all(isinstance(text, str) for text in inputs):  # each argument is a line of JSON
            inputs = [[json.loads(line) for line in text.split("\n") if line.strip()] for text in inputs]
            outputs = [json.loads(output) if isinstance(output, str) else output for output in outputs]
        else:
            # For some problems APPS wraps every expected result in a list, and it does not mark those problems.
            self.may_be_wrapped = all(isinstance(output, list) and len(output) == 1 for output in outputs)
        for arguments, expected in zip(inputs, outputs, strict=True):
            if not isinstance(arguments, list):
                raise ValueError("a case's input is no list of arguments")
            text = json.dumps(arguments)
            self.tests.append(Test(f"{name}({text[1:-1]})"[:120], partial(self.check, text, expected)))

    def bind(self, module: Any, found: dict[str, Any]) -> None:
        self.function = found[self.names[0]]

    def check(self, arguments: str, expected: Any) -> None:
        result = self.program.request("call case", self.function, arguments)
        assert self.same(result, expected) or (self.may_be_wrapped and self.same(result, expected[0]))

    def same(self, result: Any, expected: Any) -> bool:
        """Compares a result with a value from JSON, which has no tuples, and only text as keys."""
        if is_proxy(result):
            result = self.program.as_builtin(result)
        kind = type(result)
        if isinstance(expected, list):
            alike = issubclass(kind, list | tuple) and len(result) == len(expected)
            return alike and all(map(self.same, result, expected))
        if isinstance(expected, dict) and issubclass(kind, dict) and len(result) == len(expected):
            keyed = {str(key): value for key, value in result.items()}
            return keyed.keys() == expected.keys() and all(self.same(keyed[key], expected[key]) for key in keyed)
        if self.tolerance and isinstance(expected, float) and issubclass(kind, int | float):
            return math.isclose(result, expected, rel_tol=self.tolerance, abs_tol=self.tolerance)
        return (result == expected) is True
