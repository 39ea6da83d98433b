"""An installation works after it is moved, without the build or its environment."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from scripts.distribution import audit, package
from scripts.distribution.elf import needs_of
from scripts.distribution.isolation import CheckError, User, moved_away
from scripts.distribution.notices import ABOUT, FOLDER
from scripts.environment import MAIN, ROOT

MODEL = ROOT / "examples" / "classifier.onnxtxt"
COMPILE = ["compile", MODEL, "-o", "model.engine", "--gpu", "a100", "--dim", "batch=2"]


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return User(tmp_path_factory.mktemp("user"))


@pytest.fixture(scope="module")
def prefix(user):
    package.install(user.home / "first place")
    yield (user.home / "first place").rename(user.home / "second place")
    shutil.rmtree(user.home / "second place")


def test_a_moved_installation_compiles_and_runs_on_its_own_libraries(user, prefix):
    user.run(prefix / "bin" / "ridgeline", *COMPILE)
    user.run(prefix / "bin" / "ridgeline", "verify", MODEL, "model.engine", "--device", "sim")
    user.run(prefix / "bin" / "ridgeline-opt", "--version")
    user.check_loaded(["libnvrtc.so", "libnvrtc-builtins", "libonnx.so", "libridgeline_sim"])


def test_binaries_need_only_an_old_c_library(prefix):
    assert list(audit.binary_faults(prefix)) == []


def test_bundled_and_compiled_in_packages_have_notices(prefix):
    noticed = {about.parent.name for about in prefix.glob(f"{FOLDER}/*/{ABOUT}")}
    assert noticed >= {"cuda-nvrtc", "libabseil", "libonnx", "libstdcxx", "mlir", "xxhash"}


def test_the_runtime_installs_under_destdir_with_nothing_of_the_compiler(build_dir, tmp_path):
    command = ["cmake", "--install", build_dir, "--prefix=/opt/product", "--component=runtime"]
    subprocess.run(command, env=os.environ | {"DESTDIR": str(tmp_path)}, check=True)
    tree = tmp_path / "opt" / "product"
    assert list(audit.binary_faults(tree)) == []
    assert sorted(folder.name for folder in (tree / FOLDER).iterdir()) == ["flatbuffers", "xxhash"]
    assert not (tree / "lib" / "ridgeline").exists()
    assert (tree / "lib" / "libridgeline_generation.so").exists()
    assert (tree / "include" / "ridgeline" / "generation.h").exists()


def test_the_audit_finds_what_ties_a_binary_to_this_machine(build_dir, tmp_path, monkeypatch):
    program = shutil.copy(build_dir / "bin" / "ridgeline", tmp_path)
    assert needs_of(program).glibc > (2, 5)
    monkeypatch.setattr(audit, "GLIBC_FLOOR", (2, 5))
    faults = "\n".join(audit.binary_faults(tmp_path))
    assert f"looks for libraries in {MAIN.prefix}" in faults
    assert "needs libonnx.so" in faults
    assert "past 2.5" in faults


def test_the_audit_finds_a_notice_without_its_licence(tmp_path):
    (tmp_path / FOLDER / "fmt").mkdir(parents=True)
    (tmp_path / FOLDER / "fmt" / ABOUT).touch()
    assert len(list(audit.notice_faults(tmp_path))) == 1
    (tmp_path / FOLDER / "fmt" / "LICENSE").touch()
    assert list(audit.notice_faults(tmp_path)) == []


def test_a_program_that_loads_from_the_environment_is_caught(build_dir, tmp_path):
    user = User(tmp_path)
    user.run(build_dir / "bin" / "ridgeline", "gpus")
    with pytest.raises(CheckError, match="no part of the installation"):
        user.check_loaded([])


def test_a_folder_comes_back_after_an_error(tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    with pytest.raises(FileNotFoundError), moved_away(folder):
        folder.stat()
    assert list(tmp_path.iterdir()) == [folder]


def test_a_folder_comes_back_after_a_kill(tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    script = (
        "import os, pathlib, sys; from scripts.distribution.isolation import moved_away\n"
        "with moved_away(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    # Standard output closes only when the process that restores the folder has ended too.
    result = subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT, capture_output=True)
    assert result.returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.slow
def test_the_wheel_holds_the_compiler_once_and_no_nvrtc(tmp_path):
    with zipfile.ZipFile(package.make_wheel(tmp_path)) as wheel:
        large = [file.filename for file in wheel.infolist() if file.file_size > 8e6]
    assert large == ["ridgeline/bin/ridgeline"]
