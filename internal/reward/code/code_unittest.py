"""Runs one test of a unittest.TestCase, and raises what made it fail."""

from __future__ import annotations

import unittest

from code_suite import Failed, Skipped

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


class Outcome(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed = False
        self.problems: list[BaseException] = []

    def addSuccess(self, test: Any) -> None:
        self.passed = True

    def addError(self, test: Any, error: Any) -> None:
        self.problems.append(error[1])

    def addFailure(self, test: Any, error: Any) -> None:
        self.addError(test, error)

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is not None:
            self.addError(test, error)

    def addSkip(self, test: Any, reason: str) -> None:
        self.problems.append(Skipped(reason))


def run_case(case: unittest.TestCase) -> None:
    outcome = Outcome()
    case.run(outcome)
    if outcome.problems:
        raise outcome.problems[0]
    if not outcome.passed:
        raise Failed("it did not run to its end")
