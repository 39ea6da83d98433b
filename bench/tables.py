"""Prints the records as the Markdown tables of docs/performance.md."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence

from bench.record import Row, Rows
from bench.workloads import GPUS, WORKLOADS

type Cell = Callable[[Row], str]


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    """Empty if it has no lines."""
    rows = [f"| {' | '.join(map(str, line))} |" for line in lines]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *rows] * bool(rows))


def field(pattern: str) -> Cell:
    return pattern.format_map


def iree_result(row: Row, describe: Callable[[Row, Row], str]) -> str:
    last = row.get("compile") or row["import"]
    return "failed" if "failure" in last else describe(row["import"], last)


def iree_launches(row: Row) -> str:
    def describe(_: Row, step: Row) -> str:
        counts = step["statistics"]
        others = counts["fill-count"] + counts["copy-count"]
        return f"{counts['dispatch-count']}" + f" + {others}" * bool(others)

    return iree_result(row, describe)


def iree_time(row: Row) -> str:
    return iree_result(row, lambda a, b: f"{a['cpu_seconds'] + b['cpu_seconds']:.0f} s")


# The measure, its target, the benchmark that has it, and its text.
MEASURES: list[tuple[str, str, str, Cell]] = [
    ("Launches", "57 for ResNet-50", "engines", field("{launches}")),
    ("… in a layer", "7; 6 for Llama", "engines", field("{launches_in_a_layer:g}")),
    ("… outside the layers", "5", "engines", field("{launches_outside_layers:g}")),
    ("IREE: dispatches + fills and copies", "", "iree", iree_launches),
    ("Useful share of sectors", "90% or more", "engines", field("{useful_sector_share:.1%}")),
    ("Bank conflicts in mainloops", "0", "engines", field("{mainloop_bank_conflicts}")),
    ("Spilled bytes", "0", "engines", field("{spill_bytes}")),
    ("C75xx messages of ptxas", "0", "engines", field("{c75xx_messages}")),
    ("Arena over the peak of live bytes", "1.1", "engines", field("{arena_over_peak:.2f}")),
    ("Clean under `--check`", "yes", "engines", lambda r: ("no", "yes")[r["clean_under_check"]]),
    ("Relative L2 error", "1e-2", "engines", field("{relative_error:.1e}")),
    ("Cold compile", "15 s", "compile-time", field("{static_seconds:.1f} s")),
    ("… in CPU time", "", "compile-time", field("{static_cpu_seconds:.1f} s")),
    ("IREE: import and compile, in CPU time", "", "iree", iree_time),
    ("Cold compile, batch 1:8:64", "25 s", "compile-time", field("{wide_seconds:.1f} s")),
    (
        "… its weight bytes over batch 1's",
        "1.02",
        "compile-time",
        field("{wide_over_static_weight_bytes:.3f}"),
    ),
]


def for_both_gpus(rows: Rows, architecture: str, cell: Cell) -> str:
    texts = []
    for gpu in GPUS:
        try:
            texts.append(cell(rows[f"{architecture}/{gpu}"]))
        except KeyError:
            texts.append("-")
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)


def models_table(records: dict[str, Rows]) -> str:
    lines = [
        [title, target, *(for_both_gpus(records[name], w.architecture, cell) for w in WORKLOADS)]
        for title, target, name, cell in MEASURES
        if name in records
    ]
    return table(["a100 / h100", "Target", *(workload.title for workload in WORKLOADS)], lines)


def depths_table(rows: Rows) -> str:
    patterns = [
        f"{{shallow_{cache}_seconds}} s | {{deep_{cache}_seconds}} s | {{{cache}_ratio:.1f}}"
        for cache in ("cold", "warm")
    ]
    lines = [
        [gpu, *(pattern.format_map(rows[f"layers/{gpu}"]) for pattern in patterns)]
        for gpu in GPUS
        if f"layers/{gpu}" in rows
    ]
    return table(
        ["GPU", "Cold: 12 layers", "120", "Ratio", "Warm: 12 layers", "120", "Ratio"], lines
    )


def mainloops_table(rows: Rows) -> str:
    """A line for each family and use, from the kernel that does worst against Triton's."""

    def figures(loop: Row) -> list[float]:
        return [loop[side]["per_tensor_instruction"] for side in ("ridgeline", "triton")]

    groups: dict[tuple[str, str, str], list[Row]] = {}
    for job, row in rows.items():
        for loop in [loop for loop in row["loops"] if loop["triton"]]:
            key = (job.partition("/")[2], loop["root"], f"`{loop['family']}`")
            groups.setdefault(key, []).append(loop)
    lines = []
    for key, loops in sorted(groups.items()):
        worst = max(loops, key=lambda loop: operator.truediv(*figures(loop)))
        tiles = len({tuple(loop["tile"]) for loop in loops})
        lines.append([*key, tiles, "×".join(map(str, worst["tile"])), *figures(worst)])  # noqa: RUF001
    return table(["GPU", "Root", "Family", "Tiles", "The worst", "Ridgeline", "Triton"], lines)


def simulator_tables(rows: Rows) -> list[str]:
    def one(columns: dict[str, tuple[str, str]]) -> str:
        lines = [
            [
                *job.removeprefix("checked-").split("/"),
                *(f"{row[key]:g} {unit}" for key, unit in columns.values()),
            ]
            for job, row in rows.items()
            if all(key in row for key, _ in columns.values())
        ]
        return table(["Model", "GPU", "Precision", *columns], lines)

    plain = {
        "Cold compile": ("cold_seconds", "s"),
        "Warm compile": ("warm_seconds", "s"),
        "Peak memory": ("peak_megabytes", "MB"),
        "Simulator": ("simulator_seconds", "s"),
    }
    checked = {"Time": ("checked_seconds", "s"), "Peak memory": ("checked_megabytes", "MB")}
    return [one(plain), one(checked)]


def describe_accuracy(row: Row) -> str:
    if "same_top_class" in row:
        return f"{row['same_top_class']:.1%} same top class"
    if "mean_cosine" in row:
        return f"{row['mean_cosine']:.4f} mean cosine"
    pattern = "perplexity {perplexity:.2f}, {perplexity_change:+.2%} ± {standard_error:.2%}"
    plain = "; plain rounding {plain_perplexity:.2f}" * ("plain_perplexity" in row)
    return (pattern + plain).format_map(row)


def quantization_tables(rows: Rows) -> list[str]:
    columns: dict[str, Cell] = {
        "GPU": field("{gpu}"),
        "Against FP32": describe_accuracy,
        "Error": field("{error:.4f}"),
        "Engine / evaluator": field("{engine_error:.4f} / {evaluator_error:.4f}"),
        "Narrow FLOPs": field("{narrow_share:.1%}"),
        "… by default": field("{default_narrow_share:.1%}"),
        "Launches / FP16's": field("{launches} / {fp16_launches}"),
        "Weight bytes over FP16's": field("{weight_bytes_over_fp16:.1%}"),
    }
    ours = [
        [*job.split("/"), *(cell(row) for cell in columns.values())]
        for job, row in rows.items()
        if "error" in row
    ]
    theirs = [
        [job.partition("/")[0], name, describe_accuracy(result), f"{result['error']:.4f}"]
        for job, row in rows.items()
        for name, result in ({"Ridgeline": row} | row.get("onnxruntime", {})).items()
        if "onnxruntime" in row
    ]
    units = {"count": "{}", "seconds": "{:.0f} s", "cpu_seconds": "{:.0f} s", "megabytes": "{} MB"}
    sizes = [
        [job.partition("/")[0], *(u.format(row[f"{label}_{name}"]) for name, u in units.items())]
        for job, row in rows.items()
        for label in ["quarter", "all"]
        if "all_seconds" in row
    ]
    return [
        table(["Model", "Kind", *columns], ours),
        table(["Model", "INT8 quantizer", "Against FP32", "Error"], theirs),
        table(["Model", "Calibration samples", "Cold compile", "CPU time", "Peak memory"], sizes),
    ]


def size_tables(rows: Rows) -> list[str]:
    kinds = {
        ("memory", "Precision"): {
            "Model": field("{model_megabytes} MB"),
            "Peak memory": field("{peak_megabytes} MB"),
            "Compile": field("{compile_seconds:.0f} s"),
        },
        ("time", "Graph"): {
            "10,000 nodes": field("{small_cpu_seconds:.1f} s"),
            "100,000 nodes": field("{large_cpu_seconds:.1f} s"),
            "Ratio": field("{cpu_ratio}"),
        },
    }
    return [
        table(
            [heading, *columns],
            [
                [job.partition("/")[2], *(cell(row) for cell in columns.values())]
                for job, row in rows.items()
                if job.startswith(kind)
            ],
        )
        for (kind, heading), columns in kinds.items()
    ]


def model_set_table(rows: Rows) -> str:
    def describe(job: str, row: Row) -> list[object]:
        if "error" not in row:
            return [*job.split("/"), "", "", "", "failed"]
        seconds, error = f"{row['compile_cpu_seconds']:.0f} s", f"{row['error']:.1e}"
        verdict = error + " (missed)" * bool(row["misses"])
        return [*job.split("/"), row["nodes"], row["launches"], seconds, verdict]

    header = ["Model", "Precision", "ONNX nodes", "Launches", "Compile, CPU time", "Error"]
    return table(header, (describe(job, row) for job, row in sorted(rows.items())))


def host_cost_table(rows: Rows) -> str:
    changes = {"steady": "Nothing", "pointers": "Pointers", "shapes": "Shapes and pointers"}
    figures = ["{}_median_us", "{}_p99_us", "{}_driver_calls"]

    def describe(job: str, row: Row, change: str) -> list[object]:
        median, p99, calls = (row[figure.format(change)] for figure in figures)
        gpu, times = job.partition("/")[2], (f"{median:.2f} µs", f"{p99:.2f} µs")
        return [gpu, row["launches"], changes[change], *times, f"{calls:.0f}"]

    header = ["GPU", "Launches", "Each call changes", "Median", "99th percentile", "Driver calls"]
    return table(header, (describe(*item, change) for item in rows.items() for change in changes))


def blackwell_table(rows: Rows) -> str:
    """A line for each model and format. Its cells go through the GPUs."""
    gpus = ["h100", "b200", "thor", "rtx5090", "spark"]
    columns: dict[str, tuple[str, str]] = {
        "Launches": ("launches", "{}"),
        "Cold compile, CPU s": ("compile_cpu_seconds", "{:.1f}"),
        "Predicted, µs": ("predicted_us", "{}"),
    }
    extremes: dict[str, tuple[str, Callable[[list[float]], float], str]] = {
        "Useful sectors": ("useful_sector_share", min, "{:.1%}"),
        "Narrow FLOPs": ("narrow_share", min, "{:.0%}"),
        "Error": ("relative_error", max, "{:.1e}"),
        "Worst launch": ("worst_launch_error", max, "{:.1e}"),
    }
    lines = []
    for workload, kind in itertools.product(WORKLOADS, ["fp16", "fp8", "nvfp4"]):
        found = [rows.get(f"{workload.architecture}/{kind}/{gpu}", {}) for gpu in gpus]
        line = [workload.title, kind]
        for key, pattern in columns.values():
            line.append(" / ".join(pattern.format(row[key]) if row else "-" for row in found))
        for key, pick, pattern in extremes.values():
            values = [row[key] for row in found[1:] if key in row]
            line.append(pattern.format(pick(values)) if values else "")
        lines += [line] * any(found)
    return table([" / ".join(gpus), "Format", *columns, *extremes], lines)


def generation_tables(rows: Rows) -> list[str]:
    def one(kind: str, headings: list[str], columns: dict[str, str]) -> str:
        lines = [
            [*job.split("/")[1:], *(pattern.format_map(row) for pattern in columns.values())]
            for job, row in rows.items()
            if job.startswith(kind)
        ]
        return table([*headings, *columns], lines)

    step = {
        "Launches: a layer, the rest": "{launches_in_a_layer}, {launches_outside_layers}",
        "Weights": "{weight_megabytes:.1f} MB",
        "Cache": "{cache_megabytes:.1f} MB",
        "Touched": "{touched_megabytes:.1f} MB",
        "Ratio": "{touched_over_needed:.3f}",
    }
    compile_time = {
        "Model": "{model_megabytes} MB",
        "Cold compile": "{cold_seconds:.0f} s",
        "CPU time": "{cold_cpu_seconds:.0f} s",
        "Peak memory": "{peak_megabytes} MB",
        "Kernels": "{kernels}",
        "Load before": "{conditions[load_average_before]:.1f}",
    }
    return [
        one("step", ["Model", "Kind", "GPU", "Batch"], step),
        one("compile", ["Shape", "GPU"], compile_time),
    ]


def render(records: dict[str, Rows]) -> str:
    """The tables of the benchmarks in `records`."""
    parts = [
        models_table(records),
        depths_table(records.get("compile-time", {})),
        blackwell_table(records.get("blackwell", {})),
        *size_tables(records.get("size", {})),
        *generation_tables(records.get("generation", {})),
        mainloops_table(records.get("mainloops", {})),
        *simulator_tables(records.get("compile-and-simulate", {})),
        model_set_table(records.get("models", {})),
        host_cost_table(records.get("host-cost", {})),
        *quantization_tables(records.get("quantization", {})),
    ]
    return "\n\n".join(filter(None, parts))
