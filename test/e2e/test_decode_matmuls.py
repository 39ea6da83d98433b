"""Matmuls of few rows normalise those themselves, and fetch weights ahead of their wait."""

import itertools
import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from bench.disassembly import disassemble, find_mainloop, parse
from bench.engine_file import read_cubins
from decoders import ARCHITECTURES, Decoder
from harness import Case, assert_close, each_schedule
from importing import evaluate_by_standard
from scripts.decoding import ReferenceDecoder, compile_decoder, generate
from scripts.program import Engine, dimension_flags
from scripts.reference import MODEL_TOLERANCES, Reference, relative_error
from transformers_as_text import transformer

RMS, LAYER = "RMSNormalization(x, Gain)", "LayerNormalization(x, Gain, Shift)"
KINDS = ["int4-weights", "fp8", "int8-weights", "nvfp4-weights", "mxfp4-weights", "int8"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def normalized_product(norm, rows=(1, 3, 19), depth=544, width=72, dtype="float16"):
    """The depth ends inside a warp's step, and the columns inside a tile."""
    shift = f"{dtype}[{depth}] Shift," if "Shift" in norm else ""
    return Case(
        "normalized_product",
        f"""({dtype}[n,{depth}] x, {dtype}[{depth}] Gain, {shift}
            {dtype}[{depth},{width}] W) => (y) {{
            h = {norm}  y = MatMul(h, W) }}""",
        {"n": rows},
        {"x": (-3, 5)},
        opset=23,
    )


def quantize(ridgeline, folder, case, kind, *flags, gpu="h100"):
    """Gives the engine, and the file of the model that it stands for."""
    engine, data, saved = (
        Engine(ridgeline, folder / "engine"),
        folder / "data.npz",
        folder / "q.onnx",
    )
    np.savez(data, **case.inputs(case.sizes()[-1]))
    flags += ("--quantize", kind, "--calibration", data, "--all-layers", "--save-quantized", saved)
    flags += ("--gpu", gpu, *dimension_flags(case.dimensions))
    ridgeline("compile", case.write(folder), "-o", engine.path, *flags)
    return engine, saved


def list_opcodes(engine, launch):
    code = parse(disassemble(read_cubins(engine.path)[launch["kernel"]]))
    return [instruction.name.partition(".")[0] for instruction in code]


def assert_means_the_same(engine, saved, case, kind):
    for sizes in case.sizes():
        inputs = case.inputs(sizes)
        if "fp4" in kind:
            # ONNX Runtime has no FP4 on the CPU.
            (expected,) = evaluate_by_standard(onnx.load(saved), inputs)
        else:
            expected = Reference(saved).run(inputs)["y"]
        # The file rounds the norm to 16 bits before it quantizes, which tips a few codes.
        error = relative_error(engine.run(inputs)["y"], expected)
        assert error < MODEL_TOLERANCES["fp16"], sizes


@pytest.mark.parametrize(
    ("kind", "norm", "gpu"),
    [
        ("int4-weights", RMS, "h100"),
        ("fp8", LAYER, "h100"),
        ("int8-weights", LAYER, "a100"),
        ("nvfp4-weights", RMS, "rtx5090"),
        *(slow(kind, norm, gpu) for kind in KINDS for norm, gpu in [(RMS, "l4"), (LAYER, "b200")]),
    ],
)
def test_a_norm_joins_a_quantized_matmul(ridgeline, tmp_path, kind, norm, gpu):
    case = normalized_product(norm)
    engine, saved = quantize(ridgeline, tmp_path, case, kind, "--variants", 1, gpu=gpu)
    (launch,) = engine.inspect()["launches"]
    assert launch["spill_bytes"] == 0
    assert_means_the_same(engine, saved, case, kind)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [(1, 3, 19), (1, 12, 37)])
@pytest.mark.parametrize("kind", ["int4-weights", "int8-weights", "fp8"])
def test_every_schedule_computes_its_rows(ridgeline, tmp_path, kind, rows):
    case = normalized_product(LAYER, rows, depth=2080)
    _, saved = quantize(ridgeline, tmp_path, case, kind, "--variants", 1)
    splits = set()
    for engine, launch in each_schedule(ridgeline, saved, "h100", "fp16", case.dimensions):
        assert len(engine.inspect()["launches"]) == 1
        # The widest tile takes all 255 registers, and may park a word until its loop is over.
        opcodes = list_opcodes(engine, launch)
        loop = opcodes[opcodes.index("HMMA") : -opcodes[::-1].index("HMMA")]
        assert not {"LDL", "STL"} & set(loop), launch["schedule"]
        assert_means_the_same(engine, saved, case, kind)
        splits.add(launch["schedule"]["split_k"])
    assert len(splits) > 1


@pytest.mark.parametrize(("precision", "rows"), [("fp32", 3), ("fp32", 12), slow("tf32", 3)])
def test_layer_norm_keeps_the_digits_of_fp32(ridgeline, tmp_path, precision, rows):
    case = replace(normalized_product(LAYER, (1, rows, 19), depth=1000, dtype="float"), variants=1)
    engine = case.compile(ridgeline, tmp_path, "h100", precision)
    assert len(engine.inspect()["launches"]) == 1

    model = onnx.load(engine.path.with_suffix(".onnx"))
    gain, shift, weights = map(onnx.numpy_helper.to_array, model.graph.initializer)
    x = np.random.default_rng(0).standard_normal((19, 1000)).astype(np.float32)
    # A mean far above the deviation, and an outlier where a single pass would take its pivot.
    x[::2] += 50
    x[1::2, 0] = 3000
    centred = x.astype(np.float64) - x.mean(1, np.float64, keepdims=True)
    unit = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5)
    expected = ((unit * gain + shift) @ weights).astype(np.float32)
    assert_close(engine.run({"x": x}), {"y": expected}, precision)


@pytest.mark.slow
def test_variants_that_differ_in_fusion_share_their_weights(ridgeline, tmp_path):
    case = normalized_product(RMS, rows=(1, 1, 256), width=2048)
    alone, _ = quantize(ridgeline, tmp_path, case, "int4-weights", "--variants", 1)
    weight_bytes = alone.inspect()["weight_bytes"]
    engine, saved = quantize(ridgeline, tmp_path, case, "int4-weights")
    last = len(engine.inspect()["variants"]) - 1
    listings = (ridgeline("inspect", engine.path, "--json", "--variant", v) for v in (0, last))
    launches = [len(json.loads(listing.stdout)["launches"]) for listing in listings]
    assert (launches, engine.inspect()["weight_bytes"]) == ([1, 2], weight_bytes)
    assert_means_the_same(engine, saved, case, "int4-weights")


def count_launches_of_last_layer(engine):
    roots = [launch["root"] for launch in engine.inspect()["launches"]]
    first, second = (index for index, root in enumerate(roots) if "attention" in root)
    return second - first


@pytest.mark.parametrize(
    ("architecture", "kind", "tokens"),
    [
        slow("llama", "int4-weights", 2),
        ("vit", "fp8", 8),
        *(slow(name, kind, 32) for name in ("llama", "vit") for kind in KINDS),
    ],
)
def test_a_quantized_layer_of_few_rows_is_five_launches(
    ridgeline, tmp_path, architecture, kind, tokens
):
    case = transformer(architecture, layers=2, tokens=tokens)
    engine, _ = quantize(ridgeline, tmp_path, case, kind)
    assert count_launches_of_last_layer(engine) == 5


@pytest.mark.slow
def test_so_is_one_that_came_as_matmul_n_bits(ridgeline, tmp_path):
    case, model = transformer("llama", layers=2, tokens=2), tmp_path / "packed.onnx"
    quantizer = MatMulNBitsQuantizer(onnx.load(case.write(tmp_path)), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, model)
    engine = ridgeline.compile(model, tmp_path / "engine", "h100", "fp16")
    assert count_launches_of_last_layer(engine) == 5
    assert Reference(model).error_of(engine, case.inputs({})) < MODEL_TOLERANCES["fp16"]


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("flags", [[], ["--quantize", "int4-weights", "--quantize-tied"]])
def test_a_step_has_five_launches_a_layer(ridgeline, tmp_path, architecture, flags):
    model, saved = Decoder(architecture, tied=True).write(tmp_path), tmp_path / "saved.onnx"
    saving = ["--all-layers", "--save-quantized", saved] if flags else []
    engine = compile_decoder(
        ridgeline, model, tmp_path / "engine", 4, 64, "--gpu", "h100", *flags, *saving
    )
    assert count_launches_of_last_layer(engine) == 5
    prompts, reference = [[5, 9, 2], [7]], ReferenceDecoder(saved if flags else model)
    for prompt, decoded in zip(prompts, generate(engine, prompts, 4), strict=True):
        assert reference.error_of(prompt, decoded) < MODEL_TOLERANCES["fp16" if flags else "fp32"]


def test_weights_are_prefetched_before_the_wait(ridgeline, tmp_path):
    case = Case(
        "chain",
        """(float16[1,256] x, float16[256,512] A, float16[512,256] B, float16[256,64] C) => (y) {
            a = MatMul(x, A)  r = Relu(a)  b = MatMul(r, B)  s = Relu(b)  y = MatMul(s, C) }""",
    )
    engine = case.compile(ridgeline, tmp_path, "h100", "fp16")
    opcodes = list_opcodes(engine, engine.inspect()["launches"][1])
    prefetch, wait, signal = map(opcodes.index, ["UBLKPF", "ACQBULK", "PREEXIT"])
    assert prefetch < wait < signal < opcodes.index("HMMA")
    ridgeline("run", engine.path, "--check")


@pytest.mark.parametrize(("gpu", "rows"), [("h100", 1), ("a100", 16), slow("b200", 16)])
def test_each_stage_is_loaded_again_before_the_next_is_multiplied(ridgeline, tmp_path, gpu, rows):
    text = f"(float16[{rows},8192] x, float16[8192,2048] W) => (y) {{ y = MatMul(x, W) }}"
    engine = Case("deep", text).compile(ridgeline, tmp_path, gpu, "fp16")
    (launch,) = engine.inspect()["launches"]
    schedule = launch["schedule"]
    assert schedule["family"] == "skinny"
    loads = (schedule["tile_m"] + schedule["tile_n"]) // 8

    opcodes = list_opcodes(engine, launch)
    assert opcodes[: opcodes.index("HMMA")].count("LDG") == schedule["stages"] * loads
    turn = find_mainloop(disassemble(read_cubins(engine.path)[launch["kernel"]])).turn
    runs = itertools.groupby((each.opcode for each in turn), key=lambda opcode: opcode == "BRA")
    steps = [run for run in (list(run) for _, run in runs) if "HMMA" in run]
    assert [step.count("LDG") for step in steps] == [loads] * schedule["stages"]
