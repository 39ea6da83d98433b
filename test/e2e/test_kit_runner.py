"""The kit's runner records as it goes, outlives failures, keeps its time limit and resumes."""

import json
import os
import sys

import pytest

from cases import BY_NAME
from scripts.environment import SetupError
from scripts.kit import network_jobs, runner
from scripts.kit.runner import Record, run_suite
from scripts.kit.summary import summarize

PASS = ["echo", '{"status": "passed"}']
CRASH = ["sh", "-c", "echo the cause >&2; kill -KILL $$"]
HANG = ["sh", "-c", "sleep 100 & wait"]


@pytest.fixture
def record(tmp_path):
    return lambda gpu="H100": Record(tmp_path / "suite.json", {"device": gpu})


def test_failures_are_recorded_and_the_suite_goes_on(record, monkeypatch):
    monkeypatch.setattr(runner, "JOB_SECONDS", 2)
    jobs = {"crash": CRASH, "hang": HANG, "noise": ["echo", "hello"], "last": PASS}
    assert run_suite(jobs, record(), seconds=60) == {"failed": 3, "passed": 1}
    assert "the cause" in record().jobs["crash"]["reason"]
    assert "no result" in record().jobs["hang"]["reason"]


def test_each_outcome_is_on_disk_before_the_next_job(record):
    read = "import json, sys; print(json.dumps(json.load(open(sys.argv[1]))['jobs']['first']))"
    jobs = {"first": PASS, "second": [sys.executable, "-c", read, str(record().path)]}
    assert run_suite(jobs, record(), seconds=60) == {"passed": 2}


def test_a_suite_out_of_time_resumes_where_it_stopped(record):
    jobs = {"first": PASS, "second": HANG, "third": PASS}
    assert run_suite(jobs, record(), seconds=2) == {"passed": 1, "pending": 2}
    jobs = {"first": CRASH, "second": PASS, "third": PASS}
    assert run_suite(jobs, record(), seconds=60) == {"passed": 3}


def test_a_failure_stands_until_it_is_retried(record):
    run_suite({"job": CRASH}, record(), seconds=60)
    assert run_suite({"job": PASS}, record(), seconds=60) == {"failed": 1}
    assert run_suite({"job": PASS}, record(), seconds=60, retry=True) == {"passed": 1}


def test_results_from_another_gpu_are_left_alone(record):
    run_suite({"job": PASS}, record(), seconds=60)
    with pytest.raises(SetupError, match="not from this build and GPU"):
        record("A100")
    assert json.loads(record().path.read_text())["jobs"]["job"]["status"] == "passed"


def test_trtexec_gets_the_shapes_and_its_gpu_time_is_read(tmp_path, monkeypatch):
    stand_in = tmp_path / "trtexec"
    stand_in.write_text(f"""#!/bin/sh
        echo "$@" > {tmp_path}/arguments
        echo '  --fp16  Enable fp16 precision'
        echo '[I] Latency: min = 1 ms, max = 3 ms, mean = 2 ms, median = 2 ms'
        echo '[I] GPU Compute Time: min = 0.2 ms, max = 0.4 ms, mean = 0.3 ms, median = 0.25 ms'
    """)
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    outcome = network_jobs.time_trtexec(
        lambda: BY_NAME["aligned_pointwise"].write(tmp_path), {"n": 3}
    )
    assert outcome == {"median_us": 250}
    assert "--shapes=a:3x256,b:3x256" in (tmp_path / "arguments").read_text().split()


def test_the_summary_judges_only_what_was_wholly_measured():
    times = {
        "resnet50/batch1/ridgeline": 100,
        "resnet50/batch1/torch-compile": 135,
        "resnet50/batch32/ridgeline": 100,
        "resnet50/batch32/torch-compile": 105,
        "matmul-1/a/ridgeline": 20,
        "matmul-1/a/cublas": 10,
        "matmul-32/b/ridgeline": 10,
        "matmul-32/b/cublas": 80,
        "formats/large-a/fp16": 180,
        "formats/large-a/int8": 100,
        "formats/large-a/fp8": 120,
        "formats/large-a/cublas-fp8": 90,
        "formats/decode-b/fp16": 30,
        "formats/decode-b/int8": 30,
        "formats/decode-b/int4-weights": 10,
        "attention/a/ridgeline": 10,
        "attention/a/sdpa": 10,
        "attention/b/ridgeline": None,
        "attention/b/sdpa": 10,
    }
    outcomes = {job: {"median_us": time} for job, time in times.items()}
    outcomes["tuning/a"] = {"first_pick_us": 100, "best_us": 100}
    outcomes["tuning/b"] = {"first_pick_us": 125, "best_us": 100}
    for job, rate, share in [
        ("batch1/ridgeline", 800, 0.65),
        ("batch1/torch-compile", 500, None),
        ("batch32/ridgeline", 20000, 0.6),
    ]:
        figures = {"median_us": 1e6 / rate, "tokens_per_second": rate, "bandwidth_share": share}
        outcomes[f"decoding/{job}"] = figures
    summary = summarize(outcomes)
    for line in [
        "Decoding at batch 1, over torch.compile | 1.30 | 1.60 | met |",
        "Decoding at batch 1, over copy bandwidth | 0.70 | 0.65 | missed |",
        "| 1 | 800 | 500 | 1.60 | 65% |",
        "| 32 | 20000 | - | - | 60% |",
        "resnet50 at batch 1, over torch.compile | 1.30 | 1.35 | met |",
        "resnet50 at batch 32, over torch.compile | 1.10 | 1.05 | missed |",
        "geometric mean | 1.00 | 2.00 | met |",
        "in int8 over FP16, worst | 1.70 | 1.80 | met |",
        "in fp8 over FP16, worst | 1.70 | 1.50 | missed |",
        "| large-a | fp8 | 120.0 | 1.50 | 0.75 |",
        "| decode-b | int4-weights | 10.0 | 3.00 | - |",
        "SDPA, worst | 0.90 | 1.00 | only 1 of 2 measured |",
        "a copy, worst | 0.90 | - | not measured |",
        "best candidate, worst | 0.91 | 0.80 | missed |",
    ]:
        assert line in summary
