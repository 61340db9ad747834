"""Every command in turn, from an installed package, on the ordinary desktop."""

import os
import re
import zipfile

import pytest

from box import PASSWORD
from building import TENSORFLOW, ask
from dlbox.programs import gpu_code
from installed import BIN, REPOSITORY, command, git_files, install, install_into
from shared import ROOT, RUN
from workstation import has_driver, reboot


@pytest.mark.skipif("DLBOX_TEST_VENV" in os.environ, reason="no wheel is built")
def test_the_wheel_holds_every_file_of_the_package():
    install()
    with zipfile.ZipFile(*RUN.glob("installed/dist/*.whl")) as wheel:
        packed = set(wheel.namelist())
    assert {name.removeprefix("src/") for name in git_files() if name.startswith("src/")} - packed == set()


@pytest.fixture(params=["wheel", pytest.param("git", marks=pytest.mark.matrix)])
def programs(request, tmp_path):
    install()
    return BIN if request.param == "wheel" else install_into(tmp_path / "venv", f"git+file://{REPOSITORY}")


def test_every_command_on_an_ordinary_desktop_with_a_source_build(programs, lab):
    work, used = lab.folder / "lab", set()

    def run(line, answers=""):
        """With no terminal of its own, it reads the password from standard input."""
        program, *arguments = line.split()
        used.add(arguments[0])
        options = {"cwd": work, "typed": answers, "password": PASSWORD, "start_new_session": True}
        return command(programs / program, *arguments, "--same-sudo-password", **options)

    command(programs / "dlbox", "init", work).ok()
    assert sorted(path.name for path in work.glob("deploys/*")) == sorted(
        path.name for path in ROOT.glob("deploys/*.py")
    )
    box = lab.builder()
    box.apt("install nvidia-driver-595-open linux-modules-nvidia-595-open-generic")
    reboot(box)
    assert "libnvidia-gl-595:i386" in box.sh("dpkg-query -W") and box.sh("pgrep -u gdm Xorg")
    settings = {key: value for key, value in box.data.items() if key.startswith("dlbox_")}
    (work / "inventory.py").write_text(f"desks = [({box.name!r}, {settings!r})]\n")
    assert "kept" in command(programs / "dlbox", "init", ".", cwd=work).ok().stdout

    assert "To do without a build" in " ".join(run("dlbox plan inventory.py").ok().stdout.split())
    assert "step 1 of" in run("pyinfra inventory.py deploys/dl_box.py", "\n").ok().log
    assert ask(box, "__version__").startswith("2.21.0") and box.loaded("libcudnn.so.9") == "9.14.0"
    library = (box.sandbox.folder / "upper" / box.sh(f"realpath {TENSORFLOW}/libkernels.so")[1:]).read_bytes()
    assert frozenset({120}) in set(gpu_code.fat_binaries(library))
    assert box.host.file(f"{TENSORFLOW}/../nvidia/cublas/lib/libcusolver.so.11").exists
    for user in ("kim", "noor"):
        assert (
            box.sh(f"su - {user} -c 'echo $CUDA_HOME $(command -v nvcc)'") == "/usr/local/cuda /usr/local/cuda/bin/nvcc"
        )
    before = box.disk()
    assert ": not changed" in run("pyinfra inventory.py deploys/dl_box.py", "\n").ok().log

    assert ": not changed" in run("dlbox deploy").ok().stdout
    assert "healthy" in run("dlbox doctor inventory.py").ok().stdout
    assert "idle, safe to reboot" in run("dlbox status inventory.py").ok().stdout
    assert "idle, as far as" in command(programs / "dlbox", "status", "inventory.py", cwd=work).ok().stdout
    run("dlbox report inventory.py").ok()
    assert "RTX 5090" in (work / "fleet.html").read_text()
    assert "5090" in run("pyinfra inventory.py fact facts.Gpus").ok().log
    assert "are simulated" in run("dlbox bench inventory.py").stdout
    assert 'dlbox_tensorflow = "2.21.0"' in run("dlbox freeze inventory.py").ok().stdout
    assert box.disk() == before

    packages = box.packages()
    lab.mirror.go_to(3)
    box.fake_reboots()
    run("dlbox update inventory.py --reboot", "y\n").ok()
    has_driver(box, "595.71.05")
    assert "595.71.05" in box.sh("dpkg-query -W libnvidia-gl-595:i386")
    assert "install driver 595.71.05" in run("dlbox history inventory.py").ok().stdout
    run("dlbox undo inventory.py --reboot", "y\n").ok()
    has_driver(box, "595.58.03")
    assert box.packages() == packages
    run("dlbox prune inventory.py", "y\n").ok()
    run("dlbox unmanage inventory.py", "y\n").ok()
    assert box.sh("ls /etc/apt/preferences.d") == ""

    listed = re.findall(r"^  (\w+)  ", command(programs / "dlbox", "--help").ok().stdout, re.MULTILINE)
    assert set(listed) - used == {"completion", "init", "sandbox"}
