"""dlbox as a user installs it: outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from lab import ROOT, command


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_and_the_main_command_work_outside_the_checkout(lab, tmp_path, origin):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if origin == "wheel":
        command("uv", "build", "-q", "-o", tmp_path / "dist", source).ok()
        [requirement] = (tmp_path / "dist").glob("*.whl")
    else:
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test"
        subprocess.run(commit, shell=True, cwd=source, check=True)
        requirement = f"git+file://{source}"
    command("uv", "venv", "-q", "-p", sys.executable, tmp_path / "venv").ok()
    command("uv", "pip", "install", "-q", "-p", tmp_path / "venv", requirement).ok()
    shutil.rmtree(source)

    programs, work = tmp_path / "venv/bin", tmp_path / "work"
    command(programs / "dlbox", "init", work, cwd=tmp_path).ok()
    assert (work / "inventory.py").read_text() == (ROOT / "inventory.py").read_text()
    assert sorted(p.name for p in (work / "deploys").iterdir()) == sorted(p.name for p in ROOT.glob("deploys/*.py"))

    assert (work / "site.py").exists() and (work / "group_data/all.py").exists()

    box = lab.host("debian")
    shutil.copy(lab.inventory(box), work / "inventory.py")
    assert "kept" in command(programs / "dlbox", "init", ".", cwd=work).ok().stdout
    # Enter answers pyinfra's question.
    done = subprocess.run([programs / "pyinfra", "inventory.py", "deploys/dl_box.py"], cwd=work, input=b"\n")
    assert done.returncode == 0
    assert box.loaded("libcudnn.so.9") == "9.10.2"
    assert "1080 Ti" in command(programs / "pyinfra", "inventory.py", "fact", "facts.Gpus", cwd=work).ok().log
