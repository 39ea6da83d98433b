"""What `compile --max-sequences` recognises, what it refuses, and what it then does."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from one_layer import write_one_layer

from decoders import ARCHITECTURES, FORMS, Decoder
from scripts.decoding import ReferenceDecoder, compile_decoder, generate
from scripts.program import Engine
from scripts.reference import MODEL_TOLERANCES, Reference, relative_error

# Together they pass a step's 16 tokens, and the longest crosses two edges of pages.
PROMPTS = [[3], [7, 1, 30, 4, 4], list(range(10, 37))]
COUNT = 8
SMALL = ["--gpu", "a100", "--variants", "1", "--max-step-tokens", "16"]
LIMITS = ["--gpu", "a100", "--max-sequences", "2", "--max-context", "20"]
slow = pytest.mark.slow


def assert_generates_as(reference, engine):
    for prompt, decoded in zip(PROMPTS, generate(engine, PROMPTS, COUNT), strict=True):
        assert reference.error_of(prompt, decoded) < MODEL_TOLERANCES["fp32"]
        assert decoded.ids == reference.greedy(prompt, COUNT).ids


def find_worst_error(reference, engine):
    results = zip(PROMPTS, generate(engine, PROMPTS, COUNT), strict=True)
    return max(reference.error_of(prompt, decoded) for prompt, decoded in results)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("window", [0, pytest.param(5, marks=slow)])
def test_every_form_generates_as_onnx_runtime_does(ridgeline, tmp_path, architecture, form, window):
    model = Decoder(architecture, form, window=window).write(tmp_path)
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 3, 40, *SMALL)
    assert_generates_as(ReferenceDecoder(model), engine)


@pytest.mark.parametrize("precision", ["fp16", pytest.param("fp32", marks=slow)])
def test_norms_of_heads_and_their_rotation_are_one_launch(ridgeline, tmp_path, precision):
    model = Decoder(head_norms=True).write(tmp_path)
    flags = [*SMALL, "--precision", precision]
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 3, 40, *flags)
    assert find_worst_error(ReferenceDecoder(model), engine) < MODEL_TOLERANCES[precision]
    launches = json.loads(ridgeline("inspect", engine.path, "--json").stdout)["launches"]
    first, second = (i for i, each in enumerate(launches) if each["root"] == "paged_attention")
    assert second - first == 6


SPELLINGS = {
    # From shapes, from a count of the mask, and from tables that are first cut or built to length.
    "positions": {
        "x": """p1 = Gather(places, new)
            counts = CumSum(attention_mask, one)  counted = Sub(counts, one)
            own = Slice(counted, from_past, to_total, at1)  p2 = Gather(places, own)
            cut = Slice(places, at0, to_total)  p3 = Gather(cut, position_ids)
            times = Cast<to=1>(columns)  column = Unsqueeze(times, at1)  angles = Mul(column, rates)
            waves = Sin(angles)  p4 = Gather(waves, position_ids)
            turn = Mod(position_ids, five)  p5 = Gather(places, turn)
            p23 = Mul(p2, p3)  x = Sum(embedded, p1, p23, p4, p5)"""
    },
    # As GPT-J does, with nothing else to say that these are positions.
    "elements": {
        "x": """column = Unsqueeze(position_ids, last)  wide = Shape(embedded)
            indices = Expand(column, wide)  batched = Unsqueeze(places, at0)
            place = GatherElements<axis=1>(batched, indices)  x = Add(embedded, place)"""
    },
    # A soft cap, ALiBi from a count of the mask, a table of distances, and a stored pattern.
    "scores": {
        "scores": """small = Div(products, cap)  bent = Tanh(small)  capped = Mul(bent, cap)
            counts = CumSum(attention_mask, one)  real = Cast<to=1>(counts)
            alibi = Mul(slopes, real)
            apart = Sub(rows, columns)  near = Clip(apart, zero, five)
            learnt = Gather<axis=1>(buckets, near)  biased = Sum(capped, alibi, learnt)
            own = Slice(pattern, from_past, to_total, at2)  allowed = Slice(own, at0, to_total, at3)
            scores = Where(allowed, biased, lowest)"""
    },
    # A mask that is joined from a part for the past and one for the new tokens.
    "joined": {
        "scores": """old = ConstantOfShape<value=float[1] {0.7}>(from_past)
            fresh = Cast<to=1>(new)  tilt = Cos(fresh)  bias = Concat<axis=0>(old, tilt)
            scores = Add(products, bias)"""
    },
    "ops of one token": {
        "y": """peak = ReduceMax(mixed, last)  running = CumSum(mixed, two)
            best, order = TopK(mixed, at3)  padded = Pad(best, margins)
            picked = GatherElements<axis=2>(x, order)  total_picked = ReduceSum(picked, last)
            a = Reshape(x, squares)  b = Reshape(mixed, squares)  ab = MatMul(a, b)
            ba = Transpose<perm=[0, 1, 3, 2]>(ab)  flat = Reshape(ba, whole)
            y = Sum(x, peak, running, padded, total_picked, flat)"""
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_past_may_stand_in_shapes_and_indices(ridgeline, tmp_path, spelling):
    model = write_one_layer(tmp_path / "m.onnx", **SPELLINGS[spelling])
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 3, 40, *SMALL)
    reference = ReferenceDecoder(model)
    if spelling != "joined":
        assert_generates_as(reference, engine)
        return
    # This mask treats a prompt's tokens unlike later ones. A step means one token at a time.
    prompt = PROMPTS[1]
    (decoded,) = generate(engine, [prompt], COUNT)
    expected = reference.logits_of(prompt[:1], prompt[1:] + decoded.ids)[-COUNT:]
    assert relative_error(decoded.logits, expected) < MODEL_TOLERANCES["fp32"]


def test_names_and_order_of_inputs_play_no_part(ridgeline, tmp_path):
    model = write_one_layer(tmp_path / "m.onnx")
    proto = onnx.load(model)
    ports = [*proto.graph.input, *proto.graph.output]
    names = {port.name: f"t{index}" for index, port in enumerate(ports)}
    for node in proto.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    for port in ports:
        port.name = names[port.name]
        for dimension in port.type.tensor_type.shape.dim:
            dimension.ClearField("dim_param")
    proto.graph.input.reverse()
    proto.graph.output.reverse()
    onnx.save(proto, tmp_path / "nameless.onnx")
    engine = compile_decoder(ridgeline, tmp_path / "nameless.onnx", tmp_path / "e", 3, 40, *SMALL)
    assert_generates_as(ReferenceDecoder(model), engine)


def test_the_size_of_a_head_may_be_left_open(ridgeline, tmp_path):
    model = Decoder(form="genai").write(tmp_path)
    proto = onnx.load(model)
    for port in proto.graph.input:
        if port.name.startswith("past"):
            port.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(proto, tmp_path / "open.onnx")
    engine = compile_decoder(ridgeline, tmp_path / "open.onnx", tmp_path / "e", 3, 40, *SMALL)
    assert_generates_as(ReferenceDecoder(model), engine)
    ridgeline("verify", tmp_path / "open.onnx", engine.path, "--device", "sim")


MISFITS = {
    "has room for a fixed number of tokens, 7": {"past": "float[b, 2, 7, 8]"},
    "input 'extra' is none of token ids": {
        "inputs": ", float[16] extra",
        "y": "y = Add(mixed, extra)",
    },
    "input 'types' is none of token ids": {
        "inputs": ", int64[b, s] types",
        "x": "kind = Gather(table, types)  x = Add(embedded, kind)",
    },
    # A cache of the last few tokens is a window that no mask shows.
    "no output is the input 'past_key_values.0.key' with the new token appended": {
        "kept": "kept = Slice(all_k, back, end, at2)"
    },
    "its keys are not an input with the new keys appended": {"keys": "keys = Tanh(all_k)"},
    "it sums over the past, but not as attention does": {
        "scores": "peak = ReduceMax(products, last)  scores = Div(products, peak)"
    },
    "it works on a tensor that grows with the past": {
        "y": "mean = ReduceMean(all_k, at2)  flat = Flatten(mean)  y = Add(mixed, flat)"
    },
    "no output has logits for the 50 tokens": {"logits": "logits = Identity(y)", "width": 16},
    "no form of 'conv'": {
        "y": "c1 = Transpose<perm=[0, 2, 1]>(mixed)  c2 = Conv(c1, taps)\n"
        "y = Transpose<perm=[0, 2, 1]>(c2)"
    },
    "branches, loops or reads a shape from data": {
        "y": """peak = ReduceMax<keepdims=0>(mixed)  large = Greater(peak, half)
            y = If<then_branch=a () => (r1) { r1 = Neg(mixed) },
                   else_branch=b () => (r2) { r2 = Abs(mixed) }>(large)"""
    },
}


@pytest.mark.parametrize("reason", MISFITS)
def test_a_misfit_gets_its_reason(build_dir, tmp_path, reason):
    model = write_one_layer(tmp_path / "m.onnx", **MISFITS[reason])
    stages = ["--max-context=20", "--simplify-stage", "--generation-stage"]
    result = subprocess.run(
        [build_dir / "bin" / "ridgeline-opt", model, *stages], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert reason in result.stderr


def test_a_misfit_still_compiles_as_an_ordinary_engine(ridgeline, tmp_path):
    model = write_one_layer(tmp_path / "m.onnx", keys="keys = Tanh(all_k)")
    result = ridgeline("compile", model, "-o", tmp_path / "e", *LIMITS, "--variants", "1", "--json")
    assert "generation" not in json.loads(result.stdout)["targets"][0]
    assert "an ordinary engine, with b=1:1:2, s=1:1:20, t=p+s, p=0:9:19," in result.stderr
    assert "its keys are not an input with the new keys appended" in result.stderr

    random = np.random.default_rng(0)
    inputs = {
        "input_ids": random.integers(50, size=(2, 3)),
        "attention_mask": np.ones((2, 7), np.int64),
        "position_ids": np.tile(np.arange(4, 7), (2, 1)),
        "past_key_values.0.key": random.standard_normal((2, 2, 4, 8), np.float32),
        "past_key_values.0.value": random.standard_normal((2, 2, 4, 8), np.float32),
    }
    logits = Engine(ridgeline, tmp_path / "e").run(inputs)["logits"]
    assert relative_error(logits, Reference(model).run(inputs)["logits"]) < MODEL_TOLERANCES["fp32"]
    ridgeline("verify", model, tmp_path / "e", "--device", "sim")


def test_a_model_with_no_cache_keeps_the_dimensions_that_it_was_given(ridgeline, tmp_path):
    model = tmp_path / "m.onnxtxt"
    model.write_text(
        '<ir_version: 10, opset_import: ["": 21]>'
        "g (float[b, 3, h] x) => (float[b, 3, h] y) { y = Relu(x) }"
    )
    arguments = ["compile", model, "-o", tmp_path / "e", *LIMITS]
    refusal = ridgeline(*arguments, status=2).stderr
    assert "no inputs for past keys and values" in refusal
    assert "--dim h=" in refusal
    assert "an ordinary engine, with b=1:1:2, because" in ridgeline(*arguments, "--dim=h=5").stderr


def test_a_constant_takes_the_place_of_an_extra_input(ridgeline, tmp_path):
    extra = {"inputs": ", float[16] extra", "y": "y = Mul(mixed, extra)"}
    model = write_one_layer(tmp_path / "m.onnx", **extra)
    np.save(tmp_path / "extra.npy", np.full(16, 0.5, np.float32))
    flags = [*SMALL, "--constant", f"extra={tmp_path / 'extra.npy'}"]
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 3, 40, *flags)
    same = write_one_layer(tmp_path / "same.onnx", y="y = Mul(mixed, half)")
    assert_generates_as(ReferenceDecoder(same), engine)


def test_a_context_past_the_table_of_positions_is_an_error(ridgeline, tmp_path):
    model = write_one_layer(tmp_path / "m.onnx")
    limits = ["--gpu", "a100", "--max-sequences", "1", "--max-context", "41"]
    refusal = ridgeline("compile", model, "-o", tmp_path / "e", *limits, status=1).stderr
    assert "cannot take --max-context 41" in refusal
    assert "(Gather)" in refusal
    assert not (tmp_path / "e").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-sequences 2", "needs both"),
        ("--kv-cache fp8", "needs both"),
        ("--max-sequences 0 --max-context 8", "from 1 to 4096"),
        ("--max-sequences 2 --max-context 1", "from 2 to 1048576"),
        ("--max-sequences 2 --max-context 1048577", "from 2 to 1048576"),
        ("--max-sequences 2 --max-context 8 --max-step-tokens 1", "from --max-sequences, 2,"),
        ("--max-sequences 2 --max-context 8 --kv-cache int8", "the choices are auto, fp8"),
        ("--max-sequences 2 --max-context 8 --kv-cache fp8 --precision fp32", "not in fp32"),
    ],
)
def test_wrong_limits_are_refused(ridgeline, tmp_path, flags, message):
    model = write_one_layer(tmp_path / "m.onnx")
    arguments = ["compile", model, "-o", tmp_path / "e", "--gpu", "a100", *flags.split()]
    assert message in ridgeline(*arguments, status=2).stderr


def test_one_sequence_of_one_page(ridgeline, tmp_path):
    model = write_one_layer(tmp_path / "m.onnx")
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 1, 9, "--gpu=a100", "--variants=1")
    (decoded,) = generate(engine, [[4, 2]], 7)
    assert decoded.ids == ReferenceDecoder(model).greedy([4, 2], 7).ids


def test_an_fp8_cache_is_half_the_size(ridgeline, tmp_path):
    model = Decoder().write(tmp_path)
    limits = ["--max-sequences", "3", "--max-context", "40", "--gpu", "h100", "--variants", "1"]
    result = ridgeline("compile", model, "-o", tmp_path / "e", *limits, "--kv-cache=fp8", "--json")
    target = json.loads(result.stdout)["targets"][0]
    assert target["precision"] == "fp16"
    assert target["generation"]["cache_bytes_per_token"] == 2 * 2 * 2 * 16

    # The model that rounds its own keys and values says what such a cache means.
    proto = onnx.load(model)
    nodes = []
    for node in proto.graph.node:
        if node.op_type == "Concat" and node.input[0].startswith("past"):
            narrow, wide = (f"{node.input[1]}_{name}" for name in ("narrow", "wide"))
            e4m3 = onnx.TensorProto.FLOAT8E4M3FN
            nodes.append(onnx.helper.make_node("Cast", [node.input[1]], [narrow], to=e4m3))
            nodes.append(onnx.helper.make_node("Cast", [narrow], [wide], to=onnx.TensorProto.FLOAT))
            node.input[1] = wide
        nodes.append(node)
    rounded = onnx.ModelProto()
    rounded.CopyFrom(proto)
    del rounded.graph.node[:]
    rounded.graph.node.extend(nodes)
    onnx.save(rounded, tmp_path / "rounded.onnx")
    engine = Engine(ridgeline, tmp_path / "e")
    against_rounded = find_worst_error(ReferenceDecoder(tmp_path / "rounded.onnx"), engine)
    assert against_rounded < find_worst_error(ReferenceDecoder(model), engine) / 2


@pytest.mark.parametrize("form", ["optimum", pytest.param("genai", marks=slow)])
def test_calibration_takes_token_ids_alone(ridgeline, tmp_path, form):
    model = Decoder(form=form).write(tmp_path)
    ids = np.random.default_rng(0).integers(250, size=(8, 24))
    np.savez(tmp_path / "text.npz", input_ids=ids)
    flags = ["--quantize", "int8-weights", "--calibration", tmp_path / "text.npz", "--all-layers"]
    flags += ["--save-quantized", tmp_path / "saved.onnx"]
    engine = compile_decoder(ridgeline, model, tmp_path / "e", 3, 40, *SMALL, *flags)
    saved = ReferenceDecoder(tmp_path / "saved.onnx")
    assert find_worst_error(saved, engine) < MODEL_TOLERANCES["fp16"]


def test_a_merged_model_is_quantized_too(ridgeline, tmp_path):
    flags = [*SMALL, "--quantize", "int4-weights", "--all-layers"]
    logits = []
    for form in ["optimum", "merged"]:
        model = Decoder(form=form).write(tmp_path)
        engine = compile_decoder(ridgeline, model, tmp_path / form, 3, 40, *flags)
        logits.append(generate(engine, PROMPTS[:1], COUNT)[0].logits)
    assert np.array_equal(*logits)
