"""The kernel of `graph.sample`: its draws, the sets that it keeps, and its distribution."""

import functools
import itertools
import math

import numpy as np
import pytest

from decoders import Decoder
from driver import Device
from nvrtc import compile_cuda
from sampling import INCLUDES, TYPES, Sampler, draw, print_kernel, probabilities
from scripts.decoding import compile_decoder

get_sampler = functools.cache(Sampler)
INF, NAN = math.inf, math.nan
SETTINGS = [
    (0, 0, 1),
    (1, 0, 1),
    (0.7, 5, 1),
    (1.3, 0, 0.8),
    (2, 50, 0.5),
    (5, 700, 0.9),
    (3, 0, 0.05),
]


@pytest.fixture
def device(build_dir, monkeypatch):
    monkeypatch.delenv("RIDGELINE_SIM_GPU", raising=False)
    opened = Device(build_dir / "lib" / "libridgeline_sim.so", 80)
    yield opened
    opened.close()


def check(device, sampler, logits, settings, blocks=1):
    """Gives each row the settings beside it and a seed of its own, and compares with NumPy."""
    logits = np.asarray(logits).astype(TYPES[sampler.element])
    seeds = np.random.default_rng(7).integers(-(2**63), 2**63, len(logits))
    drawn = sampler.run(device, logits, *zip(*settings, strict=True), seeds, blocks=blocks)
    rows = zip(logits, settings, seeds, strict=True)
    assert drawn == [draw(row, *setting, seed) for row, setting, seed in rows]
    return drawn


@pytest.mark.parametrize(
    ("length", "element", "blocks", "repeats"),
    [
        (5, "f32", 1, 8),
        (1001, "f32", 2, 8),
        (2048, "bf16", 3, 4),
        (50_257, "f16", 4, 1),
        pytest.param(1, "f32", 1, 1, marks=pytest.mark.slow),
        pytest.param(50_257, "f32", 50, 6, marks=pytest.mark.slow),
        pytest.param(128_256, "f32", 32, 6, marks=pytest.mark.slow),
        pytest.param(262_144, "bf16", 7, 2, marks=pytest.mark.slow),
        pytest.param(262_208, "f32", 16, 2, marks=pytest.mark.slow),
    ],
)
def test_draws_match_numpy(device, length, element, blocks, repeats):
    settings = SETTINGS * repeats
    logits = 3 * np.random.default_rng(0).standard_normal((len(settings), length))
    check(device, get_sampler(length, element), logits, settings, blocks)


def test_extreme_logits_and_settings(device):
    random = np.random.default_rng(1)
    normal = random.standard_normal(1001)
    rows = [
        np.full(1001, -INF),
        np.full(1001, NAN),
        np.full(1001, -3.0),
        np.where(np.arange(1001) == 1000, -3e38, NAN),
        np.where(normal > 2, INF, normal),
        np.where(normal > 0, NAN, normal),
        np.where(normal > -2.5, -INF, normal),
        np.where(normal > -2, -3.4e38, normal),
        random.choice([-0.0, 0.0, -1.0], 1001),
        np.round(normal) * 1.4e-45,
        1 + np.round(4 * normal) * 2**-23,
    ]
    settings = [
        *[(temperature, 0, 1) for temperature in (0, -1, NAN, 1e-45, 1e-20, 1e30, INF)],
        *[(1, k, 1) for k in (-1, 1, 2, 1000, 1001, 2**31 - 1)],
        *[(1, 0, p) for p in (-1, 0, 1e-30, 1 - 2**-24, 2, NAN)],
        (2e-38, 3, 0.6),
    ]
    logits, settings = zip(*itertools.product(rows, settings), strict=True)
    check(device, get_sampler(1001, "f32"), logits, settings, blocks=2)


@pytest.mark.parametrize(("k", "p", "count"), [(3, 1, 3), (4, 1, 6), (0, 0.2, 2), (7, 0.5, 6)])
def test_kept_sets(device, k, p, count):
    """The fourth to sixth greatest logits are equal, and top-p sees what top-k has left."""
    logits = np.full(1001, -9.0, np.float32)
    order = [700, 3, 1000, 4, 255, 256, 5, 900, 6]
    logits[order] = [2.3, 2.2, 2.1, 2, 2, 2, 1.9, 1.8, 1.7]
    drawn = get_sampler(1001, "f32").run(device, np.tile(logits, (64, 1)), 1, k, p, range(64))
    assert set(drawn) == set(np.flatnonzero(probabilities(logits, 1, k, p))) == set(order[:count])


@pytest.mark.parametrize(
    ("length", "draws", "setting"),
    [
        (5, 2000, (1.5, 0, 1)),
        (5, 2000, (2, 4, 0.8)),
        pytest.param(1001, 20_000, (1, 0, 1), marks=pytest.mark.slow),
        pytest.param(1001, 20_000, (0.8, 300, 0.7), marks=pytest.mark.slow),
    ],
)
def test_distribution(device, length, draws, setting):
    """Pearson's test, on seeds that count up: those are the hardest for the hash."""
    logits = np.random.default_rng(2).standard_normal(length).astype(np.float32)
    drawn = get_sampler(length, "f32").run(
        device, np.tile(logits, (draws, 1)), *setting, range(draws)
    )
    expected, counts = draws * probabilities(logits, *setting), np.bincount(drawn, None, length)
    assert not counts[expected == 0].any()
    # Rare positions form one class.
    classes = np.where(expected >= 5, np.arange(length), np.argmin(expected))
    expected, counts = np.bincount(classes, expected), np.bincount(classes, counts)
    expected, counts = expected[expected > 0], counts[expected > 0]
    freedom = expected.size - 1
    # Wilson and Hilferty's cube root makes the statistic nearly normal.
    variance = 2 / (9 * freedom)
    root = (np.sum((counts - expected) ** 2 / expected) / freedom) ** (1 / 3)
    assert abs(root - (1 - variance)) / math.sqrt(variance) < 3.3


def test_a_draw_depends_on_nothing_but_its_row(device):
    settings = SETTINGS * 2
    logits = np.random.default_rng(3).standard_normal((len(settings), 1001)).astype(np.float32)
    samplers = [get_sampler(1001, "f32"), Sampler(1001, "f32", rank=2)]
    assert samplers[0].threads != samplers[1].threads
    drawn = check(device, samplers[0], logits, settings)
    for sampler, blocks in itertools.product(samplers, [1, 4, 5]):
        assert check(device, sampler, logits, settings, blocks) == drawn
    nudged = np.nextafter(logits, np.random.default_rng(4).choice([-INF, INF], 1001).astype("f4"))
    assert check(device, samplers[0], nudged, settings) == drawn


def test_a_step_draws_from_the_rows_that_it_is_asked_for(ridgeline, tmp_path):
    model = Decoder(layers=1, vocabulary=2501).write(tmp_path)
    flags = ["--gpu", "h100", "--variants", 1]
    engine = compile_decoder(ridgeline, model, tmp_path / "engine", 8, 16, *flags)
    cache = np.zeros((1, 2, 16, 16), np.float32)
    for count in [0, len(SETTINGS)]:
        temperatures, ks, ps = np.array(SETTINGS, np.float32)[:count].T
        inputs = {
            "tokens": np.arange(9, dtype=np.int32),
            "positions": np.arange(9, dtype=np.int32),
            "starts": np.array([0, 9], np.int32),
            "page_table": np.zeros((1, 1), np.int32),
            "rows": np.arange(count, dtype=np.int32),
            "temperatures": temperatures.copy(),
            "top_k": ks.astype(np.int32),
            "top_p": ps.copy(),
            "seeds": np.arange(count),
        }
        outputs = engine.run(inputs | {"keys.0": cache, "values.0": cache})
        rows = enumerate(zip(outputs["logits"], SETTINGS[:count], strict=True))
        assert outputs["next_tokens"].tolist() == [draw(x, *each, seed) for seed, (x, each) in rows]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["80", "86", "87", "89", "90a", "100a", "110a", "120f", "121f"])
def test_nothing_spills(target):
    for length, element in [(50_257, "f32"), (128_256, "f16"), (151_936, "f32"), (262_145, "f32")]:
        source = print_kernel(length, element, f"sm_{target}")
        compile_cuda(source, target, [INCLUDES, "-Xptxas=-warn-spills", "-Xptxas=-Werror"])
