import subprocess

import pytest

from lab import command

pytestmark = pytest.mark.gpu


def shell(script):
    return subprocess.run(script, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def fact(name):
    return next(iter(command("pyinfra", "--json", "@local", "fact", f"facts.{name}").ok().json.values()))["@local"]


def deploy(playbook, flag):
    run = command("pyinfra", "--json", flag, "--data", "dlbox_tensorflow=false", "@local", f"deploys/{playbook}.py")
    print(run.log)
    return run.ok()


def test_the_facts_agree_with_nvidia_smi():
    fields = "name,compute_cap,memory.total,uuid,vbios_version,power.limit,driver_version,pcie.link.width.current"
    rows = shell(f"nvidia-smi --query-gpu={fields} --format=csv,noheader,nounits").splitlines()
    driver = fact("Driver")
    links = [device for device in fact("PcieLanes") if device["kind"] == "gpu"]
    print(driver, links, fact("Bios"), fact("Cuda"))
    for row, gpu, device in zip(rows, fact("Gpus"), links, strict=True):
        assert row.split(", ") == [
            *(gpu["model"], gpu["compute_capability"], str(gpu["memory_mib"]), gpu["uuid"], gpu["vbios"]),
            *(f"{gpu['power_limit_w']:.2f}", driver["loaded"], str(device["hops"][0]["width"])),
        ]
    assert driver["library"] == driver["loaded"]


def test_the_doctor_finds_no_error_on_a_healthy_card():
    findings = command("dlbox", "doctor", "@local", "--drift", "--json", "--data", "dlbox_tensorflow=false").json
    assert [one for one in findings["hosts"]["@local"]["findings"] if one["severity"] == "error"] == []


def test_the_stack_is_adopted_and_converges_without_a_network(tmp_path):
    packages = shell("dpkg-query -W")
    assert not [name for name in deploy("dl_box", "--dry").changed if "driver" in name or "toolkit" in name]
    for playbook in ("toolkit", "cudnn", "loader"):
        deploy(playbook, "-y")
        assert deploy(playbook, "-y").changed == []
    assert shell("dpkg-query -W") == packages

    (tmp_path / "check.cu").write_text(
        "#include <cudnn.h>\n"
        "int main() { cudnnHandle_t h; return cudnnCreate(&h) || cudnnGetVersion() != CUDNN_VERSION; }\n"
    )
    shell(f"cd {tmp_path} && /usr/local/cuda/bin/nvcc check.cu -lcudnn -o check && env -u LD_LIBRARY_PATH ./check")
    assert shell("readlink /usr/local/cuda/include/cudnn.h").startswith("/usr/include/")
