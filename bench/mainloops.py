"""`./dev bench mainloops`: instructions per tensor-core instruction, beside Triton's for the tile.

It takes the matmul and attention kernels that the compiler picks for each model at a few sizes,
for a few single matmuls in each format, and every form of attention on `tcgen05`.
"""

import itertools
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import onnx

from bench import engine_file
from bench.disassembly import Mainloop, disassemble, find_mainloop
from bench.record import Jobs, Row
from bench.usage import RIDGELINE
from bench.workloads import GPUS, Workload, for_each_model_and_gpu
from scripts.environment import DEPS, ROOT, TORCH
from scripts.kit.formats import QuantizedMatmul, Shape
from scripts.program import Engine, Program

# Batches and tokens. The longest gives the large tiles of attention a loop of several turns.
SIZES = [(1, 128), (32, 128), (8, 512)]
# All the transformers here have heads of this size.
HEAD = 64
# A padding mask reaches our kernel as a bias or as a flag for each key, and so it does Triton's.
MASK_TYPES = {"F32": "fp32", "Bool": "i8"}
# Triton's name for the elements of each format, and the GPUs on which single matmuls are compared.
FORMATS = {
    "fp16": ("fp16", ["b200", "rtx5090"]),
    "int8": ("i8", ["a100", "h100", "b200", "rtx5090"]),
    "fp8": ("fp8e4nv", ["l40s", "h100", "b200", "rtx5090"]),
    "nvfp4": ("nvfp4", ["b200", "rtx5090"]),
    "mxfp4": ("mxfp4", ["b200", "rtx5090"]),
}
FP4_BLOCKS = {"nvfp4": 16, "mxfp4": 32}
SHAPES = [(128, 768, 3072), (512, 768, 768), (1024, 1024, 1024), (4096, 4096, 2048)]
# A decoder's steps, deep enough that the mainloop for few rows takes several turns.
FEW_ROWS = [(1, 2048, 8192), (16, 2048, 8192), (1, 16384, 4096), (16, 16384, 4096)]
# The families whose tensor cores read what TMA has copied, and all that TMA feeds.
ASYNCHRONOUS = ("wgmma", "tcgen05", "tcgen05-block-scaled")
FED_BY_TMA = (*ASYNCHRONOUS, "tma-mma.sync", "tma-block-scaled")

# Long enough that no block splits its keys.
ATTENTION = """<ir_version: 10, opset_import: ["" : 21]>
attention (float16[32,4096,{head}] q, float16[32,4096,{head}] k, float16[32,4096,{head}] v)
    => (float16[32,4096,{head}] y) {{
    kt = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, kt)  p = Softmax(s)  y = MatMul(p, v) }}"""

# Each tensor-core kernel's cubin, family and counterpart.
type Kernels = dict[str, tuple[bytes, str, dict[str, Any]]]


@cache
def mainloop_of(cubin: bytes) -> Mainloop | None:
    return find_mainloop(disassemble(cubin))


def counterpart(
    launch: dict[str, Any], architecture: int, mask: str, element: str
) -> dict[str, Any]:
    """What Triton is to compile: the same tile, computing warps and tensor-core instruction."""
    schedule = launch["schedule"]
    if launch["root"] == "matmul":
        names = {"ROWS": "tile_m", "COLUMNS": "tile_n", "DEPTH": "tile_k"}
        constants = {name: schedule[field] for name, field in names.items()}
        if element in FP4_BLOCKS:
            constants["BLOCK"] = FP4_BLOCKS[element]
        else:
            # Triton multiplies INT8 with `mma.sync` on sm_100, so its FP8 loop stands in.
            if element == "i8" and schedule["family"] == "tcgen05":
                element = "fp8e4nv"
            constants["ELEMENT"] = element
            constants["PROMOTES"] = element == "fp8e4nv" and architecture < 100
        warps = schedule["warps_m"] * schedule["warps_n"] * schedule["warps_k"]
    else:
        constants = {"ROWS": schedule["tile_rows"], "KEYS": schedule["tile_keys"]}
        constants |= {"HEAD": HEAD, "MASK": mask}
        warps = schedule["warps_rows"] * schedule["warps_keys"]
    return {
        "root": launch["root"],
        "constants": constants | {"TMA": schedule["family"] in FED_BY_TMA},
        "architecture": architecture,
        "warps": warps,
        # With one stage, Triton would not copy asynchronously at all.
        "stages": max(schedule["stages"], 2),
    }


def tile_of(request: dict[str, Any]) -> list[int]:
    constants = request["constants"]
    return [constants[name] for name in ("ROWS", "COLUMNS", "DEPTH", "KEYS") if name in constants]


def compile_with_triton(requests: list[dict[str, Any]]) -> list[bytes | None]:
    """None for a tile that Triton cannot have, because a side is not a power of two."""
    TORCH.install()
    lines = [
        json.dumps(request) if all(side.bit_count() == 1 for side in tile_of(request)) else None
        for request in requests
    ]
    distinct = sorted(set(filter(None, lines)))
    answers = subprocess.check_output(
        [TORCH.python, "-m", "bench.triton_mainloops"],
        input="".join(f"{line}\n" for line in distinct),
        cwd=ROOT,
        env={**os.environ, "TRITON_CACHE_DIR": str(DEPS / "triton-cache")},
        text=True,
    )
    cubins = dict(zip(distinct, map(bytes.fromhex, answers.split()), strict=True))
    return [cubins[line] if line else None for line in lines]


def count(loop: Mainloop, warps: int) -> Row:
    return {
        "per_tensor_instruction": round(loop.per_tensor_instruction(warps), 2),
        "tensor_instructions": loop.tensor_instructions,
        "turn": len(loop.turn),
        "producer_turn": len(loop.producer_turn),
        "softmax_turn": len(loop.softmax_turn),
        "whole_loop": loop.size,
    }


def list_kernels(engine: Engine, element: str = "fp16") -> Kernels:
    summary, cubins = engine.inspect(), engine_file.read_cubins(engine.path)
    plan = engine_file.read_target(engine.path)["entry_points"][0]
    architecture = int(summary["architecture"].removeprefix("sm_").rstrip("af"))
    kernels = {}
    for launch, planned in zip(summary["launches"], plan["body"]["launches"], strict=True):
        if launch["root"] in ("matmul", "attention") and launch["schedule"]["family"] != "fma":
            masks = [MASK_TYPES.get(operand["type"]) for operand in planned["reads"]]
            request = counterpart(launch, architecture, next(filter(None, masks), ""), element)
            name = launch["kernel"]
            kernels[name] = (cubins[name], launch["schedule"]["family"], request)
    return kernels


def compare_model(workload: Workload, gpu: str) -> Row:
    kernels: Kernels = {}
    for batch, tokens in SIZES if workload.tokens else SIZES[:2]:
        with tempfile.TemporaryDirectory() as scratch:
            path, sizes = Path(scratch, "model.engine"), workload.sizes(batch, tokens)
            engine = Program(RIDGELINE).compile(workload.shallow_model(), path, gpu, "fp16", sizes)
            kernels |= list_kernels(engine)
    return compare(kernels)


def compare_format(name: str, element: str, gpu: str, shapes: list[Shape]) -> Row:
    kernels: Kernels = {}
    for shape in shapes:
        with tempfile.TemporaryDirectory() as scratch:
            model = QuantizedMatmul(name, shape).write(Path(scratch, "model.onnx"))
            engine = Program(RIDGELINE).compile(model, model.with_suffix(".engine"), gpu, "fp16")
            kernels |= list_kernels(engine, element)
    row = compare(kernels)
    return row | {"loops": [loop | {"root": f"{name} matmul"} for loop in row["loops"]]}


def compare_attention(head: int, gpu: str) -> Row:
    """Each tile with and without polynomials. Triton takes every exponential in one instruction."""
    loops, schedules = [], []
    with tempfile.TemporaryDirectory() as scratch:
        model, path = Path(scratch, "model.onnx"), Path(scratch, "model.engine")
        onnx.save(onnx.parser.parse_model(ATTENTION.format(head=head)), model)
        for rank in itertools.count():
            engine = Program(RIDGELINE).compile(model, path, gpu, "fp16", schedule_rank=rank)
            [schedule] = [launch["schedule"] for launch in engine.inspect()["launches"]]
            if schedule["family"] != "tcgen05" or schedule in schedules:
                break
            schedules.append(schedule)
            kernels = list_kernels(engine)
            for _, _, request in kernels.values():
                request["constants"]["HEAD"] = head
            root = f"attention, heads of {head}, {schedule['polynomials']}/8 polynomials"
            loops += [loop | {"root": root} for loop in compare(kernels)["loops"]]
    return {"kernels_without_a_loop": 0, "loops": loops, "misses": find_misses(loops)}


def walks_tiles(loop: Mainloop, root: str) -> bool:
    """A persistent matmul of one step has only its loop over tiles, which commits the sums too."""
    return root == "matmul" and sum(each.opcode == "UTCBAR" for each in loop.turn) > 1


def compare(kernels: Kernels) -> Row:
    """Of the kernels that share a schedule, the one with the most instructions stands for all."""
    cubins, families, requests = zip(*kernels.values(), strict=True)
    with ThreadPoolExecutor(2) as pool:
        ours = pool.map(mainloop_of, cubins)
        theirs = [cubin and mainloop_of(cubin) for cubin in compile_with_triton(list(requests))]
    loops: dict[str, Row] = {}
    without_loop = 0
    for name, family, request, own, other in zip(
        kernels, families, requests, ours, theirs, strict=True
    ):
        if own is None or walks_tiles(own, request["root"]):
            without_loop += 1
            continue
        root, warps = request["root"], request["warps"]
        if request["constants"].get("MASK"):
            root = "masked attention"
        entry = {
            "root": root,
            "family": family,
            "tile": tile_of(request),
            "warps": warps,
            "stages": request["stages"],
            "kernel": name,
            "ridgeline": count(own, warps),
            "triton": count(other, warps) if other else None,
        }
        if other and (family == "tcgen05" or (root == "matmul" and family in ASYNCHRONOUS)):
            # A turn is the same work on both sides, however it is cut into instructions.
            share = other.tensor_instructions / own.tensor_instructions
            entry["triton"]["per_tensor_instruction"] = round(
                share * other.per_tensor_instruction(warps), 2
            )
        key = json.dumps(request)
        loops[key] = max(
            entry, loops.get(key, entry), key=lambda e: e["ridgeline"]["per_tensor_instruction"]
        )
    rows = [loops[key] for key in sorted(loops)]
    return {"kernels_without_a_loop": without_loop, "loops": rows, "misses": find_misses(rows)}


def find_misses(loops: list[Row]) -> list[str]:
    misses = []
    for loop in [loop for loop in loops if loop["triton"]]:
        own, other = (loop[side]["per_tensor_instruction"] for side in ("ridgeline", "triton"))
        if own > other:
            tile = "x".join(map(str, loop["tile"]))
            misses.append(f"{loop['root']}, {loop['family']} {tile} has {own}, and Triton {other}")
    return misses


def jobs(repeats: int) -> Jobs:
    attention = {
        f"attention-{head}/b200": partial(compare_attention, head, "b200") for head in (64, 128)
    }
    every_gpu = [*GPUS, "b200", "rtx5090"]
    few_rows = {
        f"few-rows/{gpu}": partial(compare_format, "fp16", "fp16", gpu, FEW_ROWS)
        for gpu in every_gpu
    }
    return (
        for_each_model_and_gpu(compare_model, every_gpu)
        | attention
        | few_rows
        | {
            f"{name}/{gpu}": partial(compare_format, name, element, gpu, SHAPES)
            for name, (element, gpus) in FORMATS.items()
            for gpu in gpus
        }
    )
