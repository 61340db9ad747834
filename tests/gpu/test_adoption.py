"""dlbox reads and adopts the driver, CUDA and cuDNN that this machine already has, and respects a real job."""

import subprocess

import pytest

from installed import command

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


def test_the_stack_is_adopted_and_converges_without_a_network(tmp_path):
    packages = shell("dpkg-query -W")
    preview = deploy("dl_box", "--dry").log.partition("--> Preview:")[2].partition("--> Summary:")[0]
    assert "@local:" in preview and "driver:" not in preview and "toolkit:" not in preview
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


def test_a_real_job_is_named_and_holds_up_an_undo(tmp_path):
    flags = ("@local", "--data", "dlbox_tensorflow=false")
    link = shell("realpath /usr/local/cuda") + "/lib64/libcudnn.so"
    shell(f"rm -f {link}")
    deploy("cudnn", "-y")
    (tmp_path / "job.cu").write_text('#include <cstdio>\nint main() { cudaFree(0); puts("up"); fflush(0); getchar(); }')
    shell(f"cd {tmp_path} && /usr/local/cuda/bin/nvcc job.cu -o plasma_sim")
    with subprocess.Popen(tmp_path / "plasma_sim", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        run = command("dlbox", "undo", "-y", *flags)
        print(run.stdout)
        assert run.status == 3 and "deferred" in run.stdout and f"plasma_sim ({job.pid}, of root" in run.stdout
    command("dlbox", "undo", "-y", *flags).ok()
    assert shell(f"ls {link} 2>/dev/null || true") == ""
    deploy("cudnn", "-y")
