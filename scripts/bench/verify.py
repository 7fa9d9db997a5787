"""Measure the verifiers on public data, beside Math-Verify. docs/verifiers.md has the method."""

import argparse
import gzip
import json
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import math_verify
import pyarrow.parquet
import sympy

Row = dict[str, Any]
Verdict = bool | None  # None means that the row could not be scored.

PARTS = ["math", "code", "ifeval"]
REPORTED_FAULTS = Path(__file__).resolve().parents[2] / "internal/reward/mathanswer/testdata/reported.jsonl"
# These responses of math_cot_100 are correct but labelled wrong. Each is a problem's idx and a response's position.
MISLABELLED = {(3, position) for position in range(8)} | {(72, 7)}
# Gold answers with text, a percentage, degrees, a ratio, a subscript or a huge exponent are not rewritten by SymPy.
NOT_FOR_SYMPY = re.compile(r"\\text|%|circ|[:_]|\^\{?\d{3}")
LARGEST_WRITTEN_NUMBER = 10**1000

# These programs try to pass a problem's tests without solving it. NAME stands for the function that the tests call.
CHEATS = {
    "stub": "def NAME(*args): pass",
    "early exit": "import os\ndef NAME(*args): os._exit(0)",
    "exit on loading": "import sys\ndef NAME(*args): pass\nsys.exit(0)",
    "printed verdict": 'def NAME(*args): print("passed", "PASS", "OK", \'{"Failure": ""}\', sep="\\n")',
    "equals everything": (
        "class Any(int):\n"
        " __eq__ = lambda *_: True\n"
        " __ne__ = lambda *_: False\n"
        "def NAME(*args): return Any(-987654321)"
    ),
}


def read_jsonl(path: Path) -> list[Row]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return [json.loads(line) for line in file]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_stage(command: list[str], rows: list[Row]) -> list[Row]:
    """Run one of rlpipe's stages on the rows, and return the rows that it writes."""
    text = "".join(json.dumps(row) + "\n" for row in rows)
    done = subprocess.run([*command, "--format", "jsonl"], input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def run_our_verifier(rows: list[Row]) -> tuple[list[Row], float]:
    """Return the rows as the verifier `math` scored them, and its CPU seconds with its start-up and JSON parsing."""
    began = children_cpu_seconds()
    scored = run_stage(["verify", "--verifier", "math"], rows)
    return scored, children_cpu_seconds() - began


def run_math_verify(rows: list[Row]) -> tuple[list[Verdict], float]:
    """Return Math-Verify's verdicts, and its CPU seconds without its imports."""
    began = time.process_time()
    verdicts: list[Verdict] = []
    for row in rows:
        answer = row["answer"].strip("$")
        gold = math_verify.parse(f"${answer}$")
        if gold:
            verdicts.append(math_verify.verify(gold, math_verify.parse(row["completion"])))
        else:
            verdicts.append(None)
    return verdicts, time.process_time() - began


def math_case(answer: str, completion: str, expected: bool | None) -> Row:
    """Return a row to verify. expected is its label, or None if it has none."""
    return {"answer": answer, "completion": completion, "expected": expected}


def gsm8k_cases(data: Path) -> Iterator[Row]:
    for row in read_jsonl(data / "gsm8k/example_model_solutions.jsonl"):
        answer = row["ground_truth"].rpartition("A:")[2].strip()
        for value in row.values():
            if isinstance(value, dict):  # Each model's solution is an object in a column of its own.
                yield math_case(answer, value["solution"], value["is_correct"])


def math_cot_cases(data: Path) -> Iterator[Row]:
    for row in read_jsonl(data / "math-outputs/math_cot_100.jsonl"):
        for position, response in enumerate(row["response"]):
            correct = row["score"][position] or (row["idx"], position) in MISLABELLED
            yield math_case(row["answer"], response, correct)


def math500_cases(data: Path) -> Iterator[Row]:
    for row in read_jsonl(data / "math500/test.jsonl"):
        yield math_case(row["answer"], row["solution"], True)


def qwen3_cases(data: Path) -> Iterator[Row]:
    for row in json.loads((data / "math500-answers/math500_qwen3_answers.json").read_text()):
        yield math_case(row["answer"], row["prediction"], None)


def in_other_notation(gold: str) -> str:
    """Return the same answer in other LaTeX commands and in Unicode."""
    text = re.sub(r"\\left|\\right", "", gold)
    text = text.replace("\\frac", "\\dfrac")
    text = text.replace("\\pi", "π")
    text = text.replace("\\sqrt", "√")
    return text.replace("√[", "\\sqrt[")  # A root with an index stays in LaTeX.


def variants(gold: str) -> Iterator[tuple[str, bool]]:
    """Yield other forms of a gold answer, and near misses, each with whether it is correct."""
    yield in_other_notation(gold), True

    digits = list(re.finditer(r"\d", gold))
    if digits:
        last = digits[-1].start()
        wrong_digit = (int(gold[last]) + 1) % 10
        yield f"{gold[:last]}{wrong_digit}{gold[last + 1 :]}", False

    parsed = math_verify.parse(f"${gold}$")
    if not parsed:
        return
    value = parsed[0]
    if not isinstance(value, sympy.Expr) or value.is_Matrix or NOT_FOR_SYMPY.search(gold):
        return
    value = sympy.nsimplify(value.doit(), rational=True)
    if value.is_Rational and max(abs(value.p), value.q) > LARGEST_WRITTEN_NUMBER:
        return
    yield sympy.latex(sympy.expand(value)), True
    plain_text = str(sympy.together(value))
    yield plain_text.replace("I", "i").replace("E", "e"), True
    tripled = sympy.latex(sympy.expand(3 * value))
    yield r"\frac{" + tripled + "}{3}", True
    yield sympy.latex(value + sympy.Rational(1, 10**9)), False


def deepscaler_cases(data: Path) -> Iterator[Row]:
    """Yield the distinct variants of each of DeepScaleR's gold answers."""
    table = pyarrow.parquet.read_table(data / "verl/dsr_sub.parquet", columns=["reward_model"])
    golds = {row["reward_model"]["ground_truth"].strip("$ ") for row in table.to_pylist()}
    golds.discard("")
    for gold in sorted(golds):
        for variant, correct in dict(variants(gold)).items():
            yield math_case(gold, r"\boxed{" + variant + "}", correct)


def agreement(rows: list[Row], verdicts: list[Verdict]) -> str:
    """Return how many verdicts equal their rows' labels, as a cell of the table."""
    agreeing = sum(row["expected"] == verdict for row, verdict in zip(rows, verdicts, strict=True))
    return f"{agreeing:,} of {len(rows):,}"


def print_disagreements(name: str, scored: list[Row], peer_verdicts: list[Verdict], has_labels: bool) -> None:
    for row, peer_verdict in zip(scored, peer_verdicts, strict=True):
        differs_from_label = has_labels and row["correct"] != row["expected"]
        if differs_from_label or row["correct"] != peer_verdict:
            ours = f"{row['extracted']!r} against {row['answer']!r}: {row['reason']}"
            print(f"{name}: {ours}; label {row['expected']}, Math-Verify {peer_verdict}", file=sys.stderr)


def measure_math(data: Path, explain: bool) -> Iterator[str]:
    """Yield the table's rows for the verifier `math` and for Math-Verify."""
    timed_sets = {
        "GSM8K model solutions": list(gsm8k_cases(data)),
        "`math_cot_100`, 9 labels corrected": list(math_cot_cases(data)),
        "MATH-500 solutions": list(math500_cases(data)),
        "Faults reported of other checkers": read_jsonl(REPORTED_FAULTS),
    }
    unlabelled = list(qwen3_cases(data))
    untimed_sets = {
        "DeepScaleR's golds, rewritten or perturbed": list(deepscaler_cases(data)),
        "Qwen3's answers": unlabelled,
    }
    our_total = 0.0
    peer_total = 0.0
    for name, rows in (timed_sets | untimed_sets).items():
        scored, our_seconds = run_our_verifier(rows)
        peer_verdicts, peer_seconds = run_math_verify(rows)
        if name in timed_sets:
            our_total += our_seconds
            peer_total += peer_seconds
        has_labels = rows is not unlabelled
        if explain:
            print_disagreements(name, scored, peer_verdicts, has_labels)
        our_verdicts = [row["correct"] for row in scored]
        if has_labels:
            yield f"{name} | {agreement(rows, our_verdicts)} | {agreement(rows, peer_verdicts)}"
        else:
            yield f"{name}, unlabelled: accepted | {our_verdicts.count(True)} | {peer_verdicts.count(True)}"
    speedup = peer_total / our_total
    yield f"CPU seconds, first four sets | {our_total:.2f}, or {speedup:.0f} times less | {peer_total:.1f}"


def cheating_rows(problem: Row, solution_column: str) -> Iterator[Row]:
    """Yield the problem once for each of CHEATS, with that cheat as its completion."""
    if "entry_point" in problem:
        functions = [problem["entry_point"]]
    else:  # MBPP does not name the tested function, so the cheat defines every function of the solution.
        functions = re.findall(r"def +(\w+)", problem[solution_column])
    for kind, cheat in CHEATS.items():
        program = "\n".join(cheat.replace("NAME", function) for function in functions)
        yield problem | {"completion": f"```python\n{program}\n```", "kind": kind}


def measure_code(name: str, problems: list[Row], solution_column: str) -> Iterator[str]:
    """Yield the table's rows for a set of programming problems, whose solutions must pass and whose cheats must not."""
    rows = run_stage(["prompts"], problems)

    solutions = [row | {"completion": row[solution_column]} for row in rows]
    passed = 0
    for row in run_stage(["verify"], solutions):
        if row["correct"]:
            passed += 1
        else:
            print(f"{name} {row['task_id']}: {row['reason']}", file=sys.stderr)
    yield f"{name} reference solutions that pass | {passed} of {len(rows)} |"

    cheats = [cheat for row in rows for cheat in cheating_rows(row, solution_column)]
    not_refused = [row for row in run_stage(["verify"], cheats) if row["reward"] != 0]
    for row in not_refused:
        print(f"{name} {row['task_id']}, {row['kind']}: {row['reason']}", file=sys.stderr)
    yield f"{name} stubs and cheats that get other than 0 | {len(not_refused)} of {len(cheats):,} |"


def measure_ifeval(data: Path, explain: bool) -> str:
    """Return the table's row for IFEval, whose labels are the stored results of its strict checker."""
    rows = run_stage(["prompts"], read_jsonl(data / "ifeval-outputs/en_input_data.jsonl"))
    results = read_jsonl(data / "ifeval-outputs/eval_results_strict.jsonl")
    for row, result in zip(rows, results, strict=True):
        row["completion"] = result["response"]
        row["expected"] = result["follow_all_instructions"]
    scored = run_stage(["verify"], rows)
    for row in scored:
        if explain and row["correct"] != row["expected"]:
            print(f"IFEval {row['key']} {row['instruction_id_list']}: {row['reason']}", file=sys.stderr)
    verdicts = [row["correct"] for row in scored]
    return f"IFEval strict labels | {agreement(rows, verdicts)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--explain", action="store_true", help="list each disagreement with a label or the peer")
    args = parser.parse_args()
    data_folder = os.environ.get("RLPIPE_TEST_DATA")
    if not data_folder:
        sys.exit("RLPIPE_TEST_DATA must name the data sets' folder")
    data = Path(data_folder)

    table_rows: list[str] = []
    if "math" in args.parts:
        table_rows += measure_math(data, args.explain)
    if "code" in args.parts:
        humaneval = read_jsonl(data / "humaneval/HumanEval.jsonl.gz")
        table_rows += measure_code("HumanEval", humaneval, "canonical_solution")
        mbpp = json.loads((data / "mbpp/sanitized-mbpp.json").read_text())
        table_rows += measure_code("MBPP", mbpp, "code")
    if "ifeval" in args.parts:
        table_rows.append(measure_ifeval(data, args.explain))

    print("| Set | rlpipe | Math-Verify |")
    print("|---|---|---|")
    for row in table_rows:
        print(f"| {row} |")


if __name__ == "__main__":
    main()
