"""The installed runtime serves outside projects from a moved prefix, and docs/runtime.md's too."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

from scripts import tiny_generation
from scripts.environment import MAIN, ROOT, SetupError
from scripts.installed_runtime import (
    CLIENT,
    PARTS,
    build_client,
    find_faults,
    install_and_move,
    on_system,
)
from scripts.reference import Reference

MISSING = [
    tool
    for tool in ["cc", "c++", "cmake", "make", "pkg-config", "strip"]
    if not shutil.which(tool, path=os.defpath)
]
pytestmark = pytest.mark.skipif(MISSING != [], reason=f"the system has no {', '.join(MISSING)}")

X = np.array([[[1, 2, 3, 4], [-1, -2, 0, 1]]], np.float32)


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    return install_and_move(build_dir, tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="module")
def classifier(ridgeline, tmp_path_factory):
    """The engine, and its output for X."""
    folder, text = tmp_path_factory.mktemp("classifier"), ROOT / "examples" / "classifier.onnxtxt"
    onnx.save(onnx.parser.parse_model(text.read_text()), folder / "model.onnx")
    engine = ridgeline.compile(
        text, folder / "model.engine", "h100", None, {"batch": (1, 1, 64)}, variants=1
    )
    return engine.path, Reference(folder / "model.onnx").run({"x": X})["y"].ravel()


def assert_classifies(program, classifier, **settings):
    engine, expected = classifier
    given, produced = program.with_suffix(".in"), program.with_suffix(".out")
    X.tofile(given)
    on_system(program, engine, given, produced, **settings)
    np.testing.assert_allclose(np.fromfile(produced, np.float32), expected, rtol=1e-5)


def pkg_config(prefix, *flags, package="ridgeline"):
    folder = str(prefix / "lib" / "pkgconfig")
    return on_system("pkg-config", *flags, package, PKG_CONFIG_PATH=folder).split()


@pytest.mark.parametrize("part", PARTS)
def test_the_library_is_small_and_keeps_to_itself(prefix, part):
    assert find_faults(prefix, part)[1] == []


def test_a_library_that_breaks_the_promises_is_found_out(prefix, tmp_path):
    shutil.copytree(prefix / "include", tmp_path / "include")
    (tmp_path / "lib").mkdir()
    (tmp_path / "bad.c").write_text("char stray[1 << 20] = {1};")
    needs = [f"-L{prefix}/lib", "-Wl,--no-as-needed,-rpath,/somewhere", "-lridgeline_sim"]
    on_system(
        "cc", "-shared", "bad.c", *needs, "-o", "lib/libridgeline_runtime.so", folder=tmp_path
    )
    faults = " ".join(find_faults(tmp_path, "runtime")[1])
    for part in ["may have", "exports stray", "not export rl_version", "_sim.so", "/somewhere"]:
        assert part in faults


def test_no_text_file_names_where_it_came_from(prefix, build_dir):
    files = [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]
    assert len(files) >= 5
    for place in [ROOT, build_dir, MAIN.prefix, prefix.parent]:
        assert not [file for file in files if str(place) in file.read_text()]


def test_find_package_gives_both_libraries(prefix, classifier, tmp_path):
    built = build_client(prefix, tmp_path)
    assert_classifies(built / "shared", classifier)
    # Linked statically, the runtime has no folder of its own in which to find the simulator.
    with pytest.raises(SetupError, match="the simulator is not beside"):
        assert_classifies(built / "static", classifier)
    assert_classifies(built / "static", classifier, LD_LIBRARY_PATH=str(prefix / "lib"))


def test_a_damaged_simulator_is_not_reported_as_missing(prefix, classifier, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "prefix", symlinks=True)
    program = build_client(copy, tmp_path) / "shared"
    (copy / "lib" / "libridgeline_sim.so").write_text("not a library")
    with pytest.raises(SetupError, match=r"the simulator cannot be loaded .*too short"):
        assert_classifies(program, classifier)


def test_pkg_config_links_the_static_library(prefix, classifier, tmp_path):
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-lridgeline_runtime")] = "-l:libridgeline_runtime.a"
    on_system("cc", CLIENT / "client.c", *flags, "-o", tmp_path / "client")
    assert_classifies(tmp_path / "client", classifier, LD_LIBRARY_PATH=str(prefix / "lib"))


@pytest.mark.slow
def test_the_scheduler_links_each_way_and_generates(prefix, ridgeline, tmp_path):
    model, expected = tiny_generation.write_decoder(tmp_path)
    engine = tmp_path / "decoder.engine"
    ridgeline("compile", model, "-o", engine, "--gpu=a100", *tiny_generation.FLAGS)
    built = build_client(prefix, tmp_path)
    flags = pkg_config(prefix, "--cflags", "--libs", package="ridgeline-generation")
    on_system("cc", CLIENT / "generate.c", *flags, "-o", built / "generate_pkg_config")
    request = [engine, tiny_generation.COUNT, *tiny_generation.PROMPT]
    for way in ["shared", "static", "pkg_config"]:
        printed = on_system(built / f"generate_{way}", *request, LD_LIBRARY_PATH=f"{prefix}/lib")
        assert tiny_generation.parse_ids(printed) == expected


def blocks(language):
    page = (ROOT / "docs" / "runtime.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


@pytest.fixture
def gpu(prefix, classifier, tmp_path):
    """A folder that has the manual's engine, and the simulator under the driver's names."""
    shutil.copy(classifier[0], tmp_path)
    for name in ["libcuda.so", "libcuda.so.1"]:
        (tmp_path / name).symlink_to(prefix / "lib" / "libridgeline_sim.so")
    return tmp_path


def printed_outputs(program, prefix, folder):
    settings = {"LD_LIBRARY_PATH": f"{folder}:{prefix}/lib", "RIDGELINE_SIM_GPU": "h100"}
    lines = on_system(program, folder=folder, **settings).splitlines()
    return [float(line.split()[-1]) for line in lines if line.startswith("y[0]")], lines


def test_the_manuals_c_program_builds_with_pkg_config_and_runs(prefix, classifier, gpu):
    (source,) = blocks("c")
    (gpu / "main.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Werror", *pkg_config(prefix, "--cflags", "--libs")]
    on_system("cc", "main.c", *flags, "-o", "app", folder=gpu)
    values, _ = printed_outputs(gpu / "app", prefix, gpu)
    assert values == pytest.approx([classifier[1][0]], rel=1e-4)


def test_the_manuals_cpp_blocks_build_with_cmake_and_run(prefix, classifier, gpu, build_dir):
    """Together they are the body of one `main`."""
    text = "".join(blocks("cpp"))
    include = re.compile(r"^#include .*\n", re.MULTILINE)
    source = f"{''.join(include.findall(text))}int main() {{\n{include.sub('', text)}}}\n"
    (gpu / "main.cpp").write_text(source)
    (gpu / "CMakeLists.txt").write_text("".join(blocks("cmake")))
    cache = (build_dir / "CMakeCache.txt").read_text()
    cuda = re.search("RIDGELINE_CUDA_INCLUDE_DIR:.*=(.*)", cache)[1]
    # The example of a capture calls the driver itself.
    settings = [
        f"-DCMAKE_CXX_FLAGS=-Wall -Werror -isystem {cuda}",
        f"-DCMAKE_CXX_STANDARD_LIBRARIES={gpu}/libcuda.so",
    ]
    on_system("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *settings, folder=gpu)
    on_system("cmake", "--build", "build", folder=gpu)
    values, lines = printed_outputs(gpu / "build" / "app", prefix, gpu)
    assert values == pytest.approx([classifier[1][0]] * text.count('"y[0]'), rel=1e-4)
    assert len(values) >= 4
    assert "x: batch is 1 to 64" in lines
    assert any(line.startswith("launch 0 wrote") for line in lines)
