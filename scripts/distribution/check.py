"""`./dev check-install`: installs Ridgeline each way, away from the build, and runs models."""

import argparse
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scripts import models
from scripts.build import build
from scripts.distribution.isolation import CheckError, User, moved_away
from scripts.distribution.package import Packages, install, make_packages
from scripts.distribution.uses import Trial
from scripts.environment import BUILD, DEPS, ROOT, SetupError, announce

# These must come from the installation under test, though the machine may have others.
COMPILER_LIBRARIES = ["libnvrtc.so", "libnvrtc-builtins", "libonnx.so", "libridgeline_sim"]
RUNTIME_LIBRARIES = ["libridgeline_runtime", "libridgeline_generation", "libridgeline_sim"]


def find_python(given: Path | None) -> Path:
    """A Python for the virtual environments. The wheel needs 3.12 or later."""
    if given:
        return given.absolute()
    folders = [Path(name) for name in os.get_exec_path() if not Path(name).is_relative_to(DEPS)]
    probe = "import ensurepip, sys; assert sys.version_info >= (3, 12); print(sys.executable)"
    for python in [path for folder in folders for path in sorted(folder.glob("python3.1[2-9]"))]:
        result = subprocess.run([python, "-c", probe], capture_output=True, text=True)
        # A version manager's shim may hand over to the build's Python.
        found = Path(result.stdout.strip())
        if result.returncode == 0 and not found.resolve().is_relative_to(DEPS):
            return found
    raise SetupError("found no Python 3.12 or later but the build's own; name one with --python")


def unpack(archive: Path, user: User) -> Path:
    with tarfile.open(archive) as contents:
        contents.extractall(user.home, filter="data")
    return user.home / archive.name.removesuffix(".tar.gz")


class Ways:
    """The ways to install. Making this takes all that they need from the build."""

    def __init__(self, scratch: Path, python: Path | None) -> None:
        self.python = python
        self.packages: Packages = make_packages(scratch / "packages")
        self.installed = scratch / "installed"
        install(self.installed)
        install(self.installed, ["triton"])

    def use_prefix(self, prefix: Path, trial: Trial) -> None:
        engine = trial.from_command_line(prefix / "bin" / "ridgeline")
        trial.from_c(prefix, engine)
        trial.through_server(prefix, engine)
        trial.user.check_loaded([*COMPILER_LIBRARIES, *RUNTIME_LIBRARIES, "libtriton_ridgeline"])

    def use_pip(self, requirement: object, trial: Trial) -> None:
        user, programs = trial.user, trial.user.home / "venv" / "bin"
        user.run(find_python(self.python), "-m", "venv", programs.parent, traced=False)
        user.run(programs / "pip", "install", requirement, traced=False)
        trial.from_command_line(programs / "ridgeline")
        trial.from_python(programs / "python")
        user.check_loaded(COMPILER_LIBRARIES)

    def cmake(self, trial: Trial) -> None:
        self.use_prefix(self.installed.rename(trial.user.home / "moved"), trial)

    def archive(self, trial: Trial) -> None:
        self.use_prefix(unpack(self.packages.product, trial.user), trial)

    def runtime(self, trial: Trial) -> None:
        """The whole product makes the engines, and lends its simulator in place of a GPU."""
        product = unpack(self.packages.product, trial.user)
        prefix = unpack(self.packages.runtime, trial.user)
        engine = trial.compile(product / "bin" / "ridgeline")
        shutil.copy(product / "lib" / "libridgeline_sim.so", prefix / "lib")
        shutil.rmtree(product)
        trial.from_c(prefix, engine)
        trial.user.check_loaded(RUNTIME_LIBRARIES)

    def wheel(self, trial: Trial) -> None:
        self.use_pip(self.packages.wheel, trial)

    def git(self, trial: Trial) -> None:
        """pip clones the last commit, fetches a toolchain of its own and builds from nothing."""
        self.use_pip(f"git+{ROOT.as_uri()}", trial)


WAYS = {way.__name__: way for way in [Ways.cmake, Ways.archive, Ways.runtime, Ways.wheel, Ways.git]}


def passes(name: str, attempt: Callable[[], None]) -> bool:
    start = time.monotonic()
    try:
        attempt()
    except CheckError as error:
        print(f"{name} FAILED: {error}", flush=True)
        return False
    print(f"{name} ok ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def main(options: argparse.Namespace) -> int:
    names = list(dict.fromkeys(options.ways or WAYS))
    if unknown := set(names) - set(WAYS):
        raise SetupError(f"no way is called {min(unknown)}; there are {', '.join(WAYS)}")
    if {"wheel", "git"} & set(names):
        find_python(options.python)
    model = models.get("minilm")
    build()
    with tempfile.TemporaryDirectory(prefix="ridgeline-") as folder:
        scratch = Path(folder).resolve()
        ways = Ways(scratch, options.python)
        print("Errors are relative L2 distances from ONNX Runtime, on the simulator.")
        passed = 0
        with moved_away(BUILD):
            for name in names:
                announce(name)
                trial = Trial(User(scratch / name), model)
                passed += passes(name, partial(WAYS[name], ways, trial))
                shutil.rmtree(trial.user.home)
    print(f"{passed} passed, {len(names) - passed} failed")
    return 0 if passed == len(names) else 1
