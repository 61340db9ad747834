"""Which requirements dlbox-venv refuses before anything is resolved, and how it reads them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from dlbox import settings
from dlbox.plan import jax, wheels
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict
from dlbox.records.hardware import Gpu
from dlbox.venv_tool import builds, files, toolchain
from dlbox.venv_tool.fitting import Fitting, Unfit
from dlbox.venv_tool.host import Refusal
from dlbox.venv_tool.uv import Failure, Resolution
from dlbox.venv_tool.wanted import Wanted


def cards(capability):
    return Cards([Gpu(None, None, "card", compute_capability=capability)], settings.load({}))


@pytest.mark.parametrize(
    ("capability", "requirement", "is_refused"),
    [
        ("6.1", "torch==2.9.1+cu130", True),
        ("6.1", "Torch == 2.8.0+cu129", True),
        ("6.1", "torch==2.6.0+cu126", False),
        ("6.1", "torch==2.16.0+cpu", False),
        ("12.0", "torch==2.5.1+cu121", True),
        ("12.0", "torch==1.12.1+cu113", True),
        ("12.0", "torch==2.8.0+cu129", False),
        ("8.9", "torch==1.12.1+cu113", False),
        ("5.2", "tensorflow[and_cuda]", False),
        ("5.2", "tensorflow[and-cuda]<2.17", False),
        ("5.2", "tensorflow[and-cuda]~=2.16.1", False),
        ("5.2", "tensorflow[and-cuda]>=2.18", True),
        ("12.0", "tensorflow[and-cuda]", True),
        ("3.7", "jax[k8s,cuda12]>=0.8", True),
        ("3.7", "jax[cuda12]; sys_platform == 'darwin'", False),
    ],
)
def test_a_requirement(monkeypatch, capability, requirement, is_refused):
    assert bool(refusal(monkeypatch, capability, requirement)) == is_refused


def refusal(monkeypatch, capability, requirement):
    """Why the requirement is unfit, or None. The table of builds stays that of this card for the rest of the test."""
    monkeypatch.setattr(builds, "host_setting", wheels.table(cards(capability), 580).get)
    builds.builds_of.cache_clear()
    (wanted := Wanted()).add(requirement, Path(), "The test")
    try:
        Fitting(wanted, "3.12", None).refuse_unfit_pins()
    except Unfit as unfit:
        return unfit


@pytest.mark.parametrize(
    ("capability", "requirement", "nearest"),
    [
        ("12.0", "torch==2.0.1", ["torch==2.7.1"]),
        ("12.0", "torch<2", ["torch==2.7.1"]),
        ("9.0", "torch==1.13.1", ["torch==2.0.1"]),
        ("8.9", "torch==1.12.1+cu102", ["torch==1.12.1"]),
        ("8.9", "torch==1.4.0", ["torch==1.7.1"]),
        ("6.1", "torch>=2.15", ["torch==2.14.1"]),
        ("6.1", "tensorflow==1.15", ["tensorflow==2.2.3"]),
    ],
)
def test_a_refusal_names_the_nearest_version_that_runs(monkeypatch, capability, requirement, nearest):
    assert refusal(monkeypatch, capability, requirement).alternatives == nearest


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    files.read(wanted := Wanted(), tmp_path / name)
    return wanted


@pytest.mark.parametrize(
    "content",
    [
        "torch==2.0.1\nnumpy>=1.2\n",
        "torch==2.0.1\r\nnumpy>=1.2".encode("utf-16"),
        "\ufeff# ours\r\n torch == 2.0.1  # pinned\r\n\r\nnumpy\\\r\n>=1.2.*\r\npkg-resources==0.0.0",
        "--extra-index-url https://download.pytorch.org/whl/cu118\npytorch==2.0.1\n-r more.txt",
        "pip3 install torch==2.0.1 'numpy>=1.2' --index-url https://download.pytorch.org/whl/cu118",
        "pip install -U --no-cache-dir torch==2.0.1 --timeout 60 'numpy>=1.2'",
        "pip3 install --index-url https://download.pytorch.org/whl/cu118 --pre torch==2.0.1 -r more.txt",
        "--pre torch==2.0.1\n-U numpy>=1.2",
        "pip install --force --no-cache torch==2.0.1 -Ur more.txt",
        "--user torch==2.0.1\n-U --pre -q numpy>=1.2",
        "torch==2.0.1 -f https://download.pytorch.org/whl/torch_stable.html\nnumpy>=1.2\npython>=3.8",
    ],
)
def test_requirements_as_people_write_them(tmp_path, content):
    (tmp_path / "more.txt").write_text("numpy>=1.2")
    wanted = read(tmp_path, "requirements.txt", content)
    assert [one.text for one in wanted.packages] == ["torch==2.0.1", "numpy>=1.2"]
    assert not (wanted.index or wanted.extra_indexes or wanted.options)


def test_a_folder_after_a_switch_keeps_its_space(tmp_path):
    wanted = read(tmp_path, "a.txt", "--no-index --find-links ./my wheels\ntorch")
    assert [one.text for one in wanted.packages] == ["torch"] and "my%20wheels" in str(vars(wanted))


def test_no_option_of_the_real_pip_loses_a_package_or_makes_one_of_its_value(tmp_path):
    usage = subprocess.check_output([sys.executable, "-m", "pip", "install", "--help"], text=True)
    options = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)( <)?", usage)
    assert len(options) > 50
    (tmp_path / "value").touch()
    for option, takes_a_value in (one for one in options if one[0] != "--editable"):
        line = f"pip install {option} value torch" if takes_a_value else f"{option} torch"
        assert [one.text for one in read(tmp_path, "a.txt", line).packages] == ["torch"], line


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "numpy\nsome words here\n", "a.txt, line 2, has 'some words here'"),
        ("a.txt", 'pip install "torch', "line 1, has a quotation mark"),
        ("a.txt", "pip install --torch-backend auto torch", "line 1, .* --torch-backend not recognized"),
        ("a.txt", "-r a.txt", "leads back"),
        ("a.txt", "-r b.txt", "Cannot read .*b.txt"),
        ("a.txt", "x" * 6_000_000, "over 5 MiB"),
        ("a.toml", "[project", "not valid TOML"),
        ("a.toml", "[tool.black]", "lists no dependencies"),
        ("a.yml", "name: x", "no list of dependencies"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_used_is_named_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, name, content)


def test_conda_and_poetry(tmp_path):
    text = "channels: [pytorch]\ndependencies:\n- python=3.10\n- pytorch::pytorch=1.12.1=py3.10_cuda11.3\n"
    text += "- cudatoolkit=11.3\n- _libgcc_mutex=0.1=main\n- ffmpeg=4.3=h1\n- scipy >=1.7\n- pip:\n  - einops==0.3\n"
    wanted = read(tmp_path, "environment.yml", text)
    assert [one.text for one in wanted.packages] == ["torch==1.12.1.*", "einops==0.3"]
    assert (str(wanted.python), wanted.favourite_build, wanted.conda) == (
        "==3.10.*",
        "cu113",
        ["ffmpeg=4.3", "scipy>=1.7"],
    )

    text = '[tool.poetry.dependencies]\npython = "^3.9"\ntorch = {version = "~2.1.0"}\ntimm = "^0.9.2"\nsix = "*"\n'
    wanted = read(tmp_path, "pyproject.toml", text)
    assert [one.text for one in wanted.packages] == ["torch<2.2,>=2.1.0", "timm<0.10,>=0.9.2", "six"]
    assert "3.12" in wanted.python and "3.8" not in wanted.python


@pytest.mark.parametrize(("python", "without", "first"), [("3.13", "0.4.33", "0.4.34"), ("3.14", "0.7.0", "0.7.1")])
def test_a_python_that_came_partway_through_a_series_of_jax(python, without, first):
    assert jax.fitting(cards("8.9"), 580, python, first).version == first
    with pytest.raises(Conflict, match=f"None is for Python {python}"):
        jax.fitting(cards("8.9"), 580, python, without)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "torch=2.0.1+cu118=pypi_0\nsix=1.16.0=pypi_0", ["torch==2.0.1+cu118", "six==1.16.0"]),
        ("a.txt", "./win.whl; sys_platform == 'win32'\nown @ file:///gone ; os_name == 'nt'", []),
        ("a.txt", "torch==2.0.1; sys_platform=='linux'", ['torch==2.0.1; sys_platform == "linux"']),
        ("a.txt", "six==1.16.0 torch==2.0.1 --pre", ["six==1.16.0", "torch==2.0.1"]),
        ("a.txt", "./ops; python_version < '3.9'", ["HERE/ops ; python_version < '3.9'"]),
        ("a.txt", "ops @ file:ops ; python_version < '3.9'", ["ops @ HERE/ops ; python_version < '3.9'"]),
        ("a.yml", "dependencies: [cuda-python, 'timm >=0.6, <1']", ["cuda-python", "timm<1,>=0.6"]),
        (
            "a.yml",
            "dependencies: ['pytorch==2.0.*', 'timm>=0.6.*', 'flax!=0.7.*']",
            ["torch==2.0.*", "timm>=0.6", "flax!=0.7.*"],
        ),
        (
            "a.toml",
            """[tool.poetry.dependencies]
            clip = {git = "git@example.org:lab/clip.git", rev = "v1"}
            ops = {path = "ops", develop = true}
            torch = [{version = "2.1.0", platform = "darwin"}, {version = "2.2.0", python = ">=3.9"}]
            """,
            [
                "clip @ git+ssh://git@example.org/lab/clip.git@v1",
                "-e HERE/ops",
                'torch==2.1.0; sys_platform == "darwin"',
                'torch==2.2.0; python_version >= "3.9"',
            ],
        ),
        (
            "a.toml",
            """[project]
            dependencies = ["My_Clip[all]>=1", "torch"]
            [tool.uv.sources]
            my-clip = {git = "https://example.org/clip", tag = "v1"}
            torch = {index = "pytorch"}
            """,
            ["My_Clip[all] @ git+https://example.org/clip@v1", "torch"],
        ),
        (
            "a.toml",
            '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = "more.txt"}',
            ["-e HERE", "torch==2.0.1"],
        ),
    ],
)
def test_no_requirement_is_lost_or_changed_in_the_reading(tmp_path, name, content, texts):
    (tmp_path / "ops").mkdir()
    for file in ("ops/setup.py", "pyproject.toml", "more.txt"):
        (tmp_path / file).write_text("torch==2.0.1")
    wanted = read(tmp_path, name, content)
    assert [one.text.replace(tmp_path.as_uri(), "HERE") for one in wanted.packages] == texts


def test_the_constraints_of_a_file_of_constraints_count(tmp_path):
    (tmp_path / "c.txt").write_text("numpy<2\n-c more.txt")
    (tmp_path / "more.txt").write_text("six==1.16.0")
    assert read(tmp_path, "a.txt", "-c c.txt").constraints == ["numpy<2", "six==1.16.0"]


def test_a_users_own_file_under_the_name_of_the_record_is_kept(tmp_path):
    (tmp_path / "cuda.json").write_text("mine")
    assert toolchain.recorded(tmp_path) is None
    with pytest.raises(Refusal, match="is a file of yours"):
        toolchain.keep(tmp_path, {})
    assert (tmp_path / "cuda.json").read_text() == "mine"


def test_only_cudas_own_libraries_are_left_out_of_a_conda_file(tmp_path):
    wanted = read(tmp_path, "a.yml", "dependencies: [libcurl, libcublas, libnpp, 'numpy>=1.20, <2']")
    assert wanted.conda == ["libcurl", "numpy>=1.20,<2"]


def test_a_url_is_refused_without_its_password(tmp_path):
    with pytest.raises(Refusal, match=r"^https://\*\*\*@example.org/r.txt is a URL"):
        read(tmp_path, "a.txt", "-r https://ada:secret@example.org/r.txt")


def test_old_cards_get_no_pytorch_that_is_newer_than_the_table(monkeypatch):
    refusal(monkeypatch, "6.1", "torch")
    (wanted := Wanted()).add("torch", Path(), "The test")

    def resolve(request):
        limits = SpecifierSet(",".join(one[len("torch") :] for one in request.constraints if one.startswith("torch")))
        return Resolution(request, {"torch": next(limits.filter(["2.99.0", "2.14.1+cu126"]))})

    monkeypatch.setenv("DLBOX_TORCH_MIRROR", "http://localhost")
    assert Fitting(wanted, "3.12", resolve).find().versions == {"torch": "2.14.1+cu126"}


def test_an_index_that_does_not_answer_is_named_and_no_command_leads_back_to_it(monkeypatch):
    refusal(monkeypatch, "8.9", "torch")
    (wanted := Wanted()).add("torch==1.7.1", Path(), "The test")

    def resolve(request):
        if request.torch_index:
            raise Failure("error: Failed to fetch")
        return Resolution(request, {"torch": "1.7.1"})

    monkeypatch.setenv("DLBOX_TORCH_MIRROR", "http://localhost")
    with pytest.raises(Failure, match="at http://localhost/cu110, which does not answer"):
        Fitting(wanted, "3.9", resolve).find()
