"""Measure the time and memory of pipelines, and print the results of several rounds as a table. bench.py uses it."""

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
from typing import IO

Command = Sequence[object]
Process = subprocess.Popen[bytes]

MEMORY_POLL_SECONDS = 2
MAX_ERROR_CHARACTERS = 4000


@dataclass
class Measurement:
    """What one run of a pipeline took, and what its last command printed."""

    seconds: float
    gigabytes: float  # The sum of the processes' peaks, as if they came at once. Shared pages count once.
    output: str


@dataclass
class Exit:
    """How a pipeline's processes ended."""

    time: float  # The time.perf_counter() at which the last one ended.
    failed: bool
    peak_kilobytes: int  # The sum of their peak resident sizes.


def shared_kilobytes(processes: list[Process]) -> int:
    """Return by how much the processes' resident sizes overlap just now, as when two of them map the same weights."""
    total = 0
    for process in processes:
        try:
            report = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        except OSError:  # The process has ended.
            continue
        # Rss counts a shared page in full, and Pss divides it among the processes that share it.
        sizes = dict(re.findall(r"^(Rss|Pss): +(\d+)", report, re.MULTILINE))
        total += int(sizes.get("Rss", 0)) - int(sizes.get("Pss", 0))
    return total


def start(pipeline: Sequence[Command], env: dict[str, str], output: IO[str], errors: IO[str]) -> list[Process]:
    """Start commands that are joined by pipes. The last one writes to output."""
    processes: list[Process] = []
    for command in pipeline:
        source = processes[-1].stdout if processes else None
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=source or subprocess.DEVNULL,
            stdout=output if command is pipeline[-1] else subprocess.PIPE,
            stderr=errors,
            env=env,
        )
        processes.append(process)
        if source:
            source.close()  # Otherwise the writer would not notice if its reader died.
    return processes


def wait_for_all(processes: list[Process]) -> Exit:
    failed = False
    peak_kilobytes = 0
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            failed = True
        peak_kilobytes += usage.ru_maxrss
    return Exit(time=time.perf_counter(), failed=failed, peak_kilobytes=peak_kilobytes)


def run(*pipeline: Command, env: dict[str, str] | None = None) -> Measurement:
    """Run and measure commands that are joined by pipes. A failure prints their errors and ends the benchmark."""
    # The user's own run and model must not reach the stages.
    environment = dict(os.environ)
    environment.pop("RLPIPE_RUN", None)
    environment.pop("RLPIPE_MODEL", None)
    environment.update(env or {})

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        processes = start(pipeline, environment, output, errors)

        # Another thread waits for the processes, so that polling their memory does not delay the time of their end.
        peak_shared = 0
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(wait_for_all, processes)
            while len(processes) > 1 and wait([waiting], timeout=MEMORY_POLL_SECONDS).not_done:
                peak_shared = max(peak_shared, shared_kilobytes(processes))
        ended = waiting.result()

        if ended.failed:
            errors.seek(0)
            command_line = " | ".join(shlex.join(map(str, command)) for command in pipeline)
            sys.exit(f"{command_line} failed:\n{errors.read()[-MAX_ERROR_CHARACTERS:]}")
        output.seek(0)
        kilobytes = ended.peak_kilobytes - peak_shared
        return Measurement(seconds=ended.time - began, gigabytes=kilobytes * 1024 / 1e9, output=output.read())


def median_and_range(values: Sequence[float]) -> str:
    median = f"{statistics.median(values):.4g}"
    if len(values) == 1:
        return median
    return f"{median} ({min(values):.4g} to {max(values):.4g})"


class Table:
    """A Markdown table of figures for rlpipe and a peer, over several rounds."""

    def __init__(self) -> None:
        # For each row's label, each round adds either [ours] or [ours, the peer's, their ratio].
        self.rounds: defaultdict[str, list[list[float]]] = defaultdict(list)

    def add(self, label: str, ours: float, peer: float | None = None, more_is_better: bool = False) -> None:
        """Record one round's figures, and print them as progress."""
        figures = [ours]
        if peer is not None:
            # The ratio is taken within a round, because the machine's speed drifts between rounds.
            times_better = ours / peer if more_is_better else peer / ours
            figures += [peer, times_better]
        self.rounds[label].append(figures)
        progress = ", ".join(f"{figure:.4g}" for figure in figures)
        print(f"{label}: {progress}", file=sys.stderr, flush=True)

    def __str__(self) -> str:
        lines = ["| Median (least to most) | rlpipe | Peer | Times better |", "|---|---|---|---|"]
        for label, rounds in self.rounds.items():
            cells = [median_and_range(column) for column in zip(*rounds, strict=True)]
            if len(cells) == 1:  # There is no peer.
                cells += ["", ""]
            lines.append(f"| {label} | {' | '.join(cells)} |")
        return "\n".join(lines)
