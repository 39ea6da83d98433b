"""The command line of `./dev`: installs the pinned environment, then runs a command inside it."""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

from scripts.environment import MAIN, SetupError


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description="Every command first installs what it needs, without root or a GPU.",
        epilog="Dependencies go to $RIDGELINE_DEPS (default .deps/), and the build to "
        "$RIDGELINE_BUILD (default build/).",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module)
        return command

    build = add("build", "scripts.build", "build bin/ridgeline and the libraries")
    build.add_argument("targets", nargs="*", metavar="TARGET", help="CMake targets (default: all)")

    test = add("test", "scripts.run_tests", "build, then run the unit, lit and end-to-end tests")
    test.add_argument("--all", action="store_true", help="add the long suites (installs PyTorch)")

    add("demo", "scripts.demo", "compile a real model, run it and compare with ONNX Runtime")
    add("serving", "scripts.triton_server", "install Triton Inference Server, and test in it")
    add("kit", "scripts.kit.pack", "pack the tests and benchmarks for a machine with a GPU")
    add("package", "scripts.distribution.package", "make the archives and the wheel")

    check = add("check-install", "scripts.distribution.check", "install each way, and run MiniLM")
    check.add_argument(
        "ways",
        nargs="*",
        metavar="WAY",
        help="cmake, archive, runtime, wheel or git (default: all)",
    )
    check.add_argument("--python", type=Path, help="for pip; default: 3.12 or later from the PATH")

    bench = add("bench", "bench.run", "measure the compiler and its engines, with no GPU")
    bench.add_argument(
        "benchmarks",
        nargs="*",
        metavar="BENCHMARK",
        help="compile-and-simulate, size, generation, engines, mainloops, compile-time, "
        "blackwell, iree, models, host-cost or quantization (default: all)",
    )
    bench.add_argument("--only", default="*", metavar="GLOB", help="jobs, such as 'bert*/h100'")
    bench.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    bench.add_argument("--results", type=Path, metavar="DIR", help="default: bench/results/")
    bench.add_argument("--again", action="store_true", help="repeat IREE's recorded jobs too")
    bench.add_argument("--recorded", action="store_true", help="run nothing; print the records")

    fuzz = add("fuzz", "scripts.fuzz", "fuzz the parsers with libFuzzer, ASan and UBSan")
    fuzz.add_argument("targets", nargs="*", metavar="TARGET", help="default: all of them")
    fuzz.add_argument("--seconds", type=int, default=60, metavar="N", help="for each; default: 60")

    embedding = add("embedding", "scripts.embedding", "check the runtime in builds of its own")
    embedding.add_argument(
        "checks", nargs="*", metavar="CHECK", help="threads, alone or aarch64 (default: all)"
    )

    random = add("random", "scripts.random_graphs", "compare random models with ONNX Runtime")
    random.add_argument("--first", type=int, default=0, metavar="SEED", help="default: 0")
    random.add_argument("--count", type=int, default=100, metavar="N", help="default: 100")

    conformance = add("conformance", "scripts.conformance", "run ONNX's own tests as engines")
    conformance.add_argument(
        "patterns", nargs="*", metavar="TEXT", help="part of a name, such as node/test_resize"
    )
    conformance.add_argument("--record", action="store_true", help="keep each whole suite's result")

    lint = add("lint", "scripts.lint", "run clang-format, ruff, mypy and clang-tidy")
    lint.add_argument("--base", metavar="COMMIT", help="run clang-tidy on changes since COMMIT")

    add("browser", "scripts.browser", "install Chromium for the tests of the report (needs root)")

    models = add("models", "scripts.models", "fetch or export test models and print their paths")
    models.add_argument("names", nargs="*", metavar="NAME", help="default: list the names")
    return parser


def main() -> int:
    options = make_parser().parse_args()
    try:
        MAIN.install()
        os.environ["PATH"] = MAIN.search_path()
        if Path(sys.prefix).resolve() != MAIN.prefix.resolve():
            os.environ["PYTHONNOUSERSITE"] = "1"
            os.execv(MAIN.python, [str(MAIN.python), "-m", "scripts", *sys.argv[1:]])
        status: int = importlib.import_module(options.module).main(options)
        return status
    except SetupError as error:
        print(f"dev: {error}", file=sys.stderr)
    except subprocess.CalledProcessError as error:
        print(
            f"dev: {Path(error.cmd[0]).name} failed with status {error.returncode}", file=sys.stderr
        )
    except KeyboardInterrupt:
        return 130
    return 1


if __name__ == "__main__":
    sys.exit(main())
