"""Rehearses the GPU kit: packed, unpacked elsewhere, and run on the simulator."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from cases import BY_NAME
from scripts.environment import TORCH
from scripts.kit import pack
from scripts.kit.formats import FORMATS
from scripts.kit.oracle_jobs import differences
from scripts.kit.sanitizer import TOOLS, sanitize
from scripts.kit.station import SkippedError
from scripts.kit.suites import SUITES
from scripts.kit.summary import TARGETS

CLEAN = "ERROR SUMMARY: 0 errors"


@pytest.fixture
def sanitizer(tmp_path):
    """Makes a toolkit whose compute-sanitizer runs the program, and then reports as it is told."""

    def make(report, status=0):
        script = tmp_path / "cuda" / "bin" / "compute-sanitizer"
        script.parent.mkdir(parents=True)
        script.write_text(f"""#!/bin/sh
            while case "$1" in --log-file=*) log=${{1#*=}};; --*) ;; *) false;; esac; do shift; done
            "$@" && echo '========= {report}' > "$log" && exit {status}
        """)
        script.chmod(0o755)
        return tmp_path / "cuda"

    return make


def unpacked_kit(tmp_path, oracles):
    archive = pack.pack(tmp_path, oracles)
    assert archive.stat().st_size <= 40 * 10**6
    with tarfile.open(archive) as contents:
        contents.extractall(tmp_path / "another place", filter="data")
    return tmp_path / "another place" / pack.NAME


def rehearse(kit, python, **settings):
    """Runs all suites with no toolchain on the path, and returns each job's outcome."""
    environment = {"PATH": os.defpath, "HOME": str(kit), "PYTHON": str(python), **settings}
    result = subprocess.run(
        [kit / "run", "--rehearse"], cwd=kit, env=environment, capture_output=True, text=True
    )
    files = sorted((kit / "results").glob("*.json"))
    outcomes = {
        f"{file.stem}/{job}": outcome
        for file in files
        for job, outcome in json.loads(file.read_text())["jobs"].items()
    }
    assert result.returncode == 0, result.stderr + json.dumps(outcomes, indent=1)
    assert [file.stem for file in files] == sorted(SUITES)
    return outcomes


def with_status(outcomes, status):
    return {job for job, outcome in outcomes.items() if outcome["status"] == status}


def test_rehearsal(tmp_path, sanitizer):
    kit = unpacked_kit(tmp_path, "cute/sm_80/mma-f16")
    # All that the program takes from outside the kit is the C library and NVRTC.
    libraries = pack.libraries_of(kit / "bin" / "ridgeline")
    outside = {name for name, path in libraries.items() if not path or kit not in path.parents}
    allowed = {"libc", "libm", "libdl", "librt", "libpthread", "libnvrtc"}
    assert {name.partition(".")[0] for name in outside} <= allowed

    outcomes = rehearse(kit, sys.executable, CUDA_HOME=str(sanitizer(CLEAN)))
    assert with_status(outcomes, "passed") >= {
        "oracles/cute/sm_80/mma-f16",
        "sanitizer/conv_3x3/fp16",
        "numerics/softmax_open_rows/fp16",
        "numerics/conv_3x3/fp16",
        "matmul-1/64x128x64/ridgeline",
        "attention/1x2x32x32-causal/ridgeline",
        "bandwidth/layer-norm-4x768/ridgeline",
        "tuning/tiny",
        "generation/logits/llama/fp16",
        "generation/fp8-cache/llama",
        "generation/sampling/1000",
        "decoding/batch2/ridgeline",
        "narrow/codes/nvfp4/bf16",
        "narrow/weights/nvfp4/bf16",
        "narrow/convolution/fp8",
        "narrow/product/mxfp4/3",
        *[f"formats/large-32x64x256/{name}" for name in FORMATS],
    }
    assert outcomes["oracles/cute/sm_80/mma-f16"]["differing"] == 0
    assert set(outcomes["sanitizer/conv_3x3/fp16"]["summaries"]) == set(TOOLS)
    timing = outcomes["matmul-1/64x128x64/ridgeline"]
    assert timing["median_us"] is None
    assert timing["predicted_us"] > 0
    decoding = outcomes["decoding/batch2/ridgeline"]
    assert decoding["tokens_per_second"] is decoding["bandwidth_share"] is None
    assert decoding["bench"]["step_bytes"] > 0
    assert outcomes["attention/1x2x32x32-causal/ridgeline"]["launches"] == 1
    assert (kit / "results" / "summary.md").read_text().count("not measured") == len(TARGETS)
    if not importlib.util.find_spec("torch"):
        assert "torch" in outcomes["bert-base/batch1/torch-compile"]["reason"]


@pytest.mark.slow
def test_rehearsal_with_pytorch_and_triton(tmp_path, sanitizer):
    TORCH.install()
    kit, cuda = unpacked_kit(tmp_path, "*"), sanitizer(CLEAN)
    (cuda / "lib64").symlink_to(Path(sys.prefix, "lib"))
    outcomes = rehearse(kit, TORCH.python, CUDA_HOME=str(cuda))
    assert {job.rpartition("/")[2] for job in with_status(outcomes, "skipped")} <= {"trtexec"}


@pytest.mark.parametrize(
    ("report", "status", "error"),
    [
        ("ERROR SUMMARY: 10 errors", 99, AssertionError),
        ("RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)", 0, AssertionError),
        ("COMPUTE-SANITIZER", 0, AssertionError),
        ("terminated before first instrumented API call", 255, SkippedError),
    ],
)
def test_only_a_clean_summary_passes(ridgeline, tmp_path, sanitizer, report, status, error):
    case = BY_NAME["scalars"]
    engine = case.compile(ridgeline, tmp_path, "h100", "fp32")
    command = str(sanitizer(report, status) / "bin" / "compute-sanitizer")
    with pytest.raises(error, match=re.escape(report)):
        sanitize(command, "memcheck", engine, case.inputs({}))


def test_the_simulator_is_compared_with_the_gpu_bit_for_bit():
    measured = np.array([1, 0.0, 2], "f4")
    simulated = np.array([1, -0.0, np.nextafter(np.float32(2), 3)], "f4")
    assert differences([measured], [measured])["differing"] == 0
    found = differences([measured], [simulated])
    assert found["differing"] == 2
    assert found["examples"][1] == {"index": 2, "gpu": "0x40000000", "simulator": "0x40000001"}
