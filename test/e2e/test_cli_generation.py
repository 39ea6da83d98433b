"""`ridgeline generate`, and the other commands on a generation engine."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest

from decoders import Decoder
from scripts.decoding import ReferenceDecoder, compile_decoder
from scripts.environment import ROOT
from scripts.reference import MODEL_TOLERANCES, relative_error

MODEL = Decoder(layers=1, vocabulary=100)
CONTEXT = 60
# Keys and values, in FP32.
BYTES_PER_TOKEN = 2 * MODEL.shared_heads * MODEL.head_width * 4
PROMPTS = [[1, 2, 3], list(range(30, 50))]


def spell(ids):
    return ",".join(map(str, ids))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return MODEL.write(tmp_path_factory.mktemp("decoder"))


@pytest.fixture(scope="module")
def engine(ridgeline, model):
    flags = ["--gpu", "h100", "--max-step-tokens", 32, "--variants", 2]
    return compile_decoder(ridgeline, model, model.with_suffix(".engine"), 4, CONTEXT, *flags).path


@pytest.fixture(scope="module")
def ordinary(ridgeline, tmp_path_factory):
    path = tmp_path_factory.mktemp("ordinary") / "model.engine"
    model = ROOT / "examples" / "classifier.onnxtxt"
    return ridgeline.compile(model, path, "h100", dimensions={"batch": 1}).path


@pytest.fixture(scope="module")
def expected(model):
    return [ReferenceDecoder(model).greedy(prompt, 6) for prompt in PROMPTS]


@pytest.fixture
def generate(ridgeline, engine):
    def run(prompts, *flags, count=6, status=0):
        tokens = [word for prompt in prompts for word in ["--tokens", spell(prompt)]]
        flags += ("--max-new-tokens", count, "--device", "sim")
        return ridgeline("generate", engine, *tokens, *flags, status=status)

    return run


def test_each_prompt_gets_a_line_and_its_logits(generate, expected, tmp_path):
    result = generate(PROMPTS, "--logits", tmp_path / "logits.npz", "--check")
    assert result.stdout.splitlines() == [spell(each.ids) for each in expected]
    with np.load(tmp_path / "logits.npz") as logits:
        for index, each in enumerate(expected):
            assert relative_error(logits[f"logits_{index}"], each.logits) < MODEL_TOLERANCES["fp32"]


def test_the_json_says_why_each_ended(generate, expected):
    stop = next(token for token in expected[0].ids[1:] if token not in expected[1].ids)
    result = generate([*PROMPTS, []], "--stop-tokens", stop, "--json", status=1)
    results = json.loads(result.stdout)["results"]
    assert [(each["tokens"], each["finish"]) for each in results] == [
        (expected[0].ids[: expected[0].ids.index(stop) + 1], "stop"),
        (expected[1].ids, "length"),
        ([], "failed"),
    ]


def test_a_bad_prompt_fails_alone(generate, expected):
    bad = [[], [1] * (CONTEXT + 1), [100], [-1, 2], [2**32 + 1]]
    result = generate([*bad, PROMPTS[0]], status=1)
    assert result.stdout.splitlines() == [""] * 5 + [spell(expected[0].ids)]
    reasons = ["is empty", "context holds 60", "id 100 ", "id -1 ", "id 4294967297 "]
    lines = result.stderr.splitlines()
    for number, (line, reason) in enumerate(zip(lines, reasons, strict=True), 1):
        assert line.startswith(f"error: prompt {number} failed")
        assert reason in line


@pytest.mark.parametrize(
    ("length", "flags", "reason"),
    [
        (CONTEXT - 2, [], "the engine's context"),
        (14, ["--cache-tokens", 16], "the whole cache"),
        (14, ["--cache-bytes", "5KiB"], "the whole cache"),
    ],
)
def test_a_prompt_that_runs_out_of_room_ends_with_a_remark(generate, length, flags, reason):
    result = generate([[7] * length], *flags, count=2**63 - 1)
    assert result.stdout.count(",") == 2
    assert f"ends after 3 new tokens, because it fills {reason}" in result.stderr


def test_a_seed_fixes_a_prompts_draws(generate, expected):
    def sample(prompts, *flags):
        return generate(prompts, *flags).stdout.splitlines()[-1]

    alone = sample(PROMPTS[:1], "--top-p", 0.9, "--seed", 1)
    assert sample(PROMPTS[::-1], "--top-p", 0.9, "--seed", 1, "--max-step-tokens", 7) == alone
    assert sample(PROMPTS[:1], "--top-p", 0.9, "--seed", 2) != alone
    assert sample(PROMPTS[:1], "--top-k", 1, "--temperature", 9) == spell(expected[0].ids)


@pytest.mark.parametrize(
    "flags",
    [
        ["--tokens", "1,,2"],
        ["--tokens", "[1,2]"],
        ["--stop-tokens", "x"],
        ["--temperature", "nan"],
        ["--top-p", 0],
        ["--top-k", -1],
        ["--cache-tokens", 0],
        ["--logits", "logits.txt"],
    ],
    ids=str,
)
def test_a_bad_flag_is_wrong_usage(generate, flags):
    assert flags[0] in generate(PROMPTS, *flags, status=2).stderr


def test_an_ordinary_engine_is_refused(ridgeline, ordinary):
    result = ridgeline("generate", ordinary, "--tokens", 1, "--max-new-tokens", 1, status=1)
    assert "not a generation engine" in result.stderr
    assert "ordinary" in ridgeline("bench", ordinary, "--batch", 2, status=2).stderr


def test_counters_follow_each_step(generate, tmp_path):
    generate(PROMPTS, "--counters", tmp_path / "counters.json", "--max-step-tokens", 16, count=2)
    steps = json.loads((tmp_path / "counters.json").read_text())["steps"]
    sizes = [(step["sequences"], step["tokens"], step["cached_tokens"]) for step in steps]
    assert sizes == [(2, 16, 16), (2, 8, 24), (1, 1, 21)]
    (attention,) = (each for each in steps[-1]["launches"] if "attention" in each["root"])
    assert attention["global_read"]["distinct_bytes"] >= 21 * BYTES_PER_TOKEN


def test_verify_compares_generated_logits(ridgeline, model, engine, tmp_path):
    flags = ["--device", "sim", "--json"]
    report = json.loads(
        ridgeline("verify", model, engine, "--batch=2", "--launches", *flags).stdout
    )
    assert report["trace"]["launches"]
    assert [output["name"] for output in report["outputs"]] == ["logits_0", "logits_1"]
    other = dataclasses.replace(MODEL, seed=1).write(tmp_path)
    report = json.loads(ridgeline("verify", other, engine, *flags, status=1).stdout)
    assert report["outputs"][0]["relative_l2"] > 0.5
    assert report["trace"]["findings"][0]["cause"] == "weight"


@pytest.mark.parametrize(
    ("dimensions", "rows"),
    [([], 1), (["sequences=3"], 3), (["tokens=32", "sequences=3", "pages=12", "rows=2"], 2)],
)
def test_run_makes_up_a_valid_step(ridgeline, engine, tmp_path, dimensions, rows):
    flags = [f"--dim={dimension}" for dimension in dimensions]
    ridgeline("run", engine, *flags, "--check", "-o", tmp_path / "step.npz")
    with np.load(tmp_path / "step.npz") as step:
        assert step["logits"].shape == (rows, MODEL.vocabulary)
        assert np.isfinite(step["logits"]).all()
        np.testing.assert_array_equal(step["next_tokens"], step["logits"].argmax(axis=1))


def test_run_refuses_dimensions_that_no_step_has(ridgeline, engine):
    result = ridgeline("run", engine, "--dim=tokens=32", "--dim=pages=1", status=1)
    assert "each sequence has room for 16 tokens" in result.stderr


def test_a_rehearsal_of_bench_shows_no_time(ridgeline, engine):
    assert "needs a GPU" in ridgeline("bench", engine, "--device", "sim", status=1).stderr
    flags = ["--batch", 2, "--prompt-tokens", 5, "--rehearse", "--device", "sim", "--json"]
    report = json.loads(ridgeline("bench", engine, *flags).stdout)
    assert (report["measured"], report["decode_steps"]) == (False, 2)
    assert report["step_cache_bytes"] == (6 + 7) * BYTES_PER_TOKEN
    assert {value for key, value in report.items() if "_per_s" in key or "_us" in key} == {None}
    profile = json.loads(ridgeline("bench", engine, "--profile", *flags[4:]).stdout)
    assert len(profile["launches"]) == profile["launch_count"]


def test_bench_counts_the_steps_that_decode_all(ridgeline, engine, mock_gpu, monkeypatch):
    mock_gpu()
    # The checks would follow each byte of the large copy.
    monkeypatch.setenv("RIDGELINE_SIM_CHECK", "0")
    # The third prompt ends in the second step, when the others have two tokens.
    flags = ["--batch", 3, "--prompt-tokens", 12, "--seconds", 0.001, "--json"]
    assert "--new-tokens" in ridgeline("bench", engine, *flags, "--new-tokens", 2, status=1).stderr
    report = json.loads(ridgeline("bench", engine, *flags, "--new-tokens", 4).stdout)
    assert report["measured"]
    assert report["decode_steps"] == 2 * report["rounds"]
    steps_per_second = report["tokens_per_second"] / 3
    assert report["gb_per_s"] == pytest.approx(steps_per_second * report["step_bytes"] / 1e9)
    assert report["bandwidth_share"] == pytest.approx(report["gb_per_s"] / report["copy_gb_per_s"])


def test_inspect_shows_the_limits(ridgeline, engine, ordinary):
    limits = json.loads(ridgeline("inspect", engine, "--json").stdout)["generation"]
    assert limits == {
        "max_sequences": 4,
        "max_context": CONTEXT,
        "max_step_tokens": 32,
        "vocabulary_size": MODEL.vocabulary,
        "page_tokens": 16,
        "max_pages": 16,
        "cache_type": "float32",
        "cache_bytes_per_token": BYTES_PER_TOKEN,
    }
    assert "4 sequences of 60 tokens" in ridgeline("inspect", engine).stdout
    assert "generation" not in json.loads(ridgeline("inspect", ordinary, "--json").stdout)


def test_the_c_example_streams_two_requests(build_dir, engine, expected):
    command = [build_dir / "examples" / "generate", engine, "sim"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert [int(line.split()[1]) for line in lines if line.startswith("greedy:")] == expected[0].ids
    assert [line.split(":")[0] for line in lines[:3]] == ["greedy", "greedy", "sampled"]
    assert lines[-1].startswith("sampled ends (length)")
