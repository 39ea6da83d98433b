"""`./dev bench`: runs the chosen benchmarks, records each result as it comes, and prints tables."""

import argparse
import fnmatch
import importlib
import os
from collections.abc import Iterator

from bench import tables
from bench.record import RESULTS, Record, Row
from bench.usage import KERNEL_CACHE
from scripts.build import build
from scripts.environment import SetupError, announce

# The first three measure peak memory, which counts from this process's size. So they run before the
# others are imported.
BENCHMARKS = [
    "compile-and-simulate",
    "size",
    "generation",
    "engines",
    "mainloops",
    "compile-time",
    "blackwell",
    "iree",
    "models",
    "host-cost",
    "quantization",
]
# Another compiler's results do not change with ours, and take minutes each.
KEPT = ["iree"]
# What a benchmark needs that is not built by default.
TARGETS = {"quantization": "evaluate-model", "host-cost": "host-cost"}


def run(name: str, record: Record, options: argparse.Namespace) -> Iterator[tuple[str, Row]]:
    jobs = importlib.import_module(f"bench.{name.replace('-', '_')}").jobs(options.repeats)
    for job in fnmatch.filter(jobs, options.only):
        if name not in KEPT or job not in record.rows or options.again:
            announce(f"{name}: {job}")
            record.measure(job, jobs[job])
        yield job, record.rows[job]


def main(options: argparse.Namespace) -> int:
    if options.repeats < 1:
        raise SetupError("--repeats must be at least 1")
    if unknown := set(options.benchmarks) - set(BENCHMARKS):
        raise SetupError(f"no benchmark is called {min(unknown)}; try {', '.join(BENCHMARKS)}")
    chosen = [name for name in BENCHMARKS if name in (options.benchmarks or BENCHMARKS)]
    records = {name: Record((options.results or RESULTS) / f"{name}.json") for name in chosen}

    if options.recorded:
        rows = [(name, *item) for name, record in records.items() for item in record.rows.items()]
    else:
        if set(chosen) - set(KEPT):
            build("all", *(TARGETS[name] for name in chosen if name in TARGETS))
        os.environ.pop("RIDGELINE_SIM_CHECK", None)
        os.environ["RIDGELINE_CACHE_DIR"] = str(KERNEL_CACHE)
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        rows = [(name, *item) for name in chosen for item in run(name, records[name], options)]
    if not rows:
        raise SetupError("nothing is recorded" if options.recorded else "no job matches --only")

    print(tables.render({name: record.rows for name, record in records.items()}))
    misses = [f"{name}, {job}: {miss}" for name, job, row in rows for miss in row["misses"]]
    print("".join(f"\nMissed: {miss}" for miss in misses) or "\nNo target was missed.")
    return 1 if misses else 0
