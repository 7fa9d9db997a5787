"""The tests' process. It reads a job from stdin and reports on stdout, a line of JSON at a time."""

from __future__ import annotations

import contextlib
import os
import sys
from os import write  # a test may patch it

from code_errors import came_from_afar
from code_remote import Broken, Gone, Program, describe
from code_suite import Failed, Skipped
from code_surroundings import enter_folder
from code_wire import from_json, to_json

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from code_suite import Suite

REPORTS = os.dup(1)
RECURSION_LIMIT = 10_000  # LeetCodeDataset compares linked lists by recursion


def report(**fields: object) -> None:
    write(REPORTS, to_json(fields).encode() + b"\n")


def read_suite(job: dict[str, Any], program: Program) -> Suite:
    """Imports only what the form of these tests needs."""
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


class Judge:
    def __init__(self, program: Program, restarted: bool) -> None:
        self.program = program
        self.has_failed = restarted  # if so, the program is wrong whatever else is the matter with the tests

    def attempt(self, *steps: Callable[[], None]) -> str:
        """Returns why some steps of the tests fail, or nothing if they pass."""
        uses = self.program.uses
        failure = ""
        try:
            for step in steps:
                step()
        except (Exception, SystemExit, Failed, Skipped) as error:
            if not self.program.trouble:
                self.blame_tests(error, used_now=self.program.uses > uses)
            failure = describe(error)
        if self.program.trouble:
            raise self.program.trouble
        self.has_failed = self.has_failed or bool(failure)
        return failure

    def blame_tests(self, error: BaseException, used_now: bool) -> None:
        """Raises Broken if a right program might have met this error too."""
        if isinstance(error, ImportError | SystemExit) and not came_from_afar(error):
            raise Broken(describe(error))
        if self.has_failed:
            return
        if isinstance(error, Skipped) and not used_now:
            raise Broken(f"a test skips itself: {error}")
        if not self.program.uses:
            raise Broken(describe(error))
        if self.program.doubt:
            raise Broken(self.program.doubt)


def judge(job: dict[str, Any]) -> None:
    program = Program(job["MostBytes"], lambda: report(Used=True))
    try:
        enter_folder(job["Folder"])
        suite = read_suite(job, program)
    except Exception as error:
        raise Broken(describe(error)) from None
    if not suite.uses_program():
        raise Broken("they never call the program")
    report(Total=suite.count(), Names=suite.names)

    options = {"folder": job["Folder"], "leetcode": suite.leetcode, "node classes": tuple(program.shared.node_classes)}
    suite.bind(*program.load(suite.prelude, suite.names, options))
    report(Loaded=True)
    start = job["Start"]  # the tests before it were run on a process that has since died
    runner = Judge(program, restarted=start > 0)
    failure = runner.attempt(suite.collect)
    if failure:
        report(Void=f"the tests fail before the first one starts: {failure}")
        return
    report(Total=len(suite.tests))

    for test in suite.tests[:start]:
        with contextlib.suppress(Exception, SystemExit, Failed, Skipped):
            test.setup()
    for test in suite.tests[start:]:
        failure = runner.attempt(test.setup, test.check)
        report(Failure=failure and f"{test.label}: {failure}".removesuffix(": AssertionError"))
    if runner.has_failed:
        return
    if not suite.has_tested_program():
        raise Broken("they never call the program")
    if suite.asserted_nothing():
        report(Void="no assert was reached")


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what the tests print
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(RECURSION_LIMIT)
    job = from_json(sys.stdin.read())
    os.ftruncate(0, 0)  # a test may open a path that the program names, such as /dev/stdin
    leave = os._exit
    try:
        judge(job)
    except Broken as trouble:
        report(Broken=str(trouble))
    except Gone as trouble:
        report(Gone=str(trouble)[:250])
    leave(0)


main()
