"""What `compile` returns. The fields are the keys of `ridgeline compile --json`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class QuantizationSummary:
    kind: str
    layers: int
    """Matmuls and convolutions that have a constant weight."""
    narrow_layers: int
    narrow_share: float
    """Of the FLOPs of all matmuls and convolutions."""
    error: float | None
    """The greatest relative L2 error of an output, on the CPU, over `error_samples` samples."""
    error_samples: int
    samples: int


@dataclass(frozen=True)
class GenerationSummary:
    max_sequences: int
    max_context: int
    max_step_tokens: int
    cache_bytes_per_token: int


@dataclass(frozen=True)
class TargetSummary:
    """The code for one GPU. Launches and times are those of the typical dimensions."""

    gpu: str
    precision: str
    launches: int
    variants: int
    kernels: int
    cached_kernels: int
    weight_bytes: int
    arena_bytes: int
    predicted_us: float
    """By the roofline model, and not measured."""
    fp16_predicted_us: float | None
    """For a model that was quantized, or one in FP32 with no precision given."""
    fp16_weight_bytes: int | None
    quantization: QuantizationSummary | None
    generation: GenerationSummary | None
    """None for an ordinary engine, which a model that cannot generate becomes, with a remark."""


@dataclass(frozen=True)
class CompileSummary:
    path: Path
    model_nodes: int
    weight_bytes: int
    """In the file, where a weight that several targets read stands once."""
    targets: tuple[TargetSummary, ...]
    """One for each GPU, in the order that they were given."""
    remarks: tuple[str, ...]
    seconds: float
    stage_seconds: dict[str, float]


def _pick(kind: type[Any], found: dict[str, Any]) -> dict[str, Any]:
    return {field.name: found.get(field.name) for field in dataclasses.fields(kind)}


def _read_target(found: dict[str, Any]) -> TargetSummary:
    fields = _pick(TargetSummary, found)
    for name, kind in [("quantization", QuantizationSummary), ("generation", GenerationSummary)]:
        if fields[name]:
            fields[name] = kind(**_pick(kind, fields[name]))
    return TargetSummary(**fields)


def read_summary(path: Path, found: dict[str, Any]) -> CompileSummary:
    nested: dict[str, Any] = {
        "path": path,
        "targets": tuple(map(_read_target, found["targets"])),
        "remarks": tuple(found["remarks"]),
    }
    return CompileSummary(**_pick(CompileSummary, found) | nested)
