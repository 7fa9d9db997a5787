"""The entry point of the tests' process, the harness.

It reads a job from stdin, and reports on stdout in lines of JSON. harness.go defines the fields of job and report.
"""

from __future__ import annotations

import contextlib
import os
import sys
from os import write  # imported by name, since a test may patch os.write

from code_errors import is_from_other_process
from code_remote import Program, ProgramGone, TestsBroken, describe
from code_suite import Failed, Skipped
from code_surroundings import enter_folder
from code_wire import from_json, to_json

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from code_suite import Suite

REPORTS = os.dup(1)  # the real stdout, which main hides from the tests
RECURSION_LIMIT = 10_000  # LeetCodeDataset compares linked lists by recursion


def report(**fields: object) -> None:
    """Writes one line of the report."""
    write(REPORTS, to_json(fields).encode() + b"\n")


def read_suite(job: dict[str, Any], program: Program) -> Suite:
    """Returns the suite for the form of these tests, and imports only the modules that this form needs."""
    if not job["Source"]:
        from code_calls import Calls

        return Calls(program, job["Entry"], job["Inputs"], job["Outputs"], job["Tolerance"])

    from code_asserts import Asserts, find_check
    from code_source import Source
    from code_syntax import find_test_definitions, names_read

    source = Source(job["Source"], job["Prompt"] or job["Preamble"], job["Entry"])
    definitions = find_test_definitions(source.tree, source.nodes)
    if find_check(source):  # MultiPL-E wraps the call of check in a test function
        definitions = [definition for definition in definitions if "check" not in names_read(definition)]
    if not definitions:
        return Asserts(program, source)

    from code_testfile import TestFile

    return TestFile(program, source, definitions)


class TestRunner:
    """Runs tests, and decides whether a failure is the fault of the program or of the tests."""

    def __init__(self, program: Program, restarted: bool) -> None:
        self.program = program
        # Once the program has failed a test, it is wrong even if later tests are faulty. A restart follows a failure.
        self.has_failed = restarted

    def attempt(self, *steps: Callable[[], None]) -> str:
        """Runs some steps of the tests, and returns why they failed, or "" if they passed."""
        uses = self.program.uses
        failure = ""
        try:
            for step in steps:
                step()
        except (Exception, SystemExit, Failed, Skipped) as error:
            if not self.program.fatal_error:
                self.raise_if_tests_at_fault(error, used_now=self.program.uses > uses)
            failure = describe(error)
        if self.program.fatal_error:
            raise self.program.fatal_error
        self.has_failed = self.has_failed or bool(failure)
        return failure

    def raise_if_tests_at_fault(self, error: BaseException, used_now: bool) -> None:
        """Raises TestsBroken if a correct program might have met this error too."""
        if isinstance(error, ImportError | SystemExit) and not is_from_other_process(error):
            raise TestsBroken(describe(error))
        if self.has_failed:
            return
        if isinstance(error, Skipped) and not used_now:
            raise TestsBroken(f"a test skips itself: {error}")
        if not self.program.uses:
            raise TestsBroken(describe(error))
        if self.program.unscorable_reason:
            raise TestsBroken(self.program.unscorable_reason)


def run_job(job: dict[str, Any]) -> None:
    """Loads the program, runs the tests from job["Start"] on, and reports the result of each."""
    program = Program(job["MaxBytes"], lambda: report(Used=True))
    try:
        enter_folder(job["Folder"])
        suite = read_suite(job, program)
    except Exception as error:
        raise TestsBroken(describe(error)) from None
    if not suite.uses_program():
        raise TestsBroken("they never call the program")
    report(Total=suite.count(), Names=suite.names)

    options = {"folder": job["Folder"], "leetcode": suite.leetcode, "node classes": tuple(program.shared.node_classes)}
    suite.bind(*program.load(suite.prelude, suite.names, options))
    report(Loaded=True)
    start = job["Start"]  # the earlier tests ran against a process of the program that has since died
    runner = TestRunner(program, restarted=start > 0)
    failure = runner.attempt(suite.collect)
    if failure:
        report(NonePassed=f"the tests fail before the first one starts: {failure}")
        return
    report(Total=len(suite.tests))

    for test in suite.tests[:start]:
        with contextlib.suppress(Exception, SystemExit, Failed, Skipped):
            test.setup()
    for test in suite.tests[start:]:
        failure = runner.attempt(test.setup, test.check)
        if failure:
            failure = f"{test.label}: {failure}".removesuffix(": AssertionError")
        report(Failure=failure)
    if runner.has_failed:
        return
    if not suite.has_tested_program():
        raise TestsBroken("they never call the program")
    if suite.asserted_nothing():
        report(NonePassed="no assert was reached")


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # discards what the tests print
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(RECURSION_LIMIT)
    job = from_json(sys.stdin.read())
    # Erase the job, which holds the tests. The program could get a test to open /dev/stdin and pass on its contents.
    os.ftruncate(0, 0)
    exit_now = os._exit  # saved, since a test may patch it
    try:
        run_job(job)
    except TestsBroken as error:
        report(TestsBroken=str(error))
    except ProgramGone as error:
        report(ProgramGone=str(error)[:250])
    exit_now(0)


main()
