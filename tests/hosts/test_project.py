"""A project's building blocks, with stand-ins for CUDA. tests/slow has the real ones."""

import gzip
import hashlib
import re

from projects import GIT, built, commit
from shared import ROOT
from standins.build import tar

TOKEN = "hf_s3cret $(x) 'q'"
ACTIVATE = ". ~/.local/share/dlbox/projects/demo/activate.sh"


def playbook(lab, text):
    (lab.folder / "playbook.py").write_text(text)
    return str(lab.folder / "playbook.py")


def test_the_manuals_example(lab, monkeypatch):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[-1]
    path, box = playbook(lab, example), lab.provisioned()
    box.data["demo_git"] = "/home/lab/origin/demo.git"
    box.write("/usr/bin/make", "#!/bin/sh\nset -x; env; nvcc $MAKEFLAGS >kernels.so\n", "755")
    commit(box, "lib.git", {"lib.h": "1"})
    files = {"requirements.txt": "numpy\n", "kernels/k.cu": "1", "train.py": "workers = 0\n", "README": "1"}
    commit(box, "demo.git", files, "git submodule -q add ../lib.git kernels/lib")

    monkeypatch.setenv("HUGGINGFACE_TOKEN", TOKEN)
    before = box.disk()
    assert "would build the kernels" in lab.deploy(box, playbook=path, flags=["--dry"]).ok().log
    assert box.disk() == before
    run = lab.deploy(box, playbook=path, flags=["-y", "-vvv", "--debug", "--diff"]).ok()
    assert lab.deploy(box, playbook=path).ok().changed == []

    secret = "/home/lab/.local/share/dlbox/projects/demo/secrets/HUGGINGFACE_TOKEN"
    assert "s3cret" not in run.log + run.stdout and box.sh("grep -rlF s3cret /var/log /home /etc /tmp") == secret
    assert box.host.file(secret).mode == 0o600 and box.sh("find /home/lab ! -user lab") == ""
    shown = 'echo "$HUGGINGFACE_TOKEN"; nvcc; echo $DATA $LD_LIBRARY_PATH; python -c "import numpy"'
    token, compiler, variables = box.host.check_output(f"{ACTIVATE}; {shown}").splitlines()
    assert (token, compiler) == (TOKEN, "Cuda compilation tools, release 12.8")
    assert variables.startswith("/home/lab/demo/data ") and "stubs" not in variables
    library = "import ctypes as c; f = c.CDLL('libcudnn.so').standin_version; f.restype = c.c_char_p; print(f())"
    assert box.host.check_output(f'{ACTIVATE}; python -c "{library}"') == "b'9.10.2'"
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.9"
    assert box.host.check_output("cat demo/train.py demo/kernels/lib/lib.h") == "workers = 8\n1"

    def rebuilt():
        since = len(box.changes())
        lab.deploy(box, playbook=path).ok()
        return built(box, since)

    monkeypatch.delenv("HUGGINGFACE_TOKEN")
    commit(box, "demo.git", {"README": "2"})
    assert rebuilt() == [] and box.host.file(secret).content_string == TOKEN
    commit(box, "lib.git", {"lib.h": "2"})
    commit(box, "demo.git", {}, "git -C kernels/lib pull -q")
    assert rebuilt() == ["the kernels"]
    box.sh("rm /home/lab/demo/kernels/kernels.so")
    assert rebuilt() == ["the kernels"]
    box.sh("sed -i 's/release 12.8/release 12.8, V2/' /usr/local/cuda-12.8/bin/nvcc")
    assert rebuilt() == ["the kernels"] and box.host.check_output("cat demo/kernels/kernels.so").endswith("V2 B")

    # Work in the way of an update is kept, whether it is committed or not.
    box.host.check_output("echo mine >demo/README")
    commit(box, "demo.git", {"README": "3"})
    for _ in range(2):
        run = lab.deploy(box, playbook=path)
        assert run.status == 1 and "local work is in the way, and was kept" in run.log
        assert box.host.check_output("cat demo/README") == "mine"
        box.host.run(f"cd demo; {GIT} commit -qam mine")


def test_requirements_and_owners_are_checked_for_each_host_alone(lab):
    good, small, unowned = lab.bare(), lab.bare("rtx5090"), lab.bare()
    small.mount_small("/srv", "1m")
    unowned.data["owner"] = "nobody-here"
    path = playbook(
        lab,
        "from pyinfra import host\nfrom dlbox.project import Project\n"
        "p = Project('demo', user=host.data.get('owner'), root='/srv/demo')\n"
        "p.require(disk_gb=1, memory_gb=1, architecture='x86_64', gpus=('kepler', 'Hopper'))\n"
        "p.directory('/home/lab/made')\n",
    )
    run = lab.deploy(good, small, unowned, playbook=path)
    assert "needs a GPU from kepler to Hopper, and has RTX 5090 (01:00.0); 1 GB of disk for /srv/demo" in run.log
    assert "There is no user nobody-here" in run.log and run.status == 1
    assert [box.host.file("/home/lab/made").exists for box in (good, small, unowned)] == [True, False, False]


def test_downloads_resume_and_are_checked(lab):
    box, archive = lab.bare(), gzip.decompress(tar({"set/a.txt": "a"})) + bytes(150_000)
    box.sh("apt-get -qq update; apt-get -qy --no-install-recommends install curl </dev/null")
    lab.mirror.put("data.tar", archive)
    lab.mirror.flaky.add("/data.tar")
    url, checksum = f"{lab.mirror.url}/data.tar", hashlib.sha256(archive).hexdigest()
    start = "from dlbox.project import Project\np = Project('demo')\n"
    run = lab.deploy(box, playbook=playbook(lab, f"{start}p.download({url!r}, 'data.tar', '0' * 64)"))
    assert run.status == 1 and "does not have the checksum" in run.log and box.sh("ls /home/lab/demo") == ""

    calls = f"p.download({url!r}, 'data.tar', {checksum!r})\np.download({url!r}, 'data', {checksum!r}, unpack=True)"
    lab.converge(box, playbook=playbook(lab, start + calls))
    assert box.host.file("/home/lab/demo/data/set/a.txt").content_string == "a"
    box.host.check_output("echo edited >demo/data.tar")
    assert "It was kept" in lab.deploy(box, playbook=playbook(lab, start + calls)).log


def test_a_clone_follows_exactly_its_ref_and_keeps_commits(lab):
    box = lab.bare("no-gpu")
    for version in "12":
        commit(box, "lib.git", {"v": version})
        link = "git submodule -q add ../lib.git lib" if version == "1" else "git -C lib pull -q"
        commit(box, "demo.git", {"v": version}, link)
        box.host.check_output(f"cd origin/demo.git; {GIT} tag -am v v{version}; git branch old/v{version}")
    box.host.check_output("cd origin/demo.git; git branch stable v1; git branch wip/stable v2")

    def go_to(ref):
        text = f"from dlbox.project import Project\nProject('demo').clone('/home/lab/origin/demo.git', ref={ref!r})"
        run = lab.deploy(box, playbook=playbook(lab, text))
        return run.status, box.host.check_output("cat demo/v demo/lib/v")

    assert [go_to(ref) for ref in ("v2", "stable", "main", "v1")] == [(0, "22"), (0, "11"), (0, "22"), (0, "11")]
    box.host.check_output(f"cd demo; printf 9 >v; {GIT} commit -qam mine")
    assert [go_to("v1"), go_to("v2")] == [(0, "91"), (1, "91")]


def test_the_owners_own_branch_stays_and_a_patch_is_made_once(lab):
    box = lab.bare("no-gpu")
    commit(box, "demo.git", {"v": "1"})
    start = "from dlbox.project import Project\np = Project('demo')\n"
    clone = playbook(lab, f"{start}p.clone('/home/lab/origin/demo.git')")
    lab.deploy(box, playbook=clone).ok()
    box.host.check_output("cd demo; git switch -qc mine")
    for version, own_work in (("2", "true"), ("3", f"{GIT} commit -qm mine --allow-empty")):
        before = box.host.check_output(f"cd demo; {own_work}; git rev-parse HEAD")
        commit(box, "demo.git", {"v": version})
        lab.converge(box, playbook=clone)
        assert box.host.check_output("cd demo; git rev-parse HEAD; git show main:v") == f"{before}\n{version}"

    box.host.check_output("printf '\\357\\273\\277rate = 1\\r\\nworkers = 1\\r\\nend' >demo/train.py")
    calls = "p.replace('train.py', 'workers = 1', 'workers = 16')\np.replace('train.py', '^rate = 1$', 'rate = 2')"
    lab.converge(box, playbook=playbook(lab, start + calls))
    assert box.host.file("/home/lab/demo/train.py").content == "\ufeffrate = 2\r\nworkers = 16\r\nend".encode()
    run = lab.deploy(box, playbook=playbook(lab, start + r"p.replace('train.py', r'\(rate\)', r'\1\1')"))
    assert run.status == 1 and "each run would change the file again" in run.log
