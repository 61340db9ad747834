"""Inventories, settings, names of cards, versions and apt's sources, as people really write them."""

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
