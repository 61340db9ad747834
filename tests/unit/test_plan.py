"""The plan, through `dlbox plan` with no host."""

import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from dlbox import catalog, versions
from dlbox.cli import main


def invoke(cards, *flags):
    arguments = [part for card in cards for part in ("--gpu", card)]
    return CliRunner().invoke(main, ["plan", *arguments, *flags, "--json"], catch_exceptions=False)


def plan(cards, system="ubuntu24.04", *flags):
    result = invoke(cards, "--os", system, *flags)
    answer = json.loads(result.stdout)
    assert result.exit_code == (0 if answer["ok"] else 1) and answer["reasons"]
    return answer


def brief(answer):
    driver, framework = answer["driver"], answer["tensorflow"]
    return f"{driver['branch']} {driver['module']} {answer['cuda']} {answer['cudnn']} {' '.join(framework.values())}"


@pytest.mark.parametrize(
    ("cards", "system", "flags", "expected"),
    [
        (["10de:1b06", "Titan V"], "ubuntu24.04", "", "580 proprietary 12.9 9.10 2.22.1 wheel"),
        (["GTX 1080"], "debian13", "", "550 proprietary 12.4 9.10 2.22.1 wheel"),
        (["GTX 1080"], "ubuntu26.04", "", "580 proprietary 12.4 9.10 2.22.1 wheel"),
        (["RTX 4090"], "ubuntu24.04", "", "595 open 12.9 9.29 2.22.1 wheel"),
        (["RTX 4090"], "debian13", "--cuda 13", "620 open 13.5 9.29 2.22.1 wheel"),
        (["RTX 4090"], "ubuntu22.04", "--tensorflow 2.10", "595 open 11.8 8.9 2.10.1 wheel"),
        (["RTX 5090"], "ubuntu24.04", "", "595 open 12.9 9.29 2.21.0 source"),
        (["RTX 5090"], "debian13", "", "620 open 13.5 9.29 2.21.0 source"),
        (["RTX 5090"], "noble", "--data dlbox_tensorflow_from=wheel", "595 open 12.9 9.29 2.22.1 wheel"),
        (["RTX 4090"], "noble", "--data dlbox_tensorflow_from=source", "595 open 12.9 9.29 2.21.0 source"),
        (["GTX 970"], "ubuntu22.04", "", "580 proprietary 12.9 9.10 2.16.2 wheel"),
        (["K80"], "ubuntu22.04", "", "470 proprietary 11.7 8.7 2.14.1 wheel"),
        (["GTX 970"], "ubuntu14.04", "--cuda 7.5 --tensorflow 0.8", "384 proprietary 7.5 4.0 0.8.0 wheel"),
        (["GTX 1080"], "ubuntu14.04", "--tensorflow 0.8", "384 proprietary 8.0 5.1 0.8.0 source"),
        (["Titan V", "GTX 1060"], "ubuntu16.04", "--tensorflow 1.4.1", "384 proprietary 9.0 7.6 1.4.1 source"),
    ],
)
def test_stacks(cards, system, flags, expected):
    assert brief(plan(cards, system, *flags.split())) == expected


@pytest.mark.parametrize(
    ("card", "system", "flags", "version", "words"),
    [
        (
            "GTX 970",
            "ubuntu22.04",
            "--jax",
            "0.6.2",
            "CUDA 12 plugin runs on every card and on this driver, with cuDNN 9.10",
        ),
        ("Titan V", "ubuntu24.04", "--jax", "0.12.1", "CUDA 12 plugin"),
        ("RTX 4090", "debian12", "--jax", "0.10.2", "CUDA 12 plugin"),
        ("RTX 4090", "ubuntu24.04", "--jax 0.8", "0.8.3", "CUDA 13 plugin"),
        ("RTX 5090", "ubuntu24.04", "--jax 0.7.0", "0.7.0", "CUDA 12 plugin"),
        ("10de:2901", "ubuntu24.04", "--jax 0.6", None, "can corrupt data"),
        ("10de:2901", "ubuntu22.04", "--jax", "0.12.1", "CUDA 13 plugin"),
        ("RTX 4090", "ubuntu24.04", "--jax 0.4.26", None, "the nearest is 0.4.38"),
        ("K80", "ubuntu22.04", "--jax", None, "needs compute capability 5.2"),
        ("RTX 4090", "ubuntu24.04", "--jax 0.8.9", None, "the nearest is 0.8.3"),
    ],
)
def test_jax(card, system, flags, version, words):
    answer = plan([card], system, "--tensorflow", "no", *flags.split())
    assert words in str(answer["reasons"]) and answer.get("jax") == (version and {"version": version, "from": "wheel"})


@pytest.mark.parametrize("system", ["debian12", "debian13"])
def test_hopper_gets_a_driver_that_compiles_the_wheels_ptx(system):
    answer = plan(["H100"], system)
    assert answer["driver"]["branch"] >= 555 and answer["tensorflow"] == {"version": "2.22.1", "from": "wheel"}
    assert "compiles many of its kernels" in str(answer["reasons"])


def test_what_cannot_work_is_not_planned():
    forced = ("--data", "dlbox_tensorflow_from=wheel")
    assert not plan(["RTX 5090"], "noble", "--tensorflow", "2.20", *forced)["ok"]
    assert "XLA" in str(plan(["RTX 5090"], "noble", *forced)["reasons"])
    source = ("--tensorflow", "2.19", "--data", "dlbox_tensorflow_from=source")
    assert plan(["RTX 4090"], "noble", *source)["build"]["compiler"] == "nvcc 12.5.1 with Clang 17"
    assert "glibc" in str(plan(["RTX 4090"], "debian13", *source)["reasons"])


def test_what_a_build_uses():
    old = plan(["Titan V", "GTX 1060"], "ubuntu16.04", "--tensorflow", "1.4.1")["build"]
    assert (old["cuda"], old["compute_capabilities"]) == ("9.0", ["6.1", "7.0"])
    assert versions.between(old["bazel"], None, "0.8.1")
    assert "it wants cuDNN 4, and the GTX 1080 needs cuDNN 5" in str(
        plan(["GTX 1080"], "trusty", "--tensorflow", "0.8")
    )
    new = plan(["RTX 5090"])
    assert new["build"]["compiler"] == "nvcc 12.9.1 with a downloaded Clang"
    assert "no code for the RTX 5090" in new["reasons"][-1] and "hours" in new["reasons"][-1]
    assert plan(["RTX 4090"])["build"] is None


@pytest.mark.parametrize(
    ("cards", "system", "flags", "said"),
    [
        (["GTX 1080 Ti", "RTX 5090"], "noble", "", "needs the proprietary module, and the RTX 5090 needs the open"),
        (["K80", "RTX 4090"], "noble", "", "needs driver 470 or older"),
        (["Titan V"], "noble", "--cuda 13.0", "CUDA 12.9 is the last that can target the TITAN V"),
        (["Titan V"], "noble", "--cudnn 9.14", "cuDNN 9.10 is the last with code for the TITAN V"),
        (["Titan V"], "noble", "--data dlbox_driver=595", "580 is the last driver branch"),
        (["Titan V"], "noble", "--torch 2.16", "no code for the TITAN V"),
        (["RTX 5090"], "noble", "--cuda 12.6", "needs CUDA 12.8 or newer"),
        (["RTX 5090"], "noble", "--data dlbox_driver_module=proprietary", "needs the open module"),
        (["RTX 4090"], "noble", "--cuda 12.7", "no such CUDA (the nearest is 12."),
        (["RTX 4090"], "noble", "--cuda 13.0 --cudnn 9.3", "No cuDNN 9.3 on offer fits CUDA 13.0"),
        (["RTX 4090"], "noble", "--tensorflow 2.15 --data dlbox_python=3.12", "needs Python 3.9 to 3.11"),
        (["RTX 5090"], "noble", "--tensorflow 2.18", "it builds with CUDA 12.5, and the RTX 5090 needs CUDA 12.8"),
        (["GTX 1080"], "trusty", "--tensorflow 0.8 --data dlbox_tensorflow_from=wheel", "it wants cuDNN 4"),
        (["RTX 4090"], "noble", "--data dlbox_driver=581", "dlbox_driver asks for 581; the nearest is 580"),
        (
            ["RTX 4090"],
            "noble",
            "--cudnn 99",
            "dlbox_cudnn asks for 99, but dlbox knows no such cuDNN (the nearest is 9.",
        ),
        (["RTX 4090"], "noble", "--cudnn 9.77", "The nearest is 9.29"),
        (["RTX 4090"], "noble", "--cuda 21.8", "The nearest to dlbox_cuda is 13.5"),
        (["RTX 4090"], "noble", "--tensorflow 22.0", "dlbox_tensorflow asks for 22.0, but dlbox knows no such release"),
        (["RTX 4090"], "noble", "--torch 1.4", "(the nearest is 1.7.1)"),
        (["RTX 4090"], "Pop!_OS 22.04", "", "This is Pop!_OS, which dlbox does not support"),
        (["RTX 4090"], "noble", "--data dlbox_driver=False", "no NVIDIA driver is installed"),
        (["K80"], "debian13", "", "No driver on offer for debian13"),
        (["10de:3340"], "noble", "", 'dlbox_compute_capabilities = {"10de:3340": "X.Y"}'),
    ],
)
def test_conflicts(cards, system, flags, said):
    answer = plan(cards, system, *flags.split())
    assert not answer["ok"] and said in answer["reasons"][0]


def test_pytorch_follows_the_cards_and_the_driver():
    assert plan(["GTX 1080"], "noble", "--torch")["torch"] == {"version": "2.14.1", "from": "wheel"}
    assert plan(["RTX 5090"], "noble", "--torch")["torch"]["version"] == "2.16.0"
    assert "Its CUDA 12.6 wheel" in plan(["RTX 4090"], "debian13", "--torch")["reasons"][-1]


def test_the_host_compiler_is_one_that_nvcc_accepts():
    assert plan(["RTX 4090"], "debian13")["host_compiler"] == "g++-13"
    assert plan(["RTX 4090"], "noble")["host_compiler"] == "g++-13"


def test_a_setting_supplies_an_unknown_card():
    answer = plan(["10de:3340"], "noble", "--data", 'dlbox_compute_capabilities={"10de:3340": "12.0"}')
    assert (answer["compute_capabilities"], answer["driver"]["module"]) == (["12.0"], "open")


def test_names_in_any_spelling():
    expected = plan(["10de:2684"])
    for card in ("rtx4090", "GeForce RTX 4090", "NVIDIA GeForce RTX 4090", "4090", "10DE:2684"):
        for system in ("Ubuntu 24.04", "ubuntu2404", "noble", "Ubuntu 24.04.3 LTS", "Linux Mint 22.1"):
            assert plan([card], system) == expected
    assert plan(["4090"], "Debian GNU/Linux 12 (bookworm)") == plan(["4090"], "debian12")


def test_a_card_too_old_for_every_branch_is_not_blamed_on_its_module():
    assert "470 is the last driver branch" in " ".join(plan(["Tesla K80"], "debian14")["reasons"])


def test_bad_usage_exits_2():
    for cards, flags, said in (
        (["RTX 4099"], [], "Did you mean RTX 4090?"),
        (["4090"], ["--os", "fedora"], "is not one of"),
        (["4090"], ["--os", ""], "is not one of"),
        (["4090"], ["--os", "ubunutu26.04"], "Did you mean ubuntu26.04?"),
        (["4090"], ["--cuda", "latest"], "must be a version"),
        (["4090"], ["inventory.py"], "either an INVENTORY"),
    ):
        result = invoke(cards, *flags)
        assert (result.exit_code, result.stdout) == (2, "") and said in result.stderr


@settings(derandomize=True, max_examples=100, deadline=None, suppress_health_check=[HealthCheck.filter_too_much])
@given(
    cards=st.lists(st.sampled_from(sorted(catalog.models())), min_size=1, max_size=2),
    system=st.sampled_from([row.name for row in catalog.os_releases()]),
    cuda=st.none() | st.sampled_from([row.version for row in catalog.cuda_releases()]),
    framework=st.none() | st.sampled_from([row.version for row in catalog.tensorflow_releases()]),
)
def test_whatever_it_returns_meets_every_constraint(cards, system, cuda, framework):
    flags = [*(["--cuda", cuda] if cuda else []), *(["--tensorflow", framework] if framework else [])]
    answer = plan(cards, system, *flags)
    assume(answer["ok"])
    branch, library = answer["driver"]["branch"], catalog.cudnn_range(answer["cudnn"])
    toolkit = catalog.cuda_release(answer["cuda"])
    assert cuda in (None, answer["cuda"]) and framework in (None, answer["tensorflow"]["version"])
    assert branch >= toolkit.oldest_driver
    assert int(answer["host_compiler"][4:]) <= toolkit.gcc
    assert versions.between(answer["cuda"], library.first_cuda, library.last_cuda)
    release = next(row for row in catalog.tensorflow_releases() if row.version == answer["tensorflow"]["version"])
    for card in map(catalog.capability_of, cards):
        assert card.first_driver <= branch <= (card.last_driver or branch)
        assert answer["driver"]["module"] in card.modules
        assert versions.between(answer["cuda"], card.first_cuda, card.last_cuda)
        assert versions.between(card.cc, library.first_cc, library.last_cc)
        if answer["tensorflow"]["from"] == "wheel":
            assert any(0 <= float(card.cc) - sm / 10 < 1 and sm // 10 == int(float(card.cc)) for sm in release.sass)


WHEEL = "https://example.org/tensorflow-2.21.0%2Blab-cp311-cp311-linux_x86_64.whl#sha256=" + "ab" * 32


def test_a_plan_that_needs_a_build_says_how_to_do_without_and_both_ways_work():
    (reason,) = (one for one in plan(["RTX 5090"])["reasons"] if one.startswith("TensorFlow"))
    assert "dlbox_tensorflow_wheel" in reason and "dlbox_tensorflow = False" in reason
    assert plan(["RTX 5090"], "noble", "--tensorflow", "no")["build"] is None
    given = plan(["RTX 5090"], "noble", "--data", f"dlbox_tensorflow_wheel={WHEEL}")
    assert (given["build"], given["tensorflow"]) == (None, {"version": "2.21.0", "from": "given"})
    assert "TensorFlow 2.21.0 on Python 3.11" in str(given["reasons"])
    assert brief(plan(["RTX 5090"], "noble", "--tensorflow", "2.22")).endswith("2.22.1 source")


@pytest.mark.parametrize(
    ("wheel", "other", "said"),
    [
        (WHEEL.partition("#")[0], "dlbox_torch=no", "a download needs a checksum"),
        (WHEEL, f"dlbox_tensorflow_sha256={'cd' * 32}", "differ"),
        (WHEEL.replace("x86_64", "aarch64"), "dlbox_torch=no", "not for Linux on x86-64"),
        (WHEEL.replace("linux", "manylinux_2_41"), "dlbox_torch=no", "newer glibc"),
        (WHEEL.replace("tensorflow-", "torch-"), "dlbox_torch=no", "a wheel of torch"),
        ("tensorflow (1).whl", "dlbox_torch=no", "not a wheel's name"),
        (WHEEL.replace(".whl", "%20(1).whl"), "dlbox_torch=no", "no spaces or brackets"),
        ("tf.whl", "dlbox_torch=no", "not a wheel's name"),
        (WHEEL[:-1], "dlbox_torch=no", "64 hexadecimal digits"),
        (WHEEL.rpartition("/")[2], "dlbox_torch=no", "only a URL takes #sha256="),
        (WHEEL, "dlbox_python=3.12", "it needs Python 3.11"),
        (WHEEL, "dlbox_tensorflow=v2.20", "dlbox_tensorflow asks for 2.20"),
        (WHEEL, "dlbox_tensorflow_ref=v2.21.0", "dlbox_tensorflow_ref asks for a build"),
    ],
)
def test_a_wheel_that_cannot_do_is_refused_by_its_name(wheel, other, said):
    answer = plan(["RTX 5090"], "noble", "--data", f"dlbox_tensorflow_wheel={wheel}", "--data", other)
    assert not answer["ok"] and said in answer["reasons"][0]


def test_a_pinned_cudnn_may_not_be_older_than_the_one_compiled_against():
    pins = 'dlbox_python_packages={"tensorflow": ["nvidia_cudnn_cu12==9.8.0.87"]}'
    assert "compiled against cuDNN 9.10.2" in plan(["RTX 5090"], "noble", "--data", pins)["reasons"][0]


@pytest.mark.parametrize("card", ["RTX 4090", "GTX 1080 Ti", "RTX 5090", "H100"])
@pytest.mark.parametrize("system", ["ubuntu22.04", "ubuntu24.04", "debian12"])
def test_pytorch_comes_with_an_nvcc_that_builds_its_extensions(card, system):
    reasons = " ".join(plan([card], system, "--torch")["reasons"])
    (of_torch,) = re.findall(r"Its CUDA (\d+)\.\d+ wheel", reasons)
    assert of_torch in re.findall(r"CUDA (\d+)\.\d+: ", reasons), reasons


@pytest.mark.parametrize(("version", "cuda"), [("1.13.1", "11.7"), ("1.12", "11.6")])
def test_an_old_pytorch_gets_the_build_that_has_code_for_the_card(version, cuda):
    assert f"Its CUDA {cuda} wheel" in plan(["RTX 4090"], "noble", "--torch", version)["reasons"][-1]


@pytest.mark.parametrize("card", ["GB10", "GH200"])
def test_an_arm_machine_gets_its_frameworks_on_its_vendors_driver(card):
    answer = plan([card], "ubuntu24.04", "--torch", "--jax")
    assert answer["torch"] and answer["jax"] and not answer["tensorflow"]
    assert "has no CUDA on Arm" in answer["reasons"][0] and "left alone" in answer["reasons"][1]
    for pin in (["--torch", "2.10"], ["--tensorflow", "2.21"]):
        assert "no CUDA on Arm" in plan([card], "ubuntu24.04", *pin)["reasons"][0]


@pytest.mark.parametrize(("today", "branch"), [("2026-12-29", 595), ("2027-04-01", 580)])
def test_a_branch_with_support_comes_before_a_newer_one(monkeypatch, today, branch):
    monkeypatch.setenv("DLBOX_TODAY", today)
    assert plan(["RTX 4090"])["driver"]["branch"] == branch


@pytest.mark.parametrize(
    ("system", "flags", "label"),
    [
        ("noble", "--torch 2.17", "PyTorch 2.17.0"),
        ("noble", "--jax 0.13", "JAX 0.13.0"),
        ("noble", "--tensorflow 2.23", "TensorFlow 2.23.0"),
        ("Ubuntu 26.10", "--tensorflow 2.22.3", "ubuntu26.10"),
    ],
)
def test_a_release_that_is_newer_than_the_catalog_is_taken_and_labelled(system, flags, label):
    answer = plan(["RTX 4090"], system, *flags.split())
    assert answer["ok"] and any(one.startswith(label) and "dlbox's catalog" in one for one in answer["reasons"])


def test_only_the_driver():
    answer = plan(["RTX 5090"], "noble", "--cuda", "no", "--torch")
    assert answer["driver"] and not any(answer[part] for part in ("cuda", "cudnn", "tensorflow", "torch", "build"))
