"""Time processes, and print what several rounds of them gave."""

import contextlib
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    seconds: float
    gigabytes: float  # each process's peak, added up as if they came at once; shared pages count once
    output: str


def counted_twice(processes: list[subprocess.Popen[bytes]]) -> int:
    """The kilobytes by which the processes' resident sizes overlap just now, as in weights that two of them map."""
    total = 0
    for process in processes:
        with contextlib.suppress(OSError):  # it has ended
            sizes = dict(re.findall(r"^(Rss|Pss): +(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text(), re.M))
            total += int(sizes.get("Rss", 0)) - int(sizes.get("Pss", 0))
    return total


def run(*pipeline: Sequence[object], env: dict[str, str] | None = None) -> Run:
    """Run commands joined by pipes. A failure shows what they said, and ends the benchmark."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        processes: list[subprocess.Popen[bytes]] = []
        for command in pipeline:
            source = processes[-1].stdout if processes else None
            processes.append(
                subprocess.Popen(
                    [str(word) for word in command],
                    stdin=source or subprocess.DEVNULL,
                    stdout=output if command is pipeline[-1] else subprocess.PIPE,
                    stderr=errors,
                    env={k: v for k, v in os.environ.items() if k not in ("RLPIPE_RUN", "RLPIPE_MODEL")} | (env or {}),
                )
            )
            if source:
                source.close()
        shared = 0
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(lambda: ([os.wait4(process.pid, 0) for process in processes], time.perf_counter()))
            while wait([waiting], timeout=2).not_done and len(processes) > 1:
                shared = max(shared, counted_twice(processes))
        ends, ended = waiting.result()
        output.seek(0)
        errors.seek(0)
        if any(status for _, status, _ in ends):
            sys.exit(f"{' | '.join(shlex.join(map(str, c)) for c in pipeline)} failed:\n{errors.read()[-4000:]}")
        return Run(ended - began, (sum(usage.ru_maxrss for _, _, usage in ends) - shared) * 1024 / 1e9, output.read())


def spread(values: list[float]) -> str:
    middle = f"{statistics.median(values):.4g}"
    return f"{middle} ({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else middle


class Table:
    """A ratio is taken within each round, as the machine's speed drifts between them."""

    def __init__(self) -> None:
        self.rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)

    def add(self, work: str, ours: float, peer: float | None = None, more_is_better: bool = False) -> None:
        row = (ours,) if peer is None else (ours, peer, ours / peer if more_is_better else peer / ours)
        self.rows[work].append(row)
        print(f"{work}: {', '.join(f'{value:.4g}' for value in row)}", file=sys.stderr, flush=True)

    def __str__(self) -> str:
        lines = ["| Median (least to most) | rlpipe | Peer | Times better |", "|---|---|---|---|"]
        for work, rounds in self.rows.items():
            cells = [spread(list(column)) for column in zip(*rounds, strict=True)]
            lines.append(f"| {' | '.join([work, *cells, '', ''][:4])} |")
        return "\n".join(lines)
