"""Inventories, Ansible's among them, and names and versions, as people really write them."""

import json

import pytest
from click.testing import CliRunner

from dlbox import catalog, settings
from dlbox.cli import main
from dlbox.configuration import apt_files
from dlbox.facts.sources import parse_sources
from dlbox.records.machine import Machine
from dlbox.records.system import File, Os
from installed import command

INI = """\ufeff; the lab
old.example.org:2222 ansible_become_pass=hunter2
[gpu-nodes]
ws[08:10] ansible_user="a b"  # three of them
rack-[a:b] dlbox_tensorflow=2.20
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
    old.example.org: {ansible_port: 2222, ansible_become_pass: !vault hunter2}
  children:
    lab:
      vars: {ansible_user: admin, ansible_port: 22, ansible_ssh_common_args: -J gate}
      children:
        gpu-nodes:
          vars: {ansible_port: "2200"}
          hosts:
            ws[08:10]: {ansible_user: a b}
            rack-[a:b]: {dlbox_tensorflow: 2.20}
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
    assert hosts["rack-a"]["data"] == {"dlbox_tensorflow": "2.20", "ssh_user": "admin", "ssh_port": 2200}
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
        ("[a]\nws[9:1]", "not a range"),
        ("[a]\nws1\n[a:children]\na", "its own descendant"),
        ("[a:vars]\nno value", "line 2"),
        ("---\nplugin: aws_ec2", "static inventory"),
        ("", "no host"),
    ],
)
def test_one_that_cannot_be_is_refused_and_nothing_is_written(tmp_path, text, cause):
    (tmp_path / "hosts").write_text(text)
    result = CliRunner().invoke(main, ["init", str(tmp_path / "lab"), "--from", str(tmp_path / "hosts")])
    assert result.exit_code == 2 and cause in result.output and not (tmp_path / "lab").exists()


def test_mistakes_in_an_inventory_are_named(tmp_path):
    def status():
        return command("dlbox", "status", "inventory.py", "--json", cwd=tmp_path)

    hosts = [
        (name, {"ssh_hostname": "127.0.0.1", key: "twenty"}) for name, key in (("a", "ssh_port"), ("b", "ssh_key"))
    ]
    (tmp_path / "inventory.py").write_text(f"\ufefflab = {hosts!r}\r\n")
    errors = {name: host["error"] for name, host in status().json["hosts"].items()}
    assert "`ssh_port`: str is not" in errors["a"] and "twenty" in errors["b"]

    (tmp_path / "group_data").mkdir()
    for text, cause in (
        ("\ufeffx = 1\ndlbox_cuda = 12.8.1", "line 2"),
        ("dlbox_torch = true", "'true' is not defined"),
    ):
        (tmp_path / "group_data/all.py").write_text(text)
        assert (run := status()).status == 2 and "group_data/all.py" in run.log and cause in run.log

    (tmp_path / "group_data/all.py").unlink()
    (tmp_path / "inventory.py").write_text(f'dlbox_cuda = "12.8"\nlab = {hosts!r}')
    assert (run := status()).status == 2 and "dlbox_cuda is set at the top of inventory.py" in run.log


def test_switches_and_keys_as_typed():
    typed = settings.load({"dlbox-cuda": "12.6", "dlbox_docker": 0, "dlbox_torch": 1, "dlbox_tensorflow": "0"})
    assert (typed.cuda, typed.docker, typed.torch, typed.tensorflow) == ("12.6", False, True, False)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("Quadro RTX 6000", "1e30"),
        ("quadro rtx8000", "1e30"),
        ("RTX Titan", "1e02"),
        ("RTX 6000 Pro", "2bb1"),
        ("NVIDIA Corporation AD102 [GeForce RTX 4090] (rev a1)", "2684"),
        ("[10de:2684]", "2684"),
        ("GTX1080Ti", "1b06"),
        ("RTX 6000", None),
    ],
)
def test_cards_as_people_name_them(name, device):
    assert catalog.find_card(name) == (device and f"10de:{device}")


@pytest.mark.parametrize("flags", [("--tensorflow", "2.16.9"), ("--tensorflow", "2.16.3"), ("--torch", "2.5.9")])
def test_a_release_that_does_not_exist_is_not_promised(flags):
    result = CliRunner().invoke(main, ["plan", "--gpu", "RTX 4090", *flags, "--json"])
    assert "knows no such release" in json.loads(result.stdout)["reasons"][0]


@pytest.mark.parametrize(
    ("suites", "origins", "is_archive"),
    [
        ("trixie", "./cache:3142_apt-proxy_dists_trixie_InRelease:Origin: Debian", True),
        ("trixie trixie-updates", "", True),
        ("trixie", "./cache:3142_apt-proxy_dists_trixie_InRelease:Origin: HashiCorp", False),
    ],
)
def test_the_archive_behind_a_proxy_and_with_an_inline_key(suites, origins, is_archive):
    key = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n mDME\n -----END PGP PUBLIC KEY BLOCK-----\n"
    text = f"Types: deb\nURIs: http://cache:3142/apt-proxy/\nSuites: {suites}\nComponents: main\n{key}"
    sources = parse_sources({"/etc/apt/sources.list.d/debian.sources": File(text.encode())}, origins)
    (added,) = apt_files.components(Machine(Os("debian", "13"), sources=sources)).values()
    assert bool(added and b"non-free" in added and b"\n .\n mDME\n" in added) == is_archive
