"""Holds the timed suites' outcomes against the targets for speed."""

import fnmatch
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from scripts.kit.format_jobs import CUBLAS_FP8
from scripts.kit.network_jobs import NETWORKS
from scripts.kit.runner import Outcome

# By "suite/job". A job that has not run has an empty outcome.
type Outcomes = Mapping[str, Outcome]


@dataclass(frozen=True)
class Target:
    work: str
    # Matches the job of the other side in each comparison.
    jobs: str
    least: float
    combine: Callable[[list[float]], float] = min
    # The last part of the name of Ridgeline's job, beside each of those.
    own: str = "ridgeline"
    # Names a ratio that each job records itself, in place of a comparison of two jobs.
    figure: str = ""

    def ratios(self, outcomes: Outcomes) -> dict[str, float | None]:
        """The other side's time over Ridgeline's, so more is better."""
        ratios: dict[str, float | None] = {}
        for job in fnmatch.filter(outcomes, self.jobs):
            if self.figure:
                ratios[job] = outcomes[job].get(self.figure)
                continue
            if job.startswith("tuning/"):
                ours, theirs = (outcomes[job].get(key) for key in ("first_pick_us", "best_us"))
            else:
                own_job = f"{job.rpartition('/')[0]}/{self.own}"
                ours, theirs = (outcomes[each].get("median_us") for each in (own_job, job))
            ratios[job] = theirs / ours if ours and theirs else None
        return ratios


TARGETS = [
    *[
        Target(
            f"{name} at batch {batch}, over torch.compile", f"{name}/batch{batch}/torch-*", least
        )
        for name in NETWORKS
        for batch, least in [(1, 1.3), (32, 1.1)]
    ],
    Target("Matmuls over cuBLAS, geometric mean", "matmul-*/cublas", 1, statistics.geometric_mean),
    *[
        Target(f"Large matmuls in {name} over FP16, worst", "formats/large-*/fp16", 1.7, own=name)
        for name in ("int8", "fp8")
    ],
    Target("Attention over the fastest SDPA, worst", "attention/*/sdpa", 0.9),
    Target("Norms, softmax and pointwise over a copy, worst", "bandwidth/*/copy", 0.9),
    Target("Decoding at batch 1, over torch.compile", "decoding/batch1/torch-compile", 1.3),
    Target(
        "Decoding at batch 1, over copy bandwidth",
        "decoding/batch1/ridgeline",
        0.7,
        figure="bandwidth_share",
    ),
    Target("The first pick over the best candidate, worst", "tuning/*", 1 / 1.1),
]


def compare_formats(outcomes: Outcomes) -> list[str]:
    """A table of the measured times of the `formats` suite, and their speed over two of them."""
    rows = []
    for job in fnmatch.filter(outcomes, "formats/*"):
        place, _, name = job.rpartition("/")
        if time := outcomes[job].get("median_us"):
            others = [outcomes.get(f"{place}/{side}", {}) for side in ("fp16", CUBLAS_FP8)]
            times = [other.get("median_us") for other in others]
            speeds = " | ".join(f"{other / time:.2f}" if other else "-" for other in times)
            rows.append(f"| {place.partition('/')[2]} | {name} | {time:.1f} | {speeds} |")
    heading = "| Matmul | Format | Microseconds | Over FP16 | Over cuBLAS's FP8 |"
    return ["", heading, "|---|---|---|---|---|", *rows] if rows else []


def compare_decoding(outcomes: Outcomes) -> list[str]:
    """A table of the measured rates of the `decoding` suite, at every batch size."""
    rows = []
    for job in fnmatch.filter(outcomes, "decoding/batch*/ridgeline"):
        if ours := outcomes[job].get("tokens_per_second"):
            place = job.rpartition("/")[0]
            theirs = outcomes.get(f"{place}/torch-compile", {}).get("tokens_per_second")
            peer = f"{theirs:.0f} | {ours / theirs:.2f}" if theirs else "- | -"
            batch, share = place.removeprefix("decoding/batch"), outcomes[job]["bandwidth_share"]
            rows.append(f"| {batch} | {ours:.0f} | {peer} | {share:.0%} |")
    heading = "| Batch | Tokens per second | torch.compile's | Ratio | Share of copy bandwidth |"
    return ["", heading, "|---|---|---|---|---|", *rows] if rows else []


def summarize(outcomes: Outcomes) -> str:
    """Markdown. A target gets a verdict only if all its comparisons were measured."""
    lines = ["| Speed of | Target | Measured | Verdict |", "|---|---|---|---|"]
    details = []
    for target in TARGETS:
        ratios = target.ratios(outcomes)
        measured = {job: ratio for job, ratio in ratios.items() if ratio is not None}
        figure, verdict = "-", "not measured"
        if measured:
            value = target.combine(list(measured.values()))
            figure, verdict = f"{value:.2f}", "met" if value >= target.least else "missed"
            if len(measured) < len(ratios):
                verdict = f"only {len(measured)} of {len(ratios)} measured"
        lines.append(f"| {target.work} | {target.least:.2f} | {figure} | {verdict} |")
        if not target.jobs.startswith(("formats/", "decoding/")):
            details += [f"| {job} | {ratio:.2f} |" for job, ratio in measured.items()]
    if details:
        lines += ["", "| Beside | Ridgeline's speed |", "|---|---|", *details]
    return "\n".join(lines + compare_formats(outcomes) + compare_decoding(outcomes))
