"""An engine with wide dimensions has variants, each right and all over one copy of the weights."""

import json

import pytest

from decoders import Decoder
from harness import Case, assert_close
from scripts.decoding import compile_decoder
from scripts.reference import Reference

LAYER = Case(
    "layer",
    """(float16[batch,rows,1024] x, float16[1024] Gain, float16[1024] Shift,
        float16[1024,4096] W) => (y) {
        h = LayerNormalization(x, Gain, Shift)  p = MatMul(h, W)  y = Relu(p) }""",
    {"batch": (1, 1, 64), "rows": (0, 2, 256)},
    ranges={"Gain": (0.5, 3)},
)


@pytest.fixture(scope="module", params=["a100", "h100"])
def engine(ridgeline, tmp_path_factory, request):
    return LAYER.compile(ridgeline, tmp_path_factory.mktemp("variants"), request.param, "fp16")


def describe(engine, variant):
    return json.loads(engine.program("inspect", engine.path, "--json", "--variant", variant).stdout)


def test_each_size_runs_its_variant_and_is_right(ridgeline, engine, tmp_path):
    variants = engine.inspect()["variants"]
    assert len(variants) > 1
    reference = Reference(engine.path.with_suffix(".onnx"))
    counters = tmp_path / "counters.json"
    limit = variants[0]["max_size"]
    for rows, variant in [(limit, 0), (limit + 1, 1)]:
        inputs = LAYER.inputs({"batch": 1, "rows": rows}, "fp16")
        assert_close(engine.run(inputs), reference.run(inputs), "fp16", rows)
        ridgeline("run", engine.path, "--dim", f"rows={rows}", "--counters", counters)
        ran = [launch["kernel"] for launch in json.loads(counters.read_text())["launches"]]
        assert ran == [launch["kernel"] for launch in describe(engine, variant)["launches"]]
    assert engine.run(LAYER.inputs({"batch": 3, "rows": 0}))["y"].shape == (3, 0, 4096)


def test_variants_that_fuse_differently_share_their_weights(ridgeline, engine, tmp_path):
    summary = engine.inspect()
    counts = [variant["launch_count"] for variant in summary["variants"]]
    assert counts[0] < counts[-1]
    model = engine.path.with_suffix(".onnx")
    for sizes in [{"batch": 1, "rows": 2}, {"batch": 64, "rows": 256}]:
        static = ridgeline.compile(model, tmp_path / "static", summary["gpu"], "fp16", sizes)
        assert summary["weight_bytes"] <= 1.02 * static.inspect()["weight_bytes"]


def test_the_largest_variant_is_about_as_good_as_a_static_engine(ridgeline, engine, tmp_path):
    largest = describe(engine, len(engine.inspect()["variants"]) - 1)
    sizes = largest["variants"][-1]["dimensions"]
    model = engine.path.with_suffix(".onnx")
    static = ridgeline.compile(model, tmp_path / "static", largest["gpu"], "fp16", sizes)
    assert largest["predicted_us"] <= 1.05 * static.inspect()["predicted_us"]


@pytest.mark.parametrize("engine", ["a100"], indirect=True)
def test_verify_follows_the_variant_that_keeps_its_norm(ridgeline, engine):
    variants = engine.inspect()["variants"]
    index = next(
        i for i, v in enumerate(variants) if v["launch_count"] > variants[0]["launch_count"]
    )
    batch = variants[index - 1]["max_size"] // 256 + 1
    model = engine.path.with_suffix(".onnx")
    flags = ["--dim", f"batch={batch}", "--dim", "rows=256", "--launches", "--json"]
    result = json.loads(ridgeline("verify", model, engine.path, "--device", "sim", *flags).stdout)
    assert len(result["trace"]["launches"]) == variants[index]["launch_count"]


def test_inspect_lists_the_variants_and_refuses_others(ridgeline, engine):
    assert "batch * rows" in ridgeline("inspect", engine.path).stdout
    assert "no variant 9" in ridgeline("inspect", engine.path, "--variant", 9, status=1).stderr


def test_the_number_of_variants_can_be_limited(ridgeline, tmp_path):
    command = ["compile", LAYER.write(tmp_path), "-o", tmp_path / "engine", "--gpu", "a100"]
    command += ["--precision", "fp16", "--dim", "batch=1:1:64", "--dim", "rows=64", "--variants"]
    assert "from 1 to 9" in ridgeline(*command, 0, status=2).stderr
    ridgeline(*command, 1)
    assert (
        len(json.loads(ridgeline("inspect", tmp_path / "engine", "--json").stdout)["variants"]) == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--quantize", "int4-weights"]], ids=["fp16", "int4"])
def test_a_step_has_variants_for_one_sequence_a_batch_and_a_chunk(ridgeline, tmp_path, flags):
    shape = {"width": 1024, "heads": 16, "shared_heads": 4, "head_width": 64, "hidden": 2048}
    model = Decoder(layers=1, vocabulary=4000, dtype="float16", **shape).write(tmp_path)
    flags = ["--gpu", "a100", *flags]
    engine = compile_decoder(ridgeline, model, tmp_path / "engine", 48, 256, *flags)
    summary = engine.inspect()
    points = [variant["dimensions"] for variant in summary["variants"]]
    assert {1, 48, 512} <= {point["tokens"] for point in points}
    for point, variant in zip(points, summary["variants"], strict=True):
        assert point["sequences"] == point["rows"] == min(point["tokens"], 48)
        assert point["pages"] >= point["sequences"]
        assert point["tokens"] <= variant.get("max_size", 512)
    alone = compile_decoder(ridgeline, model, tmp_path / "alone", 48, 256, *flags, "--variants", 1)
    assert summary["weight_bytes"] <= 1.001 * alone.inspect()["weight_bytes"]

    workload = ["--batch=48", "--prompt-tokens=1", "--new-tokens=1", "--launches", "--json"]
    report = json.loads(ridgeline("verify", model, engine.path, "--device=sim", *workload).stdout)
    batch = describe(engine, [point["tokens"] for point in points].index(48))
    traced = [launch["kernel"] for launch in report["trace"]["launches"]]
    assert traced == [launch["kernel"] for launch in batch["launches"]]
