"""What `graph.sample` means, in NumPy, and its kernel on the simulator.

No ONNX op becomes `graph.sample`, so these kernels start from the graph dialect.
"""

import re
import subprocess
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from driver import Device
from nvrtc import compile_cuda
from scripts.environment import BUILD, ROOT

type Array = NDArray[Any]

TYPES: dict[str, type] = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
INCLUDES = f"-I{ROOT}/lib/Codegen/Device"
MODEL = """
#rows = #graph.symbol<"rows", 0:{typical}:{most}>
!logits = tensor<?x{length}x{type}, #graph.dims<#rows>>
!f32 = tensor<?xf32, #graph.dims<#rows>>
!i32 = tensor<?xi32, #graph.dims<#rows>>
!i64 = tensor<?xi64, #graph.dims<#rows>>
func.func @main(%x: !logits, %t: !f32, %k: !i32, %p: !f32, %seeds: !i64) -> !i32 {{
  %0 = graph.sample %x temperature %t top_k %k top_p %p seed %seeds
      : (!logits, !f32, !i32, !f32, !i64) -> !i32
  return %0 : !i32
}}
"""


def probabilities(logits: Array, temperature: float, k: int, p: float) -> Array:
    """Of each position in one row, whose temperature is above 0."""
    values = np.where(np.isnan(logits), -np.inf, logits).astype(np.float64)
    if 0 < k <= values.size:
        values[values < np.sort(values)[-k]] = -np.inf
    with np.errstate(invalid="ignore"):
        weights = np.exp((values - values.max()) / np.float32(temperature))
    weights = np.where(values == values.max(), 1, np.nan_to_num(weights))
    if p < 1:
        order = np.argsort(-values)
        reached = np.cumsum(weights[order])
        weights[values < values[order[np.argmax(reached >= np.float32(p) * reached[-1])]]] = 0
    return np.asarray(weights / weights.sum())


def scramble(x: Array) -> Array:
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return np.asarray(x ^ x >> 31)


def times(seed: int, length: int) -> Array:
    stream = scramble(np.array([seed], np.int64).view(np.uint64))
    bits = scramble(stream + np.arange(1, length + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15)
    return np.asarray(-np.log1p(-(bits | 1).astype(np.float64) / 2**64))


def draw(logits: Array, temperature: float, k: int, p: float, seed: int) -> int:
    logits = logits.astype(np.float32)
    if not np.any(logits > -np.inf):
        return -1
    if not temperature >= 2**-126:
        return int(np.argmax(logits == np.nanmax(logits)))
    return int(np.argmax(probabilities(logits, temperature, k, p) / times(seed, logits.size)))


def print_kernel(length: int, element: str, gpu: str, typical: int = 1, rank: int = 0) -> str:
    model = MODEL.format(length=length, type=element, typical=typical, most=4096)
    passes = ["--form-groups", f"--select-schedules=gpu={gpu} rank={rank}", "--tiling-stage"]
    command = [str(BUILD / "bin" / "ridgeline-opt"), *passes, "--print-cuda", "-o", "/dev/null"]
    return subprocess.run(command, input=model, text=True, capture_output=True, check=True).stdout


@dataclass
class Sampler:
    """A kernel takes any number of blocks for each row, so the caller chooses that."""

    length: int
    element: str = "f32"
    rank: int = 0

    def __post_init__(self) -> None:
        source = print_kernel(self.length, self.element, "a100", rank=self.rank)
        found = re.search(r"__launch_bounds__\((\d+), \d+\) void (\w+)", source)
        assert found, source
        self.threads, self.name = int(found[1]), found[2]
        self.ptx = compile_cuda(source, options=[INCLUDES], assemble=False)

    def run(self, device: Device, logits: Array, *settings: Any, blocks: int = 1) -> list[int]:
        """`settings` are the temperatures, k, p and seeds, each one for all rows or for each."""
        rows = len(logits)
        arrays: list[Array] = [logits.astype(TYPES[self.element], order="C")]
        for values, dtype in zip(settings, ["f4", "i4", "f4", "i8"], strict=True):
            arrays.append(np.broadcast_to(np.asarray(values, dtype), rows).copy())
        result, counters = np.full(rows, -2, np.int32), np.zeros(rows, np.int32)
        workspace = np.full(4 * self.threads * rows, np.nan, np.float32)
        arguments: list[Any] = [*arrays, result, np.int32(rows), workspace, counters]
        device.run(self.ptx, self.name, [rows * blocks], self.threads, arguments)
        assert not counters.any(), "the next launch needs its counters at zero"
        return [int(position) for position in result]
