"""Installs the runtime, examines it and builds on it, as someone without our environment would."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from scripts.environment import ROOT, SetupError

CLIENT = ROOT / "test" / "client"
# Each has the library libridgeline_NAME and the header NAME.h.
PARTS = ["runtime", "generation"]
MAX_BYTES = 1_000_000
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so\.\d")


def on_system(*command: object, folder: Path | None = None, **settings: str) -> str:
    """Runs a command that sees only the system's programs and `settings`, and gives its output."""
    kept = {name: value for name, value in os.environ.items() if name.startswith("RIDGELINE_SIM")}
    words = list(map(str, command))
    environment = {"PATH": os.defpath, **kept, **settings}
    result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"{' '.join(words)} failed:\n{(result.stdout + result.stderr)[-4000:]}")
    return result.stdout


def install_and_move(build: Path, folder: Path) -> Path:
    """Installs the runtime and the simulator in one place, and gives the other that they end in."""
    first = folder / "installed"
    for component in ["runtime", "simulator"]:
        install = ["cmake", "--install", build, "--component", component, "--prefix", first]
        subprocess.run(list(map(str, install)), check=True, stdout=subprocess.DEVNULL)
    return first.rename(folder / "moved")


def build_client(prefix: Path, folder: Path, *options: str) -> Path:
    """Builds the outside project, and gives the folder of its programs."""
    built = folder / "client"
    shutil.rmtree(built, ignore_errors=True)
    on_system("cmake", "-S", CLIENT, "-B", built, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    on_system("cmake", "--build", built)
    return built


def find_faults(prefix: Path, part: str, tools: str = "") -> tuple[int, list[str]]:
    """A stripped library's size, and the promises it breaks. `tools` begins binutils' names."""
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "stripped")
        on_system(f"{tools}strip", "-o", library, prefix / "lib" / f"libridgeline_{part}.so")
        size = library.stat().st_size
        symbols = on_system(f"{tools}nm", "--dynamic", "--defined-only", library)
        dynamic = on_system(f"{tools}readelf", "--dynamic", library)
    exported = {line.split()[-1] for line in symbols.splitlines()}
    header = (prefix / "include" / "ridgeline" / f"{part}.h").read_text()
    declared = set(re.findall(r"^RL_API .*?(rl_\w+)\(", header, re.MULTILINE))
    needed = re.findall(r"\(NEEDED\).*\[(?!libridgeline_runtime\.)(.*)\]", dynamic)
    paths = re.findall(r"\((?:RPATH|RUNPATH)\).*\[(.+)\]", dynamic)
    return size, [
        *([f"It may have {MAX_BYTES} bytes."] if size >= MAX_BYTES else []),
        *(f"It exports {name}, which {part}.h lacks." for name in sorted(exported - declared)),
        *(f"It does not export {name}." for name in sorted(declared - exported)),
        *(f"It needs {name}." for name in needed if not SYSTEM_LIBRARY.fullmatch(name)),
        *(f"It searches {path}." for path in paths if re.search("(^|:)/", path)),
    ]
