"""`./dev kit`: packs the program, its libraries and the suites into one archive."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.build import build
from scripts.distribution.elf import libraries_of
from scripts.environment import BUILD, MAIN, ROOT, SetupError, announce

NAME = "ridgeline-kit"
SIZE_LIMIT = 40 * 10**6
PROGRAMS = ["bin/ridgeline", "lib/libridgeline_sim.so"]
SOURCES = [
    "LICENSE",
    "scripts/**/*.py",
    "test/e2e/decoders.py",
    "test/e2e/harness.py",
    "test/e2e/sampling.py",
    "test/e2e/transformers_as_text.py",
    "test/e2e/cases/*.py",
    "test/oracle/driver.py",
    "test/oracle/nvrtc.py",
    "test/oracle/oracles/*.py",
]


def copy_relocated(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    subprocess.run(["llvm-strip", "--strip-unneeded", source, "-o", target], check=True)
    rpath = ["--force-rpath", "--set-rpath", "$ORIGIN/../lib"]
    subprocess.run(["patchelf", *rpath, str(target)], check=True)


def compile_oracles(kit: Path, pattern: str) -> None:
    """The kit carries PTX, so a GPU runs the very text that the simulator has."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "test" / "oracle")}
    command = [sys.executable, "-m", "oracles", str(kit / "ptx"), pattern]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)


def stage(kit: Path) -> None:
    libraries: dict[str, Path | None] = {}
    for name in PROGRAMS:
        copy_relocated(BUILD / name, kit / name)
        libraries |= libraries_of(BUILD / name)
    for name, path in libraries.items():
        # The C library is the machine's own. So is NVRTC, which alone is larger than the kit.
        ours = path and (path.is_relative_to(MAIN.prefix) or path.is_relative_to(BUILD))
        if path and ours and not name.startswith("libnvrtc"):
            copy_relocated(path, kit / "lib" / name)

    for source in [file for pattern in SOURCES for file in ROOT.glob(pattern)]:
        target = kit / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    shutil.copy(ROOT / "scripts" / "kit" / "run", kit)
    describe = ["git", "describe", "--always", "--dirty"]
    version = subprocess.run(describe, cwd=ROOT, capture_output=True, text=True).stdout
    (kit / "VERSION").write_text(version or "unknown\n")


def pack(folder: Path, oracles: str = "*") -> Path:
    """Archives the current build and the matching oracles in `folder`, and returns the path."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        kit, partial = Path(scratch, NAME), Path(scratch, f"{NAME}.tar.gz")
        kit.mkdir()
        stage(kit)
        compile_oracles(kit, oracles)
        with tarfile.open(partial, "w:gz", compresslevel=6) as archive:
            archive.add(kit, NAME)
        size = partial.stat().st_size
        if size > SIZE_LIMIT:
            raise SetupError(f"the kit has {size} bytes, and may have {SIZE_LIMIT}")
        return partial.replace(folder / partial.name)


def main(options: argparse.Namespace) -> int:
    build()
    archive = pack(BUILD)
    announce(f"{archive.stat().st_size / 1e6:.1f} MB; unpack it beside a GPU and start {NAME}/run")
    print(archive)
    return 0
