"""NVIDIA's repository: its key, its neighbours in sources.list, and its mirror and proxy."""

import pytest


def candidate(box, package):
    return box.sh(f"apt-cache policy {package} | sed -n 's/.*Candidate: //p'")


def test_it_is_added_and_cannot_replace_the_distributions_driver(lab):
    box = lab.host("ubuntu")
    lab.converge(box, playbook="cuda_repo")
    assert candidate(box, "cuda-toolkit-12-9") == "12.9.1-1"
    assert candidate(box, "nvidia-driver-580") == "580.142-0ubuntu0.24.04.1"
    assert candidate(box, "dkms") == "3.0.11-1"
    assert candidate(box, "nvidia-open") == "(none)"


def test_a_key_with_another_fingerprint_is_refused(lab):
    box = lab.host("ubuntu", cuda_key_fingerprint=None)
    log = lab.refused(box)
    assert (
        f"has the fingerprint {lab.mirror.nvidia_key.fingerprint}, not EB693B3035CD5710E231E123A4B469963BF863CC" in log
    )

    # The right key with a second one smuggled in after it.
    keys = lab.mirror.nvidia_key.armoured + lab.mirror.distro_key.armoured
    lab.mirror.put("two-keys/ubuntu2404/x86_64/3bf863cc.pub", keys)
    settings = {"cuda_mirror": f"{lab.mirror.url}/two-keys", "cuda_key_fingerprint": lab.mirror.nvidia_key.fingerprint}
    assert "It is not trusted" in lab.refused(box, **settings)
    assert "cannot be reached" in lab.refused(box, cuda_mirror=f"{lab.mirror.url}/nothing-here")


def test_conflicting_and_outdated_entries_are_backed_up_and_disabled(lab):
    box = lab.host("ubuntu")
    url = f"{lab.mirror.url}/cuda"
    old_list = f"# ours\r\ndeb [signed-by=/etc/old.gpg] {url}/ubuntu2404/x86_64 /\r\n"
    box.write("/etc/apt/sources.list.d/cuda.list", old_list)
    box.write("/usr/share/keyrings/cuda-archive-keyring.gpg", lab.mirror.distro_key.binary)
    box.write(
        "/etc/apt/sources.list.d/old.sources",
        f"Types: deb\nURIs: {url}/ubuntu2404/x86_64/ {url}/ubuntu2204/x86_64/\nSuites: /\n"
        "Signed-By: /usr/share/keyrings/cuda-archive-keyring.gpg\n\n"
        f"Types: deb\nURIs: {lab.mirror.url}/retired\nSuites: stable\nComponents: main\n",
    )
    assert "Conflicting values" in box.host.run("apt-cache policy").stderr

    run = lab.converge(box, playbook="cuda_repo")
    assert candidate(box, "cuda-toolkit-12-9") == "12.9.1-1"
    assert "trouble with a source in /etc/apt/sources.list.d/old.sources" in run.log
    assert f"\nURIs: {lab.mirror.url}/retired\n" in box.host.file("/etc/apt/sources.list.d/old.sources").content_string
    assert box.sh("cat /var/backups/dlbox/*/etc/apt/sources.list.d/cuda.list | wc -c") == str(len(old_list))


def test_a_working_entry_from_nvidias_keyring_package_is_kept(lab):
    box = lab.host("ubuntu")
    keyring = "/usr/share/keyrings/cuda-archive-keyring.gpg"
    entry = f"deb [signed-by={keyring}] {lab.mirror.url}/cuda/ubuntu2404/x86_64/ /\n"
    box.write(keyring, lab.mirror.nvidia_key.binary)
    box.write("/etc/apt/sources.list.d/cuda-ubuntu2404-x86_64.list", entry)
    box.write(
        "/etc/apt/preferences.d/cuda-repository-pin-600", "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n"
    )

    lab.converge(box, playbook="cuda_repo")
    assert box.host.file("/etc/apt/sources.list.d/cuda-ubuntu2404-x86_64.list").content_string == entry
    assert not box.host.file("/etc/apt/sources.list.d/dlbox-cuda.sources").exists
    assert candidate(box, "nvidia-driver-580") == "580.142-0ubuntu0.24.04.1"


def test_the_proxy_carries_nvidias_repository_only(lab):
    # Nothing listens on that port: only the proxy can answer for it.
    box = lab.host("ubuntu", cuda_mirror="http://localhost:9/cuda", proxy=lab.mirror.url, tensorflow=False)
    lab.mirror.requests.clear()
    lab.converge(box, playbook="toolkit")
    proxied = [request for request in lab.mirror.requests if request.startswith("http")]
    assert "cuda-toolkit-12-9" in box.packages()
    assert {"3bf863cc.pub", "InRelease"} <= {request.rpartition("/")[2] for request in proxied}
    assert all(request.startswith("http://localhost:9/cuda/") for request in proxied)


@pytest.mark.parametrize("form", ["line of spaces", "quoted"])
def test_sources_are_read_as_apt_reads_them(lab, form):
    box = lab.host("ubuntu", tensorflow=False)
    path, url = "/etc/apt/sources.list.d/ubuntu.sources", f"{lab.mirror.url}/ubuntu"
    if form == "quoted":
        key = '[signed-by="/usr/share/keyrings/ubuntu-archive-standin.gpg"]'
        box.sh(f"rm {path}")
        box.write("/etc/apt/sources.list", "".join(f'deb {key} "{url}" "noble{x}" main\n' for x in ("", "-updates")))
    else:
        stanza = box.sh(f"cat {path}")
        box.write(path, f"{stanza}\n  \n{stanza.replace(' restricted universe multiverse', '')}\n")
    lab.converge(box, playbook="driver", driver_source="distro")
    assert box.loaded("libcuda.so.1") == "580.142"


def test_no_stack_is_chosen_while_a_source_is_down(lab):
    # Nothing listens on that port, so no vendor's site is contacted.
    box = lab.host("debian", tensorflow=False, cuda_mirror=None, proxy="http://127.0.0.1:9")
    said = lab.refused(box)
    assert "would stay for good" in said and "dlbox_cuda_repo = False" in said

    box = lab.host("ubuntu", tensorflow=False)
    box.sh("sed -i -E 's#//[^/]+/#//127.0.0.1:9/#' /etc/apt/sources.list.d/ubuntu.sources; rm /var/lib/apt/lists/*_*")
    assert "The distribution's archive does not answer" in lab.refused(box)


def test_an_archive_that_is_down_has_not_dropped_the_driver(lab):
    box = lab.provisioned()
    box.sh("sed -i -E 's#//[^/]+/#//127.0.0.1:9/#' /etc/apt/sources.list.d/ubuntu.sources")
    said = lab.dlbox("freeze", box).ok().log
    assert "can still get Driver 580.142 is not known" in said and "has left its archive" not in said
