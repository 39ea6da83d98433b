"""The instruments of `./dev bench` read what is there, and notice a miss."""

import os
from pathlib import Path

import pytest

from bench import engine_file, engines, generation, quantization
from bench.disassembly import disassemble, find_mainloop
from bench.narrow_share import narrow_share
from bench.record import Record
from decoders import Decoder
from harness import Case
from scripts.decoding import compile_decoder
from scripts.program import Engine
from scripts.reference import Reference

CHAIN = Case(
    "chain",
    """(float[64,512] x, float[512,256] A, float[256,128] B, float[128,64] C) => (output) {
        a = MatMul(x, A)  b = MatMul(a, B)  output = MatMul(b, C) }""",
)


def listing(text):
    lines = [line.strip() for line in text.split(";")]
    return "\n".join(line if line.endswith(":") else f" /*00*/ {line} ;" for line in lines)


def test_a_turn_takes_the_copies_and_leaves_the_rare_paths():
    loop = find_mainloop(
        listing("""MOV R0; .tiles:; HMMA.16816; .steps:;
            @P0 BRA `(.copied); IADD3; LDGSTS.E; .copied:;
            SYNCS.TRYWAIT; @!P1 BRA `(.retry); .ready:;
            @P2 BRA `(.usual); FMUL; FMUL; .usual:;
            HMMA.16816; HMMA.16816; @P3 BRA `(.steps);
            STG.E; @P4 BRA `(.tiles); EXIT;
            .retry:; SYNCS.TRYWAIT; @!P1 BRA `(.retry); BRA `(.ready)""")
    )
    opcodes = " ".join(instruction.opcode for instruction in loop.turn)
    assert opcodes == "BRA IADD3 LDGSTS SYNCS BRA BRA HMMA HMMA BRA"
    assert (loop.size, loop.per_tensor_instruction(4)) == (14, 4.5)


def test_computing_warps_share_the_turn_of_a_producer():
    loop = find_mainloop(
        listing("""@P0 BRA `(.produce); .multiply:; HGMMA; @P1 BRA `(.multiply); EXIT;
            .produce:; UMOV; UMOV; UTMALDG.2D; @P2 BRA `(.produce); EXIT""")
    )
    assert loop.per_tensor_instruction(4) == 2 + 4 / 4


def test_one_warp_has_the_turns_of_tcgen05():
    loop = find_mainloop(
        listing("""@P0 BRA `(.produce); .multiply:; UTCHMMA; UTCHMMA; @P1 BRA `(.committed);
            UTCBAR; .committed:; @P2 BRA `(.multiply); EXIT;
            .produce:; UMOV; UTMALDG.2D; @P3 BRA `(.produce); EXIT""")
    )
    assert loop.per_tensor_instruction(8) == (5 + 3) / 2


def test_every_warp_of_a_softmax_on_tcgen05_counts():
    softmax = "LDTM; MUFU.EX2; @P1 BRA `(.fits); .fix:; STTM; @P2 BRA `(.fix); .fits:; STTM"
    apart = f"""@P0 BRA `(.weigh); .multiply:; UTCHMMA; UTCHMMA; @P3 BRA `(.multiply); EXIT;
        .weigh:; {softmax}; @P3 BRA `(.weigh); EXIT"""
    assert find_mainloop(listing(apart)).per_tensor_instruction(8) == (3 + 8 * 5) / 2
    together = f""".weigh:; @P0 BRA `(.issued); UTCHMMA; UTCHMMA; .issued:; {softmax};
        @P3 BRA `(.weigh); EXIT"""
    assert find_mainloop(listing(together)).per_tensor_instruction(8) == (8 + 7 * 6) / 2


def test_a_branch_backwards_is_not_yet_a_loop():
    text = "@P0 BRA `(.rare); .back:; HMMA; EXIT; .rare:; MOV R0; BRA `(.back)"
    assert find_mainloop(listing(text)) is None


def test_an_engine_is_measured_from_its_file_and_its_run(ridgeline, tmp_path):
    engine = CHAIN.compile(ridgeline, tmp_path, "a100", "fp16")
    row = engines.read_file(engine.path, Path(os.environ["RIDGELINE_CACHE_DIR"]))
    assert row["launches"] == len(engine.inspect()["launches"])
    assert row["peak_live_bytes"] >= 64 * (512 + 256) * 2
    loops = map(find_mainloop, map(disassemble, engine_file.read_cubins(engine.path).values()))
    assert any(loop and loop.tensor_instructions for loop in loops)

    row |= engines.simulate(engine, Reference(engine.path.with_suffix(".onnx")), {})
    limits = engines.LAUNCH_LIMITS["resnet50"] | engines.LIMITS
    assert engines.find_misses(row, limits) == []
    for miss in [{"launches": 58}, {"useful_sector_share": 0.89}, {"c75xx_messages": 1}]:
        assert len(engines.find_misses(row | miss, limits)) == 1
    (tmp_path / "empty").mkdir()
    with pytest.raises(LookupError, match="no report from ptxas"):
        engine_file.read_ptxas_logs(engine.path, tmp_path / "empty")


def test_a_buffer_is_live_from_its_first_launch_to_its_last():
    buffers = [{"kind": "Arena", "bytes": size} for size in (1, 10, 100, 1000)]
    buffers.append({"kind": "Weight", "bytes": 10000})
    launches = [
        {"arguments": [{"value": {"buffer": index}} for index in used]}
        for used in [(0, 1), (1, 2, 4), (2, 3), (0, 3)]
    ]
    entry_point = {"buffers": buffers, "body": {"launches": launches}}
    assert engine_file.peak_of_live_bytes(entry_point) == 1101


def test_two_depths_tell_the_layers_from_the_rest():
    # With 30 layers to read them, two values are stored that two layers compute in place.
    split = engines.split_launches(launches=155, layers=30, shallow_launches=13)
    assert split == {"launches_in_a_layer": 5, "launches_outside_layers": 5}


@pytest.mark.parametrize("tied", [False, True])
def test_a_step_needs_its_matrices_and_no_table_that_it_only_looks_up_in(tmp_path, tied):
    model = Decoder("gpt2", tied=tied).write(tmp_path)
    layer, head = 4 * 64 * 64 + 2 * 64 * 128, 64 * 250
    assert generation.needed_weight_bytes(model) == 2 * (2 * layer + head)
    layers = [{"output": "logits", "wide": "no", "block": 64}]
    scales = {"kind": "int4-weights", "inputs": [{"layers": layers}]}
    assert generation.needed_weight_bytes(model, scales) == 4 * layer + head / 2 + 250 * 2.5


def test_a_step_touches_its_weights_and_its_live_cache(ridgeline, tmp_path):
    model, flags = Decoder().write(tmp_path), ["--gpu", "a100", "--precision", "fp16"]
    engine = compile_decoder(ridgeline, model, tmp_path / "engine", 2, 256, *flags, "--variants=1")
    weights = generation.needed_weight_bytes(model)
    short, long = (generation.count_step(engine, weights, 1, context) for context in (16, 256))
    assert long["cache_megabytes"] == round(256 * 2 * 2 * 32 * 2 / 1e6, 3)
    assert short["touched_over_needed"] > 1
    touched, cache = (long[key] - short[key] for key in ("touched_megabytes", "cache_megabytes"))
    assert touched == pytest.approx(cache, rel=0.2)
    assert long["layer"].count("paged_attention") == 1


def test_the_longest_layer_of_a_step_counts():
    roots = ["matmul", "paged_attention", "matmul"] * 3
    roots.insert(5, "rowwise")
    assert generation.count_launches(roots)["launches_in_a_layer"] == 4


def test_a_job_replaces_only_its_own_row(tmp_path):
    for name, value in [("a", 1), ("b", 2), ("a", 3)]:
        Record(tmp_path / "record.json").measure(name, lambda value=value: {"value": value})
    rows = Record(tmp_path / "record.json").rows
    assert {name: row["value"] for name, row in rows.items()} == {"a": 3, "b": 2}


def test_only_narrow_launches_count_as_narrow(ridgeline, tmp_path):
    engine = Engine(ridgeline, tmp_path / "model.engine")
    flags = ["--gpu", "a100", "--quantize", "int8-weights", "--all-layers", "--exclude", "a"]
    ridgeline("compile", CHAIN.write(tmp_path), "-o", engine.path, *flags)
    wide, narrow = 512 * 256, 256 * 128 + 128 * 64
    share = narrow_share(engine, weights_only=True)
    assert share == pytest.approx(narrow / (narrow + wide), abs=0.01)
    assert narrow_share(engine) == 0


def test_each_target_of_quantizing_can_be_missed():
    row = {
        **{"error": 0.1, "onnxruntime_error": 0.1, "engine_error": 0.1, "evaluator_error": 0.1},
        **{"perplexity": 30, "plain_perplexity": 31},
        **quantization.LEAST,
        **quantization.MOST["resnet50/int8"],
    }
    assert quantization.find_misses(row, "resnet50/int8") == []
    for name in row.keys() - {"onnxruntime_error", "evaluator_error", "plain_perplexity"}:
        worse = row[name] * (0.99 if name in quantization.LEAST else 1.7)
        assert len(quantization.find_misses(row | {name: worse}, "resnet50/int8")) == 1, name
