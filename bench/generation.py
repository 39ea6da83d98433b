"""`./dev bench generation`: a decode step's launches and bytes, and a large decoder's compile."""

import itertools
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.record import Jobs, Row, over_limits
from bench.usage import RIDGELINE, measure, summarize
from scripts import models
from scripts.decoding import compile_decoder
from scripts.environment import ROOT
from scripts.program import Engine, Program, dimension_flags

sys.path.append(str(ROOT / "test" / "e2e"))
from decoders import LLAMA_1B

SEQUENCES, CONTEXT = 32, 1024
COMPILE_LIMITS = {"cold_seconds": 60, "memory_over_model": 1.5}
STEP_LIMITS = {"launches_in_a_layer": 6, "touched_over_needed": 1.05}
SECTOR_BYTES = 32
PAGE_TOKENS = 16

# The bits of a quantized weight, and of the scale and zero point that each block has.
BITS = {"int4-weights": (4, 16 + 4), "nvfp4-weights": (4, 8), "fp8": (8, 0)}
# The model, the kind, the GPU, and the sequences in the step with the tokens that each then has.
STEPS = [
    ("llama-1b", "fp16", "h100", 1, 1024),
    ("llama-1b", "fp16", "h100", 32, 256),
    ("gpt2", "fp16", "h100", 1, 1024),
    ("smollm2", "fp16", "a100", 1, 1024),
    ("smollm2", "fp16", "b200", 1, 1024),
    ("smollm2", "fp16", "h100", 1, 1024),
    ("smollm2", "fp16", "h100", 32, 256),
    ("smollm2", "fp8-cache", "h100", 1, 1024),
    ("smollm2", "fp8", "h100", 1, 1024),
    ("smollm2", "int4-weights", "h100", 1, 1024),
    ("smollm2", "nvfp4-weights", "h100", 1, 1024),
]


def time_compile(gpu: str, repeats: int) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        model, engine = LLAMA_1B.write(Path(scratch)), Path(scratch, "model.engine")
        size = model.stat().st_size + model.with_suffix(".data").stat().st_size
        flags = ["--gpu", gpu, "--precision", "fp16"]
        flags += ["--max-sequences", str(SEQUENCES), "--max-context", "8192"]
        usages = [
            measure("compile", model, "-o", engine, *flags, cache=Path(scratch, f"cache{turn}"))
            for turn in range(repeats)
        ]
        summary = Engine(Program(RIDGELINE), engine).inspect()
    peak = max(usage.peak_megabytes for usage in usages)
    row = summarize("cold", usages) | {
        "flags": " ".join(flags),
        "kernels": summary["kernel_count"],
        "model_megabytes": round(size / 1e6),
        "weight_megabytes": round(summary["weight_bytes"] / 1e6),
        "peak_megabytes": round(peak),
        "memory_over_model": round(peak * 1e6 / size, 2),
    }
    misses = [] if "generation" in summary else ["it compiled only as an ordinary engine"]
    return row | {"misses": misses + over_limits(row, COMPILE_LIMITS)}


def matrices(model: Path) -> Iterator[tuple[str, int]]:
    """For each product with a weight, the name of its result and the elements of the weight."""
    graph = onnx.load(model, load_external_data=False).graph
    sizes = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Transpose", "Identity") and node.input[0] in sizes:
            sizes[node.output[0]] = sizes[node.input[0]]
        elif node.op_type in ("MatMul", "Gemm") and node.input[1] in sizes:
            yield node.output[0], sizes[node.input[1]]


def needed_weight_bytes(model: Path, scales: dict[str, Any] | None = None) -> float:
    """What a token is multiplied by, counted in the model, so that the engine cannot add to it.

    Tables that are only looked up in, norms' gains and biases are left out. A weight has 16 bits,
    unless the scale file has it quantized.
    """
    bits: dict[str, float] = {}
    for group in scales["inputs"] if scales else []:
        for layer in group["layers"]:
            if scales and layer["wide"] == "no":
                each, per_block = BITS[scales["kind"]]
                bits[layer["output"]] = each + per_block / layer.get("block", 1)
    return sum(size * bits.get(name, 16) / 8 for name, size in matrices(model))


def count_launches(roots: list[str]) -> Row:
    """A layer goes from one attention to the next, and the longest one counts."""
    starts = [index for index, root in enumerate(roots) if root == "paged_attention"]
    layer = max((roots[first:last] for first, last in itertools.pairwise(starts)), key=len)
    return {
        "launches": len(roots),
        "layer": layer,
        "launches_in_a_layer": len(layer),
        "launches_outside_layers": len(roots) - len(layer) * len(starts),
    }


def count_step(engine: Engine, weight_bytes: float, batch: int, context: int) -> Row:
    """Runs the step that gives each of `batch` sequences its token number `context`."""
    counters = engine.path.with_name("counters.json")
    sizes = {"tokens": batch, "sequences": batch, "pages": batch * context // PAGE_TOKENS}
    engine.program("run", engine.path, *dimension_flags(sizes), "--counters", counters)
    launches, summary = json.loads(counters.read_text())["launches"], engine.inspect()
    traffic = [launch[way] for launch in launches for way in ("global_read", "global_write")]
    touched = SECTOR_BYTES * sum(each["distinct_sectors"] for each in traffic)
    cache_bytes = batch * context * summary["generation"]["cache_bytes_per_token"]
    return count_launches([launch["root"] for launch in launches]) | {
        "context": context,
        "weight_megabytes": round(weight_bytes / 1e6, 3),
        "cache_megabytes": round(cache_bytes / 1e6, 3),
        "touched_megabytes": round(touched / 1e6, 3),
        "requested_megabytes": round(SECTOR_BYTES * sum(each["sectors"] for each in traffic) / 1e6),
        "touched_over_needed": round(touched / (weight_bytes + cache_bytes), 4),
    }


def write_calibration(folder: Path) -> Path:
    """The scales only have to exist: no count depends on them."""
    np.savez(folder / "ids.npz", input_ids=np.arange(100, 132)[None])
    return folder / "ids.npz"


def measure_step(name: str, kind: str, gpu: str, batch: int, context: int) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        folder, scales = Path(scratch), Path(scratch, "scales.json")
        model = LLAMA_1B.write(folder) if name == "llama-1b" else models.get(f"{name}-optimum")
        flags: list[object] = ["--gpu", gpu, "--precision", "fp16"]
        if kind == "fp8-cache":
            flags += ["--kv-cache", "fp8"]
        if kind in BITS:
            flags += [
                "--quantize",
                kind,
                "--all-layers",
                "--plain-rounding",
                "--save-scales",
                scales,
            ]
        if kind == "fp8":
            flags += ["--calibration", write_calibration(folder)]
        program = Program(RIDGELINE, timeout_seconds=3600)
        engine = compile_decoder(program, model, folder / "engine", SEQUENCES, CONTEXT, *flags)
        weights = needed_weight_bytes(
            model, json.loads(scales.read_text()) if kind in BITS else None
        )
        row = count_step(engine, weights, batch, context)
    return row | {"misses": over_limits(row, STEP_LIMITS)}


def jobs(repeats: int) -> Jobs:
    steps: Jobs = {
        f"step/{'/'.join(map(str, step[:4]))}": partial(measure_step, *step) for step in STEPS
    }
    return {"compile/llama-1b/h100": partial(time_compile, "h100", repeats), **steps}
