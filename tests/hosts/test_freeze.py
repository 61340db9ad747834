"""dlbox freeze: the settings that it writes give a bare host the same stack."""

from pathlib import Path

from installed import command


def test_a_bare_host_gets_the_frozen_stack(lab):
    model = lab.host("ubuntu", "rtx4090", driver=580, cuda="12.8", cudnn="9.10", tensorflow="2.20", jax=True)
    lab.deploy(model).ok()
    model.sh(f"/var/cache/dlbox/uv-*[0-9] pip install -qp /opt/dlbox/jax numpy==1.26.4 -i {lab.mirror.url}/simple")
    bare = lab.host("ubuntu", "rtx4090")
    (lab.folder / "group_data").mkdir()
    (lab.folder / "group_data/hosts.py").write_bytes(b"# Ours.\r\ndlbox_reboot = False")
    for _ in range(2):
        assert "archive" not in lab.dlbox("freeze", model, "--write").ok().log
    written = (lab.folder / "group_data/hosts.py").read_bytes()
    assert written.startswith(b"# Ours.\r\ndlbox_reboot = False\n") and written.count(b"dlbox_cuda =") == 1
    (lab.folder / "group_data/hosts.py").write_bytes(unpaired := written.replace(b"# The end of", b"mine = 1  #"))
    assert "not a pair" in lab.dlbox("freeze", model, "--write").log
    assert (lab.folder / "group_data/hosts.py").read_bytes() == unpaired
    (lab.folder / "group_data/hosts.py").write_bytes(written)
    inventory = Path(lab.inventory(model, bare))
    inventory.write_text(f"{inventory.read_text()}\nsite = [*hosts, 'other-hardware']\n")
    said = command("dlbox", "freeze", inventory, "--limit", model.name, "--write").ok().log
    assert f"gives that stack to {bare.name} too" in said and not (lab.folder / "group_data/site.py").exists()
    both = command("dlbox", "doctor", lab.inventory(bare, model), "--drift", "--json").stdout
    assert both.count("stack-differs") == 1 and "of the group hosts, but driver" in both

    lab.converge(bare)
    listing = "ls /opt/dlbox/*/lib/*/site-packages | grep dist-info; readlink -f /usr/local/cuda{,/lib64/libcudnn.so}"
    assert bare.packages() == model.packages() and bare.sh(f"bash -c '{listing}'") == model.sh(f"bash -c '{listing}'")
    assert "stack-differs" not in lab.doctor(bare, model)
    assert command("dlbox", "freeze", lab.inventory(model, bare)).ok().stdout.count("dlbox_driver =") == 1

    lab.mirror.go_to(3)
    model.sh("cd /opt/dlbox/jax/lib/*/site-packages; mkdir yanked-1.0.dist-info")
    said = lab.dlbox("freeze", model).ok().log
    assert "Driver 580.142 has left its archive" in said and "yanked" in said
