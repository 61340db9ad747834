"""`dlbox init`, with the real ansible-inventory for Ansible's files."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from dlbox.cli import main
from installed import command

INI = """\ufeff; the lab
old.example.org:2222 ansible_become_pass=hunter2
[gpu-nodes]
ws[08:10] ansible_user="a b"  # three of them
rack-[a:b] dlbox_tensorflow=v2.20
[lab:children]
gpu-nodes
[lab:vars]
ansible_user = admin
ansible_port=22
ansible_ssh_common_args='-J gate'
[gpu-nodes:vars]
ansible_port=2200
""".replace("\n", "\r\n")
YAML = """
all:
  hosts:
    old.example.org: {ansible_port: 2222, ansible_become_pass: hunter2}
  children:
    lab:
      vars: {ansible_user: admin, ansible_port: 22, ansible_ssh_common_args: -J gate}
      children:
        gpu-nodes:
          vars: {ansible_port: "2200"}
          hosts:
            ws[08:10]: {ansible_user: a b}
            rack-[a:b]: {dlbox_tensorflow: v2.20}
"""


@pytest.mark.parametrize(("name", "text"), [("hosts.ini", INI), ("hosts.yml", YAML), ("hosts", INI), ("hosts", YAML)])
def test_an_ansible_inventory_is_converted(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    refused = command("dlbox", "status", name, cwd=tmp_path)
    assert refused.status == 2 and f"--from {name}" in refused.log
    said = command("dlbox", "init", "lab", "--from", name, cwd=tmp_path).ok().stdout
    assert "ansible_become_pass" in said and "ansible_ssh_common_args" in said and "now gpu_nodes" in said
    hosts, nodes = loaded(tmp_path / "lab"), ["ws08", "ws09", "ws10", "rack-a", "rack-b"]
    assert [name for name, one in hosts.items() if {"lab", "gpu_nodes"} <= set(one["groups"])] == nodes
    assert hosts["ws09"]["data"] == {"ssh_user": "a b", "ssh_port": 2200}
    assert hosts["old.example.org"]["data"] == {"ssh_port": 2222}
    assert hosts["rack-a"]["data"] == {"dlbox_tensorflow": "v2.20", "ssh_user": "admin", "ssh_port": 2200}
    assert "hunter2" not in (tmp_path / "lab/inventory.py").read_text() + said


def loaded(folder):
    """As pyinfra reads it."""
    program = """from dlbox.bridge.inventories import load; import json
hosts = load("inventory.py", {}, None)
print(json.dumps({one.name: {"groups": one.groups, "data": one.data.dict()} for one in hosts}))"""
    return command("python", "-c", program, cwd=folder).ok().json


def test_a_converted_inventory_takes_new_hosts_and_settings(tmp_path):
    text = "[g]\nws1\nwin ansible_connection=winrm\n[g:vars]\ndlbox_torch=true\n[all:vars]\nansible_user=ada\n"
    (tmp_path / "hosts").write_text(text)
    assert "the host win, which is not" in command("dlbox", "init", ".", "--from", "hosts", cwd=tmp_path).ok().stdout
    (tmp_path / "inventory.py").write_text((tmp_path / "inventory.py").read_text().replace("'ws1',", "'ws1', 'ws9',"))
    (tmp_path / "group_data/g.py").write_text('dlbox_torch = "2.5"')
    wanted = {"ssh_user": "ada", "dlbox_torch": "2.5"}
    assert {name: one["data"] for name, one in loaded(tmp_path).items()} == {"ws1": wanted, "ws9": wanted}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a]\nws[1:99999999]", "more than 10000"),
        ("[a]\nws[9:1]", "no host"),
        ("[a]\nws1\n[a:children]\na", "add group to itself"),
        ("[a:vars]\nno value", "got: no value"),
        ("---\nplugin: aws_ec2", "Failed to parse"),
        ("", "no host"),
    ],
)
def test_one_that_cannot_be_is_refused_and_nothing_is_written(tmp_path, text, cause):
    (tmp_path / "hosts").write_text(text)
    result = CliRunner().invoke(main, ["init", str(tmp_path / "lab"), "--from", str(tmp_path / "hosts")])
    assert result.exit_code == 2 and cause in result.output and not (tmp_path / "lab").exists()


def test_each_host_gets_the_values_that_ansible_gives_it(tmp_path):
    files = {
        "hosts": (
            "[gpu]\nws1\nws2\nws3\n[big]\nws3\nws4\n[zoo]\nws4\n[lab:children]\ngpu\n"
            "[gpu:vars]\nansible_user=inline\nansible_port=1\n"
            "[big:vars]\nansible_group_priority=9\ndlbox_driver=580\n[zoo:vars]\ndlbox_driver=570\n"
        ),
        "group_vars/all.yml": "ansible_user: everyone",
        "group_vars/lab/main.yml": "ansible_port: 2",
        "group_vars/lab/main.yml~": "ansible_port: 3",
        "group_vars/lab/README.md": "# These are: the lab's [variables",
        "group_vars/gpu.json": '{"dlbox_cuda": "12.8"}',
        "host_vars/ws2.json": '{"dlbox_cuda": "12.6"}',
        "host_vars/ws3.yml": "dlbox_cuda: '{{ other }}'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert "dlbox_cuda, whose value is" in command("dlbox", "init", "lab", "--from", "hosts", cwd=tmp_path).ok().stdout
    listed = subprocess.run(
        ["ansible-inventory", "-i", "hosts", "--list"], cwd=tmp_path, input=b"", capture_output=True
    ).stdout
    keys = {
        "ansible_user": "ssh_user",
        "ansible_port": "ssh_port",
        "dlbox_driver": "dlbox_driver",
        "dlbox_cuda": "dlbox_cuda",
    }
    wanted = {
        name: {keys[key]: None if "{{" in str(value) else value for key, value in values.items() if key in keys}
        for name, values in json.loads(listed)["_meta"]["hostvars"].items()
    }
    assert {name: one["data"] for name, one in loaded(tmp_path / "lab").items()} == wanted
    assert wanted["ws1"] == {"ssh_user": "everyone", "ssh_port": 2, "dlbox_cuda": "12.8"}
    assert wanted["ws4"]["dlbox_driver"] == 580


def test_a_version_that_ansible_reads_as_a_number_is_named_and_a_vault_needs_its_password(tmp_path):
    (tmp_path / "hosts").write_text("ws1 dlbox_tensorflow=2.20")
    said = command("dlbox", "init", "lab", "--from", "hosts", cwd=tmp_path).ok().stdout
    assert "to mend: dlbox_tensorflow is 2.2, but as a number it could be 2.2 or 2.20" in said
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("$ANSIBLE_VAULT;1.1;AES256\n6162\n")
    run = command("dlbox", "init", "other", "--from", "hosts", cwd=tmp_path)
    assert run.status == 2 and "ANSIBLE_VAULT_PASSWORD_FILE" in run.log and not (tmp_path / "other").exists()


def test_without_ansible_it_says_how_to_get_it(tmp_path):
    (tmp_path / "hosts").write_text("ws1")
    run = command("dlbox", "init", "lab", "--from", "hosts", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert run.status == 2 and "apt install ansible-core" in run.log and not (tmp_path / "lab").exists()


@pytest.mark.parametrize("line", ["lab --hosts ws1,ws2 --torch", "--hosts ws1 --hosts ws2,ws1 --torch lab"])
def test_hosts_and_frameworks_can_be_named(tmp_path, line):
    for _ in range(2):
        command("dlbox", "init", *line.split(), cwd=tmp_path).ok()
    wanted = {"dlbox_torch": True, "dlbox_tensorflow": False}
    assert {name: one["data"] for name, one in loaded(tmp_path / "lab").items()} == {"ws1": wanted, "ws2": wanted}
    other = command("dlbox", "init", "lab", "--hosts", "ws9", cwd=tmp_path)
    assert other.status == 2 and "exists already" in other.log and "ws9" not in loaded(tmp_path / "lab")
