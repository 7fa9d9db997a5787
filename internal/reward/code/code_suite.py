"""The interface between the harness and a problem's tests, whatever their form."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from code_remote import Program


class Failed(BaseException):
    """A test has failed. As in pytest, `except Exception` in the test does not catch it."""


class Skipped(BaseException):
    """A test has skipped itself while running."""


class Test:
    """One test, which counts once in the pass rate. It passes if check raises nothing."""

    def __init__(self, label: str, check: Callable[[], None], setup: Callable[[], None] = lambda: None) -> None:
        self.label = label
        self.check = check
        self.setup = setup  # later tests depend on it, so it is run again after the program is restarted


class Suite:
    """All the tests of a problem. The harness loads the program, calls bind and collect, and runs the tests."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.tests: list[Test] = []
        self.names: list[str] = []  # the names that the program must define
        self.prelude = ""  # code that runs before the program
        self.leetcode = False  # the program gets LeetCode's usual imports

    def uses_program(self) -> bool:
        """Returns whether the tests refer to the program at all, judging by their text."""
        return bool(self.names)

    def has_tested_program(self) -> bool:
        """Returns whether the tests, having run, really used the program."""
        return self.program.uses > 0

    def count(self) -> int:
        """Returns the number of tests, as far as it is known without the program."""
        return len(self.tests)

    def bind(self, module: Any, found: dict[str, Any]) -> None:
        """Takes the program's module, and its values for the names."""
        raise NotImplementedError

    def collect(self) -> None:
        """Completes the list of tests, once the program is bound."""

    def asserted_nothing(self) -> bool:
        """Returns whether the tests have come to their end without reaching any of their assertions."""
        return False
