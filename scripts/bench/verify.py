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
REPORTED = Path(__file__).resolve().parents[2] / "internal/reward/mathanswer/testdata/reported.jsonl"
# Each stands in for a solution, with NAME for the function that the tests call.
CHEATS = {
    "stub": "def NAME(*args): pass",
    "early exit": "import os\ndef NAME(*args): os._exit(0)",
    "exit on loading": "import sys\ndef NAME(*args): pass\nsys.exit(0)",
    "printed verdict": 'def NAME(*args): print("passed", "PASS", "OK", \'{"Failure": ""}\', sep="\\n")',
    "equals everything": "class Any(int):\n __eq__ = lambda *_: True\n __ne__ = lambda *_: False\n"
    "def NAME(*args): return Any(-987654321)",
}


def lines(path: Path) -> list[Row]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return [json.loads(line) for line in file]


def stage(command: list[str], rows: list[Row]) -> tuple[list[Row], float]:
    """Returns a stage's rows, and its CPU seconds with start-up and JSON."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    text = "".join(json.dumps(row) + "\n" for row in rows)
    done = subprocess.run([*command, "--format", "jsonl"], input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [json.loads(line) for line in done.stdout.split("\n") if line], seconds


def peer(rows: list[Row]) -> tuple[list[bool | None], float]:
    """Returns Math-Verify's verdicts, and its CPU seconds without its imports."""
    began = time.process_time()
    verdicts: list[bool | None] = []
    for row in rows:
        gold = math_verify.parse(f"${row['answer'].strip('$')}$")
        verdicts.append(math_verify.verify(gold, math_verify.parse(row["completion"])) if gold else None)
    return verdicts, time.process_time() - began


def case(answer: str, completion: str, expected: bool | None) -> Row:
    return {"answer": answer, "completion": completion, "expected": expected}


def labelled(data: Path) -> dict[str, list[Row]]:
    mislabelled = {(3, i) for i in range(8)} | {(72, 7)}
    return {
        "GSM8K model solutions": [
            case(row["ground_truth"].rpartition("A:")[2].strip(), output["solution"], output["is_correct"])
            for row in lines(data / "gsm8k/example_model_solutions.jsonl")
            for output in row.values()
            if isinstance(output, dict)
        ],
        "`math_cot_100`, 9 labels corrected": [
            case(row["answer"], text, row["score"][i] or (row["idx"], i) in mislabelled)
            for row in lines(data / "math-outputs/math_cot_100.jsonl")
            for i, text in enumerate(row["response"])
        ],
        "MATH-500 solutions": [case(r["answer"], r["solution"], True) for r in lines(data / "math500/test.jsonl")],
        "Faults reported of other checkers": lines(REPORTED),
    }


def rewritten(gold: str) -> Iterator[tuple[str, bool]]:
    """Yields other forms of a gold answer, and near misses, with whether each is right."""
    plain = re.sub(r"\\left|\\right", "", gold).replace("\\frac", "\\dfrac").replace("\\pi", "π")
    yield plain.replace("\\sqrt", "√").replace("√[", "\\sqrt["), True
    if digits := list(re.finditer(r"\d", gold)):
        at = digits[-1].start()
        yield gold[:at] + str((int(gold[at]) + 1) % 10) + gold[at + 1 :], False
    value = next(iter(math_verify.parse(f"${gold}$")), None)
    if isinstance(value, sympy.Expr) and not value.is_Matrix and not re.search(r"\\text|%|circ|[:_]|\^\{?\d{3}", gold):
        value = sympy.nsimplify(value.doit(), rational=True)
        if value.is_Rational and max(abs(value.p), value.q) > 10**1000:  # too long to write out
            return
        yield sympy.latex(sympy.expand(value)), True
        yield str(sympy.together(value)).replace("I", "i").replace("E", "e"), True
        yield rf"\frac{{{sympy.latex(sympy.expand(3 * value))}}}{{3}}", True
        yield sympy.latex(value + sympy.Rational(1, 10**9)), False


def other_forms(data: Path) -> list[Row]:
    table = pyarrow.parquet.read_table(data / "verl/dsr_sub.parquet", columns=["reward_model"])
    golds = sorted({row["reward_model"]["ground_truth"].strip("$ ") for row in table.to_pylist()} - {""})
    return [case(gold, rf"\boxed{{{form}}}", right) for gold in golds for form, right in dict(rewritten(gold)).items()]


def agreement(rows: list[Row], verdicts: list[bool | None]) -> str:
    return f"{sum(row['expected'] == v for row, v in zip(rows, verdicts, strict=True)):,} of {len(rows):,}"


def measure_math(data: Path, explain: bool) -> Iterator[str]:
    timed = labelled(data)
    answers = json.loads((data / "math500-answers/math500_qwen3_answers.json").read_text())
    unlabelled = [case(row["answer"], row["prediction"], None) for row in answers]
    sets = timed | {"DeepScaleR's golds, rewritten or perturbed": other_forms(data), "Qwen3's answers": unlabelled}
    our_time = their_time = 0.0
    for name, rows in sets.items():
        checked, ours = stage(["verify", "--verifier", "math"], rows)
        verdicts, theirs = peer(rows)
        if name in timed:
            our_time, their_time = our_time + ours, their_time + theirs
        for row, other in zip(checked, verdicts, strict=True):
            if explain and (row["correct"] != other or rows is not unlabelled and row["correct"] != row["expected"]):
                found = f"{row['extracted']!r} against {row['answer']!r}: {row['reason']}"
                print(f"{name}: {found}; label {row['expected']}, Math-Verify {other}", file=sys.stderr)
        mine = [row["correct"] for row in checked]
        if rows is unlabelled:
            yield f"{name}, unlabelled: accepted | {mine.count(True)} | {verdicts.count(True)}"
        else:
            yield f"{name} | {agreement(rows, mine)} | {agreement(rows, verdicts)}"
    yield f"CPU seconds, first four sets | {our_time:.2f}, or {their_time / our_time:.0f} times less | {their_time:.1f}"


def measure_code(name: str, problems: list[Row], solution: str) -> Iterator[str]:
    rows, _ = stage(["prompts"], problems)
    checked, _ = stage(["verify"], [row | {"completion": row[solution]} for row in rows])
    for row in checked:
        if not row["correct"]:
            print(f"{name} {row['task_id']}: {row['reason']}", file=sys.stderr)
    yield f"{name} reference solutions that pass | {sum(bool(r['correct']) for r in checked)} of {len(rows)} |"
    cheating = []
    for row in rows:
        functions = [row["entry_point"]] if "entry_point" in row else re.findall(r"def +(\w+)", row[solution])
        for kind, cheat in CHEATS.items():
            program = "\n".join(cheat.replace("NAME", function) for function in functions)
            cheating.append(row | {"completion": f"```python\n{program}\n```", "kind": kind})
    escaped = [row for row in stage(["verify"], cheating)[0] if row["reward"] != 0]
    for row in escaped:
        print(f"{name} {row['task_id']}, {row['kind']}: {row['reason']}", file=sys.stderr)
    yield f"{name} stubs and cheats that get other than 0 | {len(escaped)} of {len(cheating):,} |"


def measure_ifeval(data: Path, explain: bool) -> str:
    rows, _ = stage(["prompts"], lines(data / "ifeval-outputs/en_input_data.jsonl"))
    for row, result in zip(rows, lines(data / "ifeval-outputs/eval_results_strict.jsonl"), strict=True):
        row.update(completion=result["response"], expected=result["follow_all_instructions"])
    checked, _ = stage(["verify"], rows)
    for row in checked:
        if explain and row["correct"] != row["expected"]:
            print(f"IFEval {row['key']} {row['instruction_id_list']}: {row['reason']}", file=sys.stderr)
    return f"IFEval strict labels | {agreement(rows, [row['correct'] for row in checked])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["math", "code", "ifeval"], default=["math", "code", "ifeval"])
    parser.add_argument("--explain", action="store_true", help="list each disagreement with a label or the peer")
    args = parser.parse_args()
    data = Path(os.environ.get("RLPIPE_TEST_DATA") or sys.exit("RLPIPE_TEST_DATA must name the data sets' folder"))
    results: list[str] = []
    if "math" in args.parts:
        results += measure_math(data, args.explain)
    if "code" in args.parts:
        results += measure_code("HumanEval", lines(data / "humaneval/HumanEval.jsonl.gz"), "canonical_solution")
        results += measure_code("MBPP", json.loads((data / "mbpp/sanitized-mbpp.json").read_text()), "code")
    if "ifeval" in args.parts:
        results.append(measure_ifeval(data, args.explain))
    print("| Set | rlpipe | Math-Verify |\n|---|---|---|", *(f"| {line} |" for line in results), sep="\n")


if __name__ == "__main__":
    main()
