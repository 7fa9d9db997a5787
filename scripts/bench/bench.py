"""Time rlpipe and its peers in turn. `make bench` sets them up; docs/performance.md has the method."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet
from measure import Run, Table, run

HERE = Path(__file__).resolve().parent
PARTS = ["step", "full", "sample", "cold", "growth"]
THREADS = len(os.sched_getaffinity(0))
# Without these, TRL spends half its time on page faults.
TUNED_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TRIM_THRESHOLD_": "16000000000",
    "MALLOC_TOP_PAD_": "268435456",
}


def questions(count: int) -> list[str]:
    data = os.environ.get("RLPIPE_TEST_DATA")
    source = Path(data, "gsm8k", "train.jsonl") if data else HERE / "questions.jsonl"
    found = [json.loads(line)["question"] for line in source.read_text().splitlines()[:4]]
    # A mark keeps repeated questions from sharing their prompt.
    return [found[i % 4] if i < 4 else f"{i}. {found[i % 4]}" for i in range(count)]


def useful_operations(config: dict[str, Any], rollouts: list[Path], rank: int) -> float:
    """The floating-point operations that an update cannot do without: no padding, and each prompt once."""
    hidden, inner, layers = config["hidden_size"], config["intermediate_size"], config["num_hidden_layers"]
    size = config.get("head_dim") or hidden // config["num_attention_heads"]
    queries, keys = config["num_attention_heads"] * size, config["num_key_value_heads"] * size
    matrices = [(hidden, queries)] * 2 + [(hidden, keys)] * 2 + [(hidden, inner)] * 3
    passes = 2 if rank else 3
    per_token = 2 * layers * sum(passes * a * b + 3 * rank * (a + b) for a, b in matrices)

    def stretch(start: int, count: int) -> float:
        return float(count * (per_token + 3 * 4 * layers * queries * (start + count / 2)))

    total = 0.0
    for path in rollouts:
        rows = pyarrow.parquet.read_table(path, columns=["prompt_tokens", "tokens"]).to_pylist()
        total += sum(stretch(0, len(prompt) - 1) for prompt in {tuple(row["prompt_tokens"]) for row in rows})
        for row in rows:
            count = len(row["tokens"])
            total += stretch(len(row["prompt_tokens"]), count) + 2 * passes * count * hidden * config["vocab_size"]
    return total


class Bench:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.args, self.work, self.table = args, work, Table()
        self.model = Path(run(["rlpipe", "setup", "--model", args.model]).output.strip())
        self.config = json.loads((self.model / "config.json").read_text())
        self.endless = self.without_stop_tokens()
        self.rollouts: list[Path] = []

    def without_stop_tokens(self) -> Path:
        """The same model, but every completion has the length that was asked for."""
        folder = self.work / "endless"
        folder.mkdir()
        for path in self.model.iterdir():
            if path.name in ("config.json", "tokenizer_config.json"):
                kept = {k: v for k, v in json.loads(path.read_text()).items() if not k.startswith("eos_token")}
                (folder / path.name).write_text(json.dumps(kept))
            elif path.name not in ("generation_config.json", "special_tokens_map.json"):
                (folder / path.name).symlink_to(path.resolve())
        return folder

    def prompts(self, count: int) -> Path:
        path = self.work / f"{count}.jsonl"
        path.write_text("".join(json.dumps({"question": question}) + "\n" for question in questions(count)))
        return path

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def train(self, model: Path, folder: Path, steps: int, prompts: int = 4, tokens: int = 128) -> Run:
        return run(
            ["prompts", self.prompts(prompts), "--batch", prompts, "--steps", steps],
            ["sample", "-n", 8, "--max-tokens", tokens],
            ["verify", "--python", f"{HERE / 'random_reward.py'}:random_reward"],
            ["advantage"],
            ["update"],
            env={"RLPIPE_MODEL": str(model), "RLPIPE_RUN": str(folder)},
        )

    def trl(self, rank: int) -> tuple[dict[str, float], float]:
        """TRL's start-up is left out, and so is its first step."""
        command = [sys.executable, HERE / "trl_step.py", self.model, self.prompts(4), "--steps", 2, "--lora-rank", rank]
        result = run(command, env=TUNED_MALLOC)
        steps = [json.loads(line) for line in result.output.splitlines() if line.startswith('{"step"')]
        return steps[-1], result.gigabytes

    def pipeline(self) -> Run:
        result = self.train(self.model, self.fresh("pipeline"), self.args.steps)
        self.rollouts = sorted((self.work / "pipeline" / "rollouts").iterdir())
        return result

    def update_alone(self, name: str, rank: int, peer: float) -> None:
        # TRL saves nothing. rlpipe writes every step's weights, and the optimizer's state at the end.
        flags = ["--model", self.model, "--run", self.fresh("alone"), "--lora-rank", rank, "--save-every", 1000]
        seconds = run(["update", *self.rollouts, *flags]).seconds
        self.fresh("alone")
        self.table.add(f"`update` alone, {name}, seconds a step; TRL", seconds / len(self.rollouts), peer)
        peak = re.search(r"([\d.]+) GFLOP/s", run([self.args.peak, "-test.run=^$", "-test.bench=Peak"]).output)
        if peak:
            share = useful_operations(self.config, self.rollouts, rank) / seconds / 1e7 / float(peak[1])
            self.table.add("The processor's peak, GFLOP/s", float(peak[1]))
            self.table.add(f"`update` alone, {name}, useful operations as % of the peak", share)

    def step(self) -> None:
        ours = self.pipeline()
        times, gigabytes = self.trl(16)
        self.table.add("GRPO step, seconds; TRL", ours.seconds / self.args.steps, times["step"])
        self.table.add("Peak memory in that step, GB; TRL", ours.gigabytes, gigabytes)
        self.update_alone("LoRA", 16, times["update"])

    def full(self) -> None:
        if not self.rollouts:
            self.pipeline()
        self.update_alone("every weight", 0, self.trl(0)[0]["update"])

    def sample(self) -> None:
        gguf = self.work / "model.gguf"
        if not gguf.exists():
            convert = self.args.llama / "source" / "convert_hf_to_gguf.py"
            run([sys.executable, convert, self.model, "--outtype", "bf16", "--outfile", gguf])
        for rows in (32, 64):
            command = ["sample", "--model", self.endless, "-n", 8, "--max-tokens", 128, "--format", "jsonl"]
            ours = run(["prompts", self.prompts(rows // 8)], command)
            tokens = sum(len(json.loads(line)["tokens"]) for line in ours.output.splitlines())
            flags = f"-t {THREADS} -c 16384 -npp 88 -ntg 128 -npl {rows} -fa on --output-format jsonl".split()
            peer = json.loads(run([self.args.llama / "build/bin/llama-batched-bench", "-m", gguf, *flags]).output)
            work = f"`sample` alone, {rows} rows, tokens a second; llama.cpp"
            self.table.add(work, tokens / ours.seconds, peer["speed_tg"], more_is_better=True)

    def cold(self) -> None:
        os.sync()
        for path in self.model.iterdir():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for place in ("on disk", "in the page cache"):
            command = ["sample", "--model", self.model, "--max-tokens", 1, "--format", "jsonl"]
            self.table.add(f"First token, model {place}, seconds", run(["prompts", self.prompts(1)], command).seconds)

    def growth(self) -> None:
        measured = []
        for prompts, tokens in ((4, 128), (40, 128), (4, 1280)):
            result = self.train(self.endless, self.fresh("growth"), 1, prompts, tokens)
            operations = useful_operations(self.config, list((self.work / "growth" / "rollouts").iterdir()), 16)
            measured.append((operations, result.seconds, result.gigabytes))
        for work, values in zip(("rows", "length"), measured[1:], strict=True):
            for name, value, base in zip(("arithmetic", "time", "memory"), values, measured[0], strict=True):
                self.table.add(f"Ten times the {work}: growth of {name}", value / base)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=12, help="that share rlpipe's start-up")
    parser.add_argument("--llama", type=Path, required=True, help="the folder that build_llama.sh filled")
    parser.add_argument("--peak", type=Path, required=True, help="the test binary of internal/engine/kernel")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args, Path(work))
        for number in range(args.rounds):
            for part in args.parts:
                if part != "growth" or number == 0:  # it is long, and has no peer
                    getattr(bench, part)()
    device = run(["sample", "--check-device"]).output.strip().removeprefix("a program ran on ")
    source = "GSM8K's first four questions" if os.environ.get("RLPIPE_TEST_DATA") else "four questions of our own"
    print(f"{args.model} on {THREADS} threads of {device}, with {source}\n\n{bench.table}")


if __name__ == "__main__":
    main()
