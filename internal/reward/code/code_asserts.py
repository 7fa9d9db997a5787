"""Tests that are statements: at the top level as in MBPP, or in a function check(candidate) as in HumanEval."""

from __future__ import annotations

import ast

from code_source import SourceSuite
from code_suite import Test
from code_syntax import DEFINITIONS, is_other_check, names_read, reachable

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from code_remote import Program
    from code_source import Source


class Asserts(SourceSuite):
    """A suite with one test for each statement that checks the program."""

    def __init__(self, program: Program, source: Source) -> None:
        super().__init__(program, source)
        self.lines = source.text.splitlines()
        body = source.tree.body
        check = find_check(source)
        roots = [statement for statement in body if not isinstance(statement, DEFINITIONS) or statement is check]
        self.require_checks(reachable(roots, body + ast.parse(self.prelude).body))
        self.tests = self.split_check(check) if check else self.split(body, self.program_names)

    def split_check(self, check: ast.FunctionDef) -> list[Test]:
        """Returns the tests in the function check, or one test that calls check if its body cannot be split."""
        entry = self.source.entry
        outer = [s for s in self.source.tree.body if isinstance(s, DEFINITIONS) or "check" not in names_read(s)]
        if len(check.args.args) == 1:
            candidate = check.args.args[0].arg
            # The statements of check run one by one, so the function itself need not be compiled.
            needed = [statement for statement in outer if statement is not check]
            try:
                statements = needed + ast.parse(f"{candidate} = {entry}").body + check.body
                return self.split(statements, self.program_names | {candidate})
            except SyntaxError:  # check has a return or a nonlocal, and must stay a function
                pass
        call = f"check({entry})"
        return [Test(call, self.compile_statements(ast.parse(call).body), self.compile_statements(outer))]

    def split(self, statements: list[ast.stmt], program_names: set[str]) -> list[Test]:
        """Returns a test for each statement that is_test accepts.

        A test's set-up is the statements between the previous test and itself. The last test also runs all the
        statements that follow it.
        """
        test_positions = [
            position for position, statement in enumerate(statements) if is_test(statement, program_names)
        ] or [0]
        tests = []
        start = 0
        for position in test_positions:
            end = len(statements) if position == test_positions[-1] else position + 1
            label = self.lines[statements[position].lineno - 1].strip()[:120]
            tests.append(
                Test(
                    label,
                    self.compile_statements(statements[position:end]),
                    self.compile_statements(statements[start:position]),
                )
            )
            start = end
        return tests


def find_check(source: Source) -> ast.FunctionDef | None:
    """Returns the function check, if the tests expect it to be called with the entry point."""
    if not source.entry:
        return None
    for statement in reversed(source.tree.body):
        if isinstance(statement, ast.FunctionDef) and statement.name == "check" and statement.args.args:
            return statement
    return None


def is_test(statement: ast.stmt, program_names: set[str]) -> bool:
    """Returns whether a statement counts as a test.

    `assert True` and a bare call of the program do not count, as they would raise the pass rate of any program.
    """
    if isinstance(statement, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign)):
        return False
    for node in ast.walk(statement):
        if isinstance(node, ast.Assert) and names_read(node.test) - {"__reached__"}:
            return True
    if isinstance(statement, ast.Expr):
        if not isinstance(statement.value, ast.Call):
            return False
        callee = names_read(statement.value.func)
        if callee & program_names or callee == {"print"}:
            return False
        if is_other_check(statement.value):
            return True
    return bool(names_read(statement) & program_names)
