"""`./dev embedding`: checks the runtime in the builds that take too long for every change."""

import argparse
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from scripts import demo, tiny_generation
from scripts.build import build
from scripts.checks import run_checks
from scripts.environment import BUILD, CORES, MAIN, ROOT, SetupError
from scripts.installed_runtime import PARTS, build_client, find_faults, install_and_move, on_system
from scripts.program import Program
from scripts.reference import MODEL_TOLERANCES, Reference, relative_error

FOLDER = BUILD / "embedding"
AARCH64 = ROOT / "cmake" / "aarch64-linux-gnu.cmake"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
# Debian's and Ubuntu's names.
PACKAGES = {
    "cmake": "cmake",
    "make": "make",
    "c++": "g++",
    "flatc": "flatbuffers-compiler libflatbuffers-dev libxxhash-dev",
}
CROSS_PACKAGES = {"aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu", "qemu-aarch64": "qemu-user"}


def require(packages: dict[str, str]) -> None:
    missing = [name for tool, name in packages.items() if not shutil.which(tool, path=os.defpath)]
    if missing:
        raise SetupError(f"this check needs the system's packages {' '.join(missing)}")


def check_threads() -> bool:
    """The simulator stays as it is: it stands for the driver, which is not instrumented either."""
    build("ridgeline_sim")
    folder = FOLDER / "threads"
    definitions = [
        f"-DCMAKE_PREFIX_PATH={MAIN.prefix}",
        "-DCMAKE_C_COMPILER=clang",
        "-DCMAKE_CXX_COMPILER=clang++",
        "-DCMAKE_CXX_FLAGS=-fsanitize=thread -gline-tables-only",
        "-DRIDGELINE_BUILD_COMPILER=OFF",
        "-DRIDGELINE_BUILD_SIMULATOR=OFF",
        "--log-level=WARNING",
    ]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions], check=True)
    build("ThreadsTest", folder=folder)
    program = folder / "test" / "bin" / "ThreadsTest"
    settings = {"LD_LIBRARY_PATH": str(BUILD / "lib"), "TSAN_OPTIONS": "halt_on_error=1"}
    run = partial(subprocess.run, env=os.environ | settings)
    is_clean = run([program, "--gtest_repeat=5", "--gtest_brief=1"]).returncode == 0
    misuse = ["--gtest_also_run_disabled_tests", "--gtest_filter=Misuse.*"]
    report = run([program, *misuse], capture_output=True, text=True)
    is_seen = report.returncode != 0 and "ThreadSanitizer: data race" in report.stderr
    print("A context that threads share is", "reported." if is_seen else "NOT reported.")
    return is_clean and is_seen


def build_alone(folder: Path, *options: str) -> Path:
    """Builds and installs the runtime with the system's tools, and gives the moved prefix."""
    # Only the driver's declarations are borrowed, so that no CUDA toolkit need be installed.
    cuda = MAIN.prefix / "targets" / "x86_64-linux" / "include"
    parts = ["-DRIDGELINE_BUILD_COMPILER=OFF", "-DRIDGELINE_BUILD_TESTS=OFF"]
    settings = [*parts, f"-DRIDGELINE_CUDA_INCLUDE_DIR={cuda}", *options]
    on_system("cmake", "-S", ROOT, "-B", folder / "build", *settings)
    on_system("cmake", "--build", folder / "build", "--parallel", CORES)
    shutil.rmtree(folder / "moved", ignore_errors=True)
    return install_and_move(folder / "build", folder)


def is_lean(prefix: Path, tools: str = "") -> bool:
    passed = True
    for part in PARTS:
        size, faults = find_faults(prefix, part, tools)
        print(f"The stripped {part} library has {size} bytes.", *faults, sep="\n")
        passed &= not faults
    return passed


def runs_engines(folder: Path, *command: str | Path) -> bool:
    """Runs engines that this machine compiles, and holds all their outputs to ONNX Runtime's."""
    ridgeline = Program(BUILD / "bin" / "ridgeline")
    model, sizes = demo.write_encoder(folder / "encoder.onnx"), demo.SIZES
    inputs = Reference(model).random_inputs(sizes)
    expected = Reference(model).run(inputs)["y"]
    inputs["input_ids"].tofile(folder / "input")
    passed = True
    for gpu, precision in [("orin", "fp32"), ("orin", "fp16"), ("spark", "fp16"), ("h100", "fp16")]:
        engine = ridgeline.compile(model, folder / "encoder.engine", gpu, precision, sizes)
        files = [engine.path, folder / "input", folder / "output"]
        on_system(*command, *files, RIDGELINE_SIM_GPU=gpu)
        error = relative_error(np.fromfile(files[2], np.float32).reshape(expected.shape), expected)
        print(f"{gpu}, {precision}: the relative error is {error:.1e}")
        passed &= error < MODEL_TOLERANCES[precision]
    return passed


def generates(folder: Path, *command: str | Path) -> bool:
    model, expected = tiny_generation.write_decoder(folder)
    engine, ridgeline = folder / "decoder.engine", Program(BUILD / "bin" / "ridgeline")
    ridgeline("compile", model, "-o", engine, "--gpu=orin", *tiny_generation.FLAGS)
    request = [engine, tiny_generation.COUNT, *tiny_generation.PROMPT]
    ids = tiny_generation.parse_ids(on_system(*command, *request, RIDGELINE_SIM_GPU="orin"))
    print("The generated ids are" + " NOT" * (ids != expected), "those of ONNX Runtime.")
    return ids == expected


def runs_clients(folder: Path, clients: Path, *launcher: str) -> bool:
    runs = runs_engines(folder, *launcher, clients / "shared")
    return runs & generates(folder, *launcher, clients / "generate_shared")


def check_alone() -> bool:
    require(PACKAGES)
    build("ridgeline")
    folder = FOLDER / "alone"
    prefix = build_alone(folder, "-DRIDGELINE_BUILD_SIMULATOR=OFF")
    shutil.copy(BUILD / "lib" / "libridgeline_sim.so", prefix / "lib")
    return is_lean(prefix) & runs_clients(folder, build_client(prefix, folder))


def check_aarch64() -> bool:
    require(PACKAGES | CROSS_PACKAGES)
    build("ridgeline")
    folder, toolchain = FOLDER / "aarch64", f"--toolchain={AARCH64}"
    prefix = build_alone(folder, toolchain)
    clients = build_client(prefix, folder, toolchain)
    return is_lean(prefix, "aarch64-linux-gnu-") & runs_clients(folder, clients, *QEMU)


CHECKS = {"threads": check_threads, "alone": check_alone, "aarch64": check_aarch64}


def main(options: argparse.Namespace) -> int:
    if unknown := set(options.checks) - set(CHECKS):
        raise SetupError(f"no check is called {min(unknown)}; try {', '.join(CHECKS)}")
    return run_checks({name: CHECKS[name] for name in options.checks or CHECKS})
