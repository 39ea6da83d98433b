"""`--quantize` gives narrow engines that are as accurate as its summary says."""

import json
import os
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest

from harness import Case
from quantizing import FEED_FORWARD, KINDS, LINEAR, Workshop, draw_activations
from scripts.reference import MODEL_TOLERANCES, Reference


@pytest.fixture
def shop(ridgeline, tmp_path):
    return Workshop(ridgeline, tmp_path, FEED_FORWARD)


@pytest.fixture
def linear(ridgeline, tmp_path):
    return Workshop(ridgeline, tmp_path, LINEAR)


def edit_weight(shop, name, edit):
    model = onnx.load(shop.model)
    (weight,) = [each for each in model.graph.initializer if each.name == name]
    values = onnx.numpy_helper.to_array(weight).copy()
    edit(values)
    weight.CopyFrom(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, shop.model)


def bound(kind):
    """Two layers' worth of the format's rounding noise."""
    return 0.2 if "4" in kind else 0.06 if kind == "fp8" else 0.025


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_narrow_and_as_accurate_as_stated(shop, kind):
    assert "stay" not in shop.quantize(kind)
    report = shop.engine.inspect()
    assert report["precision"] == kind
    assert f" in {kind}\n" in shop.summary
    assert f"2 of 2 layers to {kind}, with 100.0%" in shop.summary
    assert "multiplies dequantized values" not in shop.program("inspect", shop.engine.path).stdout
    share = int(re.search(r"against fp16 +(\d+)% of .* predicted", shop.summary)[1])
    assert share < (45 if "4" in kind else 65)
    assert shop.stated_error < bound(kind)
    # On samples that calibration has not seen.
    inputs = draw_activations(32, seed=1)
    assert shop.measure_error(inputs) == pytest.approx(shop.stated_error, rel=0.3)

    shop.save(inputs)
    flags = ["--inputs", shop.data, "--device", "sim", "--launches"]
    assert "PASSED" in shop.program("verify", shop.model, shop.engine.path, *flags).stdout


@pytest.mark.parametrize("kind", ["int8", "fp8", "int8-weights"])
def test_convolutions_with_padding_and_a_residual(ridgeline, tmp_path, kind):
    graph = """(float[n,32,8,8] x, float[32,32,3,3] A, float[32] B, float[32,32,3,3] C,
        float[32,1,3,3] D, float[32,32,1,1] E) => (y) {
        [signed] a = Conv<pads=[1,1,1,1]>(x, A, B)  r = Relu(a)
        [unsigned] c = Conv<pads=[1,1,1,1]>(r, C)  s = Add(c, r)
        [depthwise] d = Conv<group=32>(s, D)  [pointwise] y = Conv(d, E) }"""
    shop = Workshop(ridgeline, tmp_path, Case("convolutions", graph, {"n": (1, 2, 2)}))
    shop.save(shop.case.inputs({"n": 16}))
    assert "'depthwise' stays wide: the format has no kernel" in shop.quantize(kind)
    assert list(shop.wide.values()) == ["no", "no", "shape", "no"]
    if kind == "int8":
        signed, unsigned, *_ = shop.scales["inputs"]
        assert (signed["zero"], signed["unsigned"], "shift" in signed) == (0, False, False)
        assert (unsigned["unsigned"], unsigned["feeds_residuals"]) == (True, True)
    assert shop.stated_error < 1.5 * bound(kind)
    error = shop.measure_error(shop.case.inputs({"n": 2}))
    assert error == pytest.approx(shop.stated_error, rel=0.3)


def test_a_stem_stays_wide_in_fp8_only(ridgeline, tmp_path):
    graph = """(float[n,3,8,8] x, float[16,3,3,3] A, float[16,16,1,1] B) => (y) {
        [stem] a = Conv(x, A)  [body] y = Conv(a, B) }"""
    shop = Workshop(ridgeline, tmp_path, Case("stem", graph, {"n": (2, 2, 2)}))
    shop.save(shop.case.inputs({"n": 16}))
    assert "'stem' stays wide: FP8 is too coarse" in shop.quantize("fp8")
    assert shop.wide == {"stem": "few-channels", "body": "no"}
    shop.quantize("int8")
    assert shop.wide == {"stem": "no", "body": "no"}


def test_layers_that_feed_each_other_or_share_an_input(ridgeline, tmp_path):
    graph = """(float[n,128] x, float[128,64] A, float[64,64] B, float[64,64] C) => (y) {
        a = MatMul(x, A)  b = MatMul(a, B)  [wide] c = MatMul(a, C)  y = Sub(b, c) }"""
    shop = Workshop(ridgeline, tmp_path, replace(LINEAR, graph=graph))
    for flags in [[], ["--exclude", "wide"]]:
        shop.quantize("int8", *flags)
        assert [len(group["layers"]) for group in shop.scales["inputs"]] == [1, 2]
        assert shop.measure_error(draw_activations(32, seed=1)) < bound("int8")


def test_a_weight_that_a_lookup_shares_stays_wide_unless_asked(ridgeline, tmp_path):
    graph = """(int64[n] ids, float[96,64] T, float[64,64] A) => (y) {
        e = Gather(T, ids)  [body] a = MatMul(e, A)  t = Transpose(T)  [head] y = MatMul(a, t) }"""
    shop = Workshop(ridgeline, tmp_path, replace(LINEAR, graph=graph))
    shop.save({"ids": np.arange(96, dtype=np.int32)})
    assert "'head' stays wide: another node needs the same weight" in shop.quantize("int8")
    assert shop.wide == {"body": "no", "head": "shared-weight"}
    shared_bytes = shop.engine.inspect()["weight_bytes"]

    saved, ids = tmp_path / "saved.onnx", {"ids": np.arange(32) * 3}
    shop.quantize("int4-weights", "--quantize-tied", "--save-quantized", saved)
    assert shop.wide == {"body": "no", "head": "no"}
    assert Reference(saved).error_of(shop.engine, ids) < MODEL_TOLERANCES["fp16"]
    assert shop.engine.inspect()["weight_bytes"] < shared_bytes + 96 * 64
    flags = ["--scales", shop.scale_file, "--quantize-tied"]
    assert "and not with --scales" in shop.compile(*flags, status=2)


@pytest.mark.parametrize("kind", ["int8", "int4-weights", "nvfp4-weights", "mxfp4"])
def test_smoothing_and_search_beat_plain_rounding(linear, kind):
    linear.quantize(kind, "--plain-rounding")
    (group,), plain = linear.scales["inputs"], linear.stated_error
    assert not {"shift", "multiplier", "reach", "bias"} & {*group, *group["layers"][0]}
    linear.quantize(kind)
    assert "multiplier" in linear.scales["inputs"][0]
    assert linear.stated_error < 0.6 * plain


@pytest.mark.parametrize("kind", ["int8", "fp8"])
def test_a_feature_that_the_samples_barely_showed_is_not_clipped(linear, kind):
    def draw(seed):
        """Each sample excites a few channels, some far more than others."""
        random = np.random.default_rng(seed)
        values = random.exponential(size=(64, 128)) * (random.random((64, 128)) < 0.03)
        return {"x": values.astype(np.float32)}

    linear.save(draw(0))
    linear.quantize(kind)
    assert linear.measure_error({"x": draw(1)["x"][:32]}) < bound(kind)


@pytest.mark.parametrize(("rows", "copies"), [(2, 1), (1, 64)])
def test_too_few_different_samples_are_not_learnt_by_heart(linear, rows, copies):
    values = LINEAR.inputs({"n": 32})["x"]
    linear.save({"x": np.tile(values[:rows], (copies, 1))})
    linear.quantize("int8")
    assert "shift" not in linear.scales["inputs"][0]
    assert linear.measure_error({"x": values}) < 0.1


def test_fp8_leaves_as_much_room_as_small_values_allow(linear):
    values = np.random.default_rng(0).choice([-1, 1], (256, 128)).astype(np.float32)
    for peak, room in [(1, 16), (224, 4), (4480, 2)]:
        values[0] = peak
        linear.save({"x": values})
        linear.quantize("fp8", "--plain-rounding")
        assert linear.scales["inputs"][0]["scale"] == pytest.approx(room * peak / 448, rel=0.05)


def test_only_max_spends_codes_on_the_tails(linear):
    values = np.random.default_rng(0).laplace(size=(4096, 128)).astype(np.float32)
    linear.save({"x": values})
    scales = {}
    for method in ["max", "percentile", "entropy", "mse"]:
        linear.quantize("int8", "--plain-rounding", "--calibration-method", method)
        scales[method] = linear.scales["inputs"][0]["scale"]
    assert scales["max"] == pytest.approx(np.ptp(values) / 255, rel=1e-4)
    low, high = np.quantile(values, [1e-4, 1 - 1e-4])
    assert scales["percentile"] == pytest.approx((high - low) / 255, rel=1e-2)
    assert len(set(scales.values())) == 4
    assert all(0.5 * scales["max"] < scale <= scales["max"] for scale in scales.values())
    linear.quantize("int8", "--plain-rounding")
    assert linear.scales["inputs"][0]["scale"] == scales["mse"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "weights" in kind or kind == "mxfp4"])
def test_kinds_that_need_no_data(linear, kind):
    linear.compile("--quantize", kind, "--all-layers", gpu="rtx5090" if kind == "mxfp4" else "a100")
    assert "not measured, for lack of --calibration" in linear.summary
    assert linear.engine.inspect()["precision"] == kind
    assert linear.measure_error(LINEAR.inputs({"n": 32})) < bound(kind)


def test_smaller_blocks_are_larger_and_more_accurate(linear):
    linear.quantize("int4-weights", "--block-size", 32)
    size, error = linear.engine.inspect()["weight_bytes"], linear.stated_error
    assert "blocks of 256 do not divide" in linear.quantize("int4-weights", "--block-size", 256)
    assert linear.scales["inputs"][0]["layers"][0]["block"] == 128
    assert linear.engine.inspect()["weight_bytes"] < size
    assert linear.stated_error > error


@pytest.mark.parametrize("name", ["down", "y", "d*n"])
def test_exclude_takes_a_node_its_output_or_a_pattern(shop, name):
    assert "'down' stays wide: --exclude" in shop.quantize("int8", "--exclude", name)
    assert shop.wide == {"up": "no", "down": "excluded"}
    assert "1 of 2 layers to int8, with 66.7%" in shop.summary


def test_max_error_keeps_the_sensitive_layer_wide(ridgeline, tmp_path):
    graph = """(float[n,128] x, float[n,128] z, float[128,64] A, float[128,64] B) => (y) {
        [quiet] a = MatMul(x, A)  [loud] b = MatMul(z, B)  y = Add(a, b) }"""
    shop = Workshop(ridgeline, tmp_path, replace(LINEAR, graph=graph))
    inputs = shop.case.inputs({"n": 32})
    inputs["z"] *= 10
    shop.save(inputs)
    shop.quantize("fp8", "--max-error", 0.1)
    assert shop.wide == {"quiet": "no", "loud": "no"}
    assert shop.stated_error > 0.01

    assert "'loud' stays wide: --max-error" in shop.quantize("fp8", "--max-error", 0.01)
    assert shop.wide == {"quiet": "no", "loud": "sensitive"}
    assert max(shop.stated_error, shop.measure_error(inputs)) <= 0.01

    shop.quantize("fp8", "--max-error", 0)
    assert (shop.stated_error, shop.engine.inspect()["precision"]) == (0, "fp16")


def test_the_roofline_model_leaves_wide_what_does_not_pay(ridgeline, tmp_path):
    # The first input would take a launch of its own to quantize, which only the second is worth.
    graph = """(float16[8,32] x, float16[4096,1024] z, float16[32,16] A, float16[1024,2048] B)
        => (y, w) { [small] y = MatMul(x, A)  [large] w = MatMul(z, B) }"""
    shop = Workshop(ridgeline, tmp_path, Case("sizes", graph))
    flags = ["--quantize", "mxfp4", "--save-scales", shop.scale_file]
    assert "'small' stays wide: the roofline model" in shop.compile(*flags, gpu="rtx5090")
    assert shop.wide == {"small": "unprofitable", "large": "no"}
    assert float(re.search(r"predicted (\S+)x as fast", shop.summary)[1]) > 1
    shop.compile("--scales", shop.scale_file, "--all-layers", gpu="rtx5090")
    assert "2 of 2 layers" in shop.summary


def test_saved_scales_give_the_same_engine_on_any_gpu(shop):
    shop.quantize("int8")
    engine, scales = shop.engine.path.read_bytes(), shop.scales
    shop.compile("--scales", shop.scale_file, "--all-layers")
    assert shop.engine.path.read_bytes() == engine

    shop.compile("--scales", shop.scale_file, "--all-layers", gpu="a100")
    assert shop.measure_error(draw_activations(32, seed=1)) < bound("int8")

    scales["inputs"][0]["scale"] /= 10
    shop.scale_file.write_text(json.dumps(scales))
    shop.compile("--scales", shop.scale_file, "--all-layers", "--calibration", shop.data)
    assert shop.stated_error > 0.1


def test_neither_cores_nor_compression_change_the_engine(linear):
    # These are three batches.
    samples = draw_activations(10000)
    linear.save(samples)
    linear.quantize("int8")
    assert "10000 of 10000 calibration samples" in linear.summary
    engine = linear.engine.path.read_bytes()

    np.savez_compressed(linear.data, x=samples["x"].astype(np.float64))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        linear.quantize("int8")
    finally:
        os.sched_setaffinity(0, cores)
    assert linear.engine.path.read_bytes() == engine


def test_a_folder_holds_batches_of_any_shape(linear):
    linear.data = linear.folder / "batches"
    linear.data.mkdir()
    for count, peak in [(3, 1.0), (50, 255.0), (7, 2.0)]:
        np.savez(linear.data / f"{count}.npz", x=np.full((count, 128), peak), label=np.zeros(3))
    remarks = linear.quantize("int8", "--plain-rounding", "--calibration-method", "max")
    assert "holds 'label', which the model does not take" in remarks
    assert "60 of 60 calibration samples" in linear.summary
    assert linear.scales["inputs"][0]["scale"] == 1


def test_an_axis_that_matches_the_count_by_chance_is_not_cut(ridgeline, tmp_path):
    graph = """(float[batch,s,128] x, float[s,128] p, float[128,64] W) => (y) {
        a = Add(x, p)  y = MatMul(a, W) }"""
    shop = Workshop(ridgeline, tmp_path, Case("cut", graph, {"batch": (2,) * 3, "s": (16,) * 3}))
    shop.save(shop.case.inputs({"batch": 80, "s": 80}))
    shop.quantize("int8")
    assert "80 of 80 calibration samples" in shop.summary


@pytest.mark.parametrize("kind", KINDS)
def test_zero_channels_and_blocks_give_finite_results(shop, kind):
    def clear(weight):
        weight[:, 3] = weight[32:64] = weight[:, 64:96] = 0

    edit_weight(shop, "A", clear)
    samples = draw_activations(256)
    samples["x"][:, :32] = 0
    shop.save(samples)
    shop.quantize(kind)
    samples["x"][0] = 0
    assert shop.measure_error({"x": samples["x"][:32]}) < bound(kind)

    # With nothing but zeros, only the last bias is left.
    edit_weight(shop, "A", lambda weight: weight.fill(0))
    zeros = {"x": np.zeros((32, 128), np.float32)}
    shop.save(zeros)
    shop.quantize(kind)
    expected = Reference(shop.model).run(zeros)["y"]
    np.testing.assert_allclose(shop.engine.run(zeros)["y"], expected, rtol=2e-3)


def test_a_model_with_nothing_to_quantize_says_so(ridgeline, tmp_path):
    graph = "(float[n,128] x) => (y) { y = Relu(x) }"
    shop = Workshop(ridgeline, tmp_path, replace(LINEAR, graph=graph))
    assert "there is nothing to quantize" in shop.quantize("int8")
    assert shop.engine.inspect()["precision"] == "fp16"
