"""What the kit runs: numeric tests first, then timings beside cuBLAS, PyTorch and TensorRT."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cases import BY_NAME
from harness import PRECISIONS, Case, check
from scripts import models
from scripts.kit.engines import checked_error, exported
from scripts.kit.format_jobs import format_jobs
from scripts.kit.generation_jobs import decoding_jobs, generation_jobs
from scripts.kit.kernel_jobs import attention_jobs, bandwidth_jobs, matmul_jobs
from scripts.kit.narrow_jobs import narrow_jobs
from scripts.kit.network_jobs import BATCHES, NETWORKS, network_jobs, tuning_jobs
from scripts.kit.oracle_jobs import oracle_jobs
from scripts.kit.runner import Outcome
from scripts.kit.sanitizer import sanitizer_jobs
from scripts.kit.station import Jobs, Station, scratch
from scripts.reference import MODEL_TOLERANCES


def check_case(station: Station, case: Case, precision: str) -> Outcome:
    check(case, station.program, scratch(), station.gpu, precision)
    return {}


def check_model(station: Station, architecture: str) -> Outcome:
    model = exported(architecture)
    dimensions = models.dimensions_of(architecture)
    sizes = {"batch": 3, "sequence": 37}
    errors = {}
    for precision in MODEL_TOLERANCES:
        path = scratch() / "model.engine"
        engine = station.program.compile(model, path, station.gpu, precision, dimensions)
        errors[precision] = checked_error(model, engine, precision, sizes)
    return {"relative_errors": errors}


def numeric_jobs(station: Station) -> Jobs:
    cases, precisions = list(BY_NAME.values()), PRECISIONS
    if station.rehearsal:
        cases, precisions = [BY_NAME["softmax_open_rows"], BY_NAME["conv_3x3"]], ["fp16"]
    # Precision by precision, so that a run that is cut short has still seen every case.
    return {
        f"{case.name}/{precision}": partial(check_case, station, case, precision)
        for precision in sorted(precisions, key=lambda precision: precision != "fp16")
        for case in cases
    }


def model_jobs(station: Station) -> Jobs:
    names = [*models.TINY_TEXT, *models.TINY_IMAGE, *NETWORKS]
    if station.rehearsal:
        names = ["tiny-bert"]
    return {name: partial(check_model, station, name) for name in names}


@dataclass(frozen=True)
class Suite:
    summary: str
    jobs: Callable[[Station], Jobs]
    # A timed suite has the GPU to itself: its jobs run one after another.
    timed: bool = False


SUITES = {
    "oracles": Suite("Triton's and CuTe's kernels, against NumPy and the simulator", oracle_jobs),
    "numerics": Suite("every small test model, in four precisions", numeric_jobs),
    "narrow": Suite("every quantized format, on several schedules", narrow_jobs),
    "models": Suite("whole networks with open dimensions, in FP32 and FP16", model_jobs),
    "generation": Suite("paged attention, FP8 caches and sampling", generation_jobs),
    "sanitizer": Suite("the small test models under compute-sanitizer", sanitizer_jobs),
    **{
        name: Suite("FP16 beside PyTorch and TensorRT", partial(network_jobs, name), timed=True)
        for name in NETWORKS
    },
    **{
        f"matmul-{batch}": Suite(
            f"those networks' matmuls at batch {batch}, beside cuBLAS",
            partial(matmul_jobs, batch),
            timed=True,
        )
        for batch in BATCHES
    },
    "formats": Suite("quantized matmuls beside FP16 and cuBLAS's FP8", format_jobs, timed=True),
    "attention": Suite("beside PyTorch's fastest back end", attention_jobs, timed=True),
    "bandwidth": Suite(
        "norms, softmax and pointwise ops beside a copy", bandwidth_jobs, timed=True
    ),
    "decoding": Suite("Llama-3.2-1B's shape beside torch.compile", decoding_jobs, timed=True),
    "tuning": Suite("the first pick beside the best candidate", tuning_jobs, timed=True),
}
