"""The tests' process. It reads a job from stdin and reports on stdout, a line of JSON at a time."""

from __future__ import annotations

import contextlib
import json
import os
import sys

from code_remote import Broken, Gone, Program
from code_suite import Asserts, Calls, Test

REPORTS = os.dup(1)


def report(**fields: object) -> None:
    os.write(REPORTS, json.dumps(fields).encode() + b"\n")


def describe(error: BaseException) -> str:
    with contextlib.suppress(Exception, Gone):  # an assert's message may be the program's own object
        return f"{type(error).__name__}: {error}".removesuffix(": ")[:200]
    return type(error).__name__


def run(test: Test, program: Program, first: bool) -> str:
    """Returns why a test fails, or nothing if it passes."""
    failure = ""
    try:
        test.setup()
        test.check()
    except (ImportError, SystemExit) as error:  # the program's own never arrive as these
        raise Broken(describe(error)) from None
    except Exception as error:
        if first and not program.used:
            raise Broken(describe(error)) from None
        failure = f"{test.label}: {describe(error)}".removesuffix(": AssertionError")
    if program.trouble:
        raise program.trouble
    return failure


def judge() -> None:
    job = json.load(sys.stdin)
    suite: Asserts | Calls
    try:
        if job["Source"]:
            suite = Asserts(job["Source"], job["Prompt"], job["Entry"])
        else:
            suite = Calls(job["Entry"], job["Inputs"], job["Outputs"], job["Tolerance"])
    except Exception as error:
        raise Broken(describe(error)) from None
    if not suite.names:
        raise Broken("they never call the program")
    report(Total=len(suite.tests))

    program = Program(job["MostBytes"], lambda: report(Used=True))
    suite.bind(program.load(suite.prelude, suite.names))
    report(Loaded=True)
    start = job["Start"]  # the tests before it were run on a process that has since died
    for test in suite.tests[:start]:
        with contextlib.suppress(Exception):
            test.setup()
    for test in suite.tests[start:]:
        report(Failure=run(test, program, start == 0))
    if start == 0 and not program.used:
        raise Broken("they never call the program")


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what the tests print
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    try:
        judge()
    except Broken as trouble:
        report(Broken=str(trouble))
    except Gone as trouble:
        report(Gone=str(trouble)[:250])
    os._exit(0)


main()
