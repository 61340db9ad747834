"""What is sent to a host, where testing it needs no host."""

import ast
import io
import shlex
import subprocess
import zipfile

import pytest

from dlbox import programs
from dlbox.remote.script import Script, login_apart, parameters, source
from shared import ROOT


def test_arguments_stay_words():
    words = ["a b", "$(false)", "'\"`", "", "line\nbreak"]
    inner = Script("read/script", script=f"printf '<%s>' {shlex.join(words)}")
    said = subprocess.run(["sh"], input=Script("change/in-turn", inner).text, capture_output=True, text=True).stdout
    assert said == "".join(f"<{word}>" for word in words) + "\nstatus 0\n"


@pytest.mark.parametrize(
    ("login", "user", "password"), [("ada:p%40ss%27%5Cn", "ada", "p@ss'\\n"), ("token:x", "token", "x")]
)
def test_git_gets_a_login_from_the_environment_for_its_own_server_alone(login, user, password):
    address, *rest = login_apart(f"https://{login}@git.example.org:8443/lab/demo.git").values()
    assert address == "https://git.example.org:8443/lab/demo.git"

    def ask(url):
        script = f"{source('lib/git-login')}git_login {shlex.join(rest)}; echo url={url} | git credential fill"
        environment = {"PATH": "/usr/bin:/bin", "GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(["sh"], input=script, capture_output=True, text=True, env=environment).stdout

    assert f"username={user}\npassword={password}\n" in ask(address)
    assert ask("https://other.example.org/demo.git") == ""


@pytest.mark.parametrize("stored", ["", "https://ada:own@git.example.org\n"])
def test_a_user_alone_may_be_a_token_and_the_owners_helper_still_counts(tmp_path, stored):
    address, *rest = login_apart("https://ada@git.example.org/demo.git").values()
    (tmp_path / ".git-credentials").write_text(stored)
    (tmp_path / ".gitconfig").write_text("[credential]\nhelper = store\n")
    script = f"{source('lib/git-login')}git_login {shlex.join(rest)}; echo url={address} | git credential fill"
    environment = {"PATH": "/usr/bin:/bin", "GIT_TERMINAL_PROMPT": "0", "HOME": str(tmp_path)}
    said = subprocess.run(["sh"], input=script, capture_output=True, text=True, env=environment).stdout
    assert "ada" not in address and f"username=ada\npassword={'own' if stored else ''}\n" in said


@pytest.mark.parametrize("name", ["trial", "loading"])
def test_the_check_of_an_environment_keeps_to_python_3_6(name):
    tree = ast.parse((ROOT / f"src/dlbox/venv_tool/{name}.py").read_text(), feature_version=(3, 6))
    assert "__future__" not in [node.module for node in tree.body if isinstance(node, ast.ImportFrom)]


def test_every_line_of_a_script_reaches_the_host():
    folder = ROOT / "src/dlbox/remote"
    for path in folder.rglob("*.sh"):
        sent = source(str(path.relative_to(folder).with_suffix(""))).splitlines()
        written = [line for line in path.read_text().splitlines()[1:] if not line.startswith(". lib/")]
        assert [line for line in written if line not in sent] == [], path


# What each function or field that is spread into a call stands for.
SPREAD = {
    "login_apart": {"url", "server", "user", "password"},
    **{name: {"url", "apt_conf", "netrc"} for name in ("download_arguments", "arguments", "fetch")},
    "self.request": {"pins", "verb", "packages"},
    "limits": {"byte_limit", "time_limit"},
}


def calls_of_scripts():
    for path in (ROOT / "src").rglob("*.py"):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            kind = ast.unparse(call.func)
            if kind in ("Script", "Probe") and isinstance(call.args[0], ast.Constant):
                given = {one.arg for one in call.keywords if one.arg} - {"extra_seconds"}
                for spread in (one.value for one in call.keywords if not one.arg):
                    given |= SPREAD[ast.unparse(getattr(spread, "func", spread))]
                yield ("read/" if kind == "Probe" else "") + call.args[0].value, given


def test_every_call_gives_a_script_the_arguments_that_it_declares():
    calls = list(calls_of_scripts())
    for name, given in calls:
        # A project's script is given its mode when it is checked or applied.
        assert given in (parameters(name), parameters(name) - {"mode"} if name.startswith("project/") else None), name
    folder = ROOT / "src/dlbox/remote"
    scripts = {str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.sh")}
    unused = {name for name in scripts - dict(calls).keys() if not name.startswith(("lib/", "boot/"))}
    assert unused == {"project/activate", "project/samples", "installed/login-message"}  # which are sent as text


def test_the_users_commands_and_their_libraries_keep_to_python_3_8():
    for content in (programs.user_command({}), programs.user_libraries(), programs.hold_command()):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in (name for name in archive.namelist() if name.endswith(".py")):
                ast.parse(archive.read(name), name, feature_version=(3, 8))
