"""Making an environment, or making it again, never costs a file of the user's."""

import subprocess
import sys

import pytest

from dlbox.venv_tool import rebuilding, transaction


def make_venv(folder):
    subprocess.run(
        [sys.executable, "-m", "uv", "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


@pytest.fixture
def project(tmp_path):
    """A venv that was made right in a project's folder."""
    make_venv(tmp_path)
    (tmp_path / "CACHEDIR.TAG").unlink()
    (tmp_path / "etc").mkdir()
    for name in ("lib/model.py", "bin/train.sh", "etc/run.yaml", "constraints.txt", "pip.conf", ".gitignore"):
        (tmp_path / name).write_text("# mine")
    return tmp_path


def test_a_rebuild_leaves_the_projects_files_where_they_are(project):
    mine = {path: content for path, content in contents(project).items() if content == b"# mine"}
    with transaction.whole_or_nothing(project, replaces=True) as old:
        assert (project / "lib/model.py").exists() and not list(project.glob("lib/python*"))
        make_venv(project)
        rebuilding.carry_over(old, project)
    assert mine.items() <= contents(project).items() and not (project / "CACHEDIR.TAG").exists()


def test_a_failed_rebuild_keeps_what_was_saved_meanwhile(project):
    before, saved = contents(project), {project / name: b"new" for name in ("results.csv", "lib/new.py")}
    with pytest.raises(KeyboardInterrupt), transaction.whole_or_nothing(project, replaces=True):
        make_venv(project)
        for path, content in saved.items():
            path.write_bytes(content)
        raise KeyboardInterrupt
    assert contents(project) == before | saved


def test_a_failed_run_removes_only_the_environment(tmp_path):
    with pytest.raises(KeyboardInterrupt), transaction.whole_or_nothing(tmp_path / "new"):
        make_venv(tmp_path / "new")
        (tmp_path / "new/notes").write_text("mine")
        raise KeyboardInterrupt
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["notes"]


def test_a_run_that_was_cut_off_before_it_began(tmp_path):
    (tmp_path / transaction.UNFINISHED).touch()
    transaction.recover(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_package_whose_source_is_gone_is_not_taken_from_an_index(project):
    (site,) = project.glob("lib/*/site-packages")
    for name in ("ops-1.dist-info", "numpy-2.dist-info", "kernels-1-py3.10.egg"):
        (site / name).mkdir()
    (site / "ops-1.dist-info/direct_url.json").write_text('{"url": "file:///gone", "dir_info": {}}')
    (project / "pip.conf").write_text("[global]\nindex-url = http://localhost/own")
    wanted = rebuilding.contents(project)
    assert [one.text for one in wanted.packages] == ["numpy==2"] and wanted.index == "http://localhost/own"
    assert [note.split()[0] for note in wanted.notes] == ["ops", "kernels-1-py3.10.egg"]
