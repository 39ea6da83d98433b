"""Packages that go in front of the PyTorch environment's, for tools that need other versions."""

import shutil
import subprocess
from pathlib import Path

from scripts.environment import DEPS, TORCH, announce, locked


def install(name: str) -> Path:
    """Installs exactly what `name`.txt here lists, and gives the folder for PYTHONPATH."""
    requirements, folder = Path(__file__).with_name(f"{name}.txt"), DEPS / "overlays" / name
    with locked(folder):
        stamp = folder / ".requirements"
        if not stamp.exists() or stamp.read_text() != requirements.read_text():
            announce(f"Installing {requirements.name} into {folder} (once)")
            shutil.rmtree(folder, ignore_errors=True)
            flags = ["--quiet", "--root-user-action=ignore", "--no-deps", "--no-compile"]
            pip = [str(TORCH.python), "-s", "-m", "pip", "install", *flags]
            subprocess.run([*pip, "--target", str(folder), "-r", str(requirements)], check=True)
            shutil.copy(requirements, stamp)
    return folder
