"""Finding the lab, choosing hosts, completion, and hosts that are switched off. No host is needed."""

import errno
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import click
import pytest

from dlbox.cli.files import replace_file
from dlbox.report.commands import Commands, again_with_reboot
from installed import BIN, command, install


@pytest.fixture
def folder(tmp_path):
    """A lab whose hosts all refuse the connection."""
    command("dlbox", "init", tmp_path / "lab").ok()
    with socket.create_server(("127.0.0.1", 0)) as closed:
        data = {"ssh_hostname": "127.0.0.1", "ssh_port": closed.getsockname()[1]}
    (tmp_path / "lab/inventory.py").write_text(f"desks = (['ws1', 'ws2'], {data})\nracks = (['big1'], {data})\n")
    return tmp_path / "lab"


def visited(folder, *arguments):
    hosts = command("dlbox", "status", "--json", *arguments, cwd=folder).json["hosts"]
    assert all("Nothing listens on its port" in one["error"] for one in hosts.values()), hosts
    return list(hosts)


def test_the_inventory_is_found_in_the_folder_and_below_it(folder):
    assert visited(folder) == visited(folder / "deploys") == ["ws1", "ws2", "big1"]
    assert (
        "wrote" in command("dlbox", "report", cwd=folder / "deploys").log and (folder / "deploys/fleet.html").exists()
    )
    outside = command("dlbox", "status", cwd=folder.parent)
    assert outside.status == 2 and "dlbox init lab" in outside.log and "@local" in outside.log


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to give a file away")
def test_somebody_elses_inventory_in_a_folder_above_is_not_run(folder):
    os.chown(folder / "inventory.py", 4321, 4321)
    assert "There is no inventory.py" in command("dlbox", "status", cwd=folder / "deploys").log


def test_a_projects_own_files_are_not_run(tmp_path):
    for name in ("config.py", "inventory.py"):
        (tmp_path / name).write_text("open('ran', 'w')")
    command("dlbox", "status", "127.0.0.1", "--data", "ssh_port=9", cwd=tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arguments", [["--limit", "ws1,big1"], ["--limit", "ws1, racks,"], ["--limit=ws1", "--limit", "b*"], ["ws1,racks"]]
)
def test_hosts_are_chosen_as_people_type_them(folder, arguments):
    assert visited(folder, *arguments) == ["ws1", "big1"]


def test_an_inventory_is_run_once_when_one_of_its_hosts_is_named(folder):
    with (folder / "inventory.py").open("a") as file:
        file.write("print('run', file=open('runs', 'a'), flush=True)\n")
    assert visited(folder, "ws1") == ["ws1"] and (folder / "runs").read_text() == "run\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to give a file away")
def test_a_file_that_is_written_again_is_never_more_readable_than_it_was(tmp_path, monkeypatch):
    path, real_write, modes = tmp_path / "desks.py", Path.write_bytes, []
    path.write_text("_sudo_password = 'hunter2'")
    os.chown(path, 4321, 4322)
    path.chmod(0o640)

    def write(file, content):
        real_write(file, content)
        modes.append(file.stat().st_mode & 0o777)
        if content == b"too much":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write)
    replace_file(path, b"new")
    with pytest.raises(click.ClickException, match="No space left"):
        replace_file(path, b"too much")
    now = path.stat()
    assert (path.read_text(), now.st_uid, now.st_gid, now.st_mode & 0o777) == ("new", 4321, 4322, 0o640)
    assert modes == [0o600, 0o600] and list(tmp_path.iterdir()) == [path]


def test_pyinfra_takes_commas_too(folder):
    run = command("pyinfra", "--json", "--limit", "ws1,big1", "inventory.py", "fact", "facts.Gpus", cwd=folder)
    assert run.log.count("Nothing listens on its port") == 2 and "ws2" not in run.log


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("status --limit ws1,bgi1", "no host that matches 'bgi1'. Did you mean big1?"),
        ("status --limit ,", "names no host"),
        ("deploy ws1 ws2", "Put commas between"),
        ("deploy inventory.py missing.py", "There is no playbook missing.py"),
        ("plan --gpu 4090 --torch 2.7.1+cu126", "must be a version"),
        ("init --torch=latest", "Name one folder"),
        ("doctor site.py", "is a playbook, and not an inventory"),
    ],
)
def test_a_mistake_is_named(folder, line, said):
    run = command("dlbox", *line.split(), cwd=folder)
    assert run.status == 2 and said in run.log


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("dep", ["deploy"]),
        ("status --limit ws", ["ws1", "ws2"]),
        ("deploy site.py --limit ws1,r", ["ws1,racks"]),
        ("deploy --data dlbox_tor", ["dlbox_torch=", "dlbox_torch_mirror="]),
        ("update --reb", ["--reboot"]),
    ],
)
def test_bash_completes(folder, line, offered):
    script = f"""
        eval "$(dlbox completion bash)"; COMP_WORDS=(dlbox {line}); COMP_CWORD={len(line.split())}
        _dlbox_completion dlbox; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")


@pytest.mark.parametrize("greeting", [b"", b"SSH-2.0-OpenSSH_9.6\r\n"])
def test_a_host_that_goes_away_as_it_is_greeted_has_a_cause_in_words(tmp_path, greeting):
    def hang_up():
        with server.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(greeting)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up, daemon=True).start()
        run = command("dlbox", "deploy", "127.0.0.1", "--data", f"ssh_port={server.getsockname()[1]}", cwd=tmp_path)
    assert run.status == 1 and "It may be switched off" in run.stdout and "EOF" not in run.stdout


def test_a_command_in_a_message_is_completed_once_and_a_jobs_is_not(monkeypatch):
    install()
    monkeypatch.setenv("PATH", str(BIN))
    commands = Commands(
        "my lab.py", {"dlbox_cuda": "13", "ssh_password": "hun ter2", "_sudo_password": "x"}, 3, ["site.py"]
    )
    text = commands.completed("Run `dlbox deploy` or `dlbox bench --soak 10`, running `dlbox update`.", "ws1", "ws2")
    data = "--data dlbox_cuda=13 --data 'ssh_password=***'"
    assert text == (
        f"Run `dlbox deploy 'my lab.py' site.py --limit ws1,ws2 {data}` or "
        f"`dlbox bench 'my lab.py' --limit ws1,ws2 --soak 10 {data}`, running `dlbox update`."
    )
    for one in (commands, Commands(host_count=3), Commands(data={"a": 1}, host_count=3)):
        once = one.completed("`dlbox deploy`, `dlbox update --dry`", "ws1")
        assert one.completed(once) == one.completed(once, "ws1") == once


@pytest.mark.parametrize("flag", ["--dry", "--dry-run"])
def test_the_command_that_finishes_the_work_does_not_only_look(monkeypatch, flag):
    monkeypatch.setattr(sys, "argv", ["dlbox", "deploy", flag])
    assert again_with_reboot(["ws1"]).endswith("dlbox deploy --limit ws1 --reboot")


def test_the_command_that_finishes_a_swap_keeps_its_key_and_hides_its_password(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pyinfra", "a.py", "--ssh-key=/id", "--ssh-password", "hunter2", "b.py"])
    assert (
        again_with_reboot(["ws1"])
        .rpartition("bin/")[2]
        .startswith("pyinfra a.py --ssh-key=/id --ssh-password '***' b.py --limit ws1")
    )
