"""Downloads that the controller makes once, for every host that cannot make them itself."""

import hashlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import gevent

from dlbox import progress
from dlbox.controller.files import folder, producing, sha256
from dlbox.errors import HostError
from dlbox.progress import Progress
from dlbox.remote.script import Script, login_apart
from dlbox.remote.shell import PROGRESS_SECONDS
from dlbox.text import decode, without_passwords

_ATTEMPTS = 5
_CHUNK = 1 << 16


def _cache() -> Path:
    """The folder of downloads. It is private, since what it holds may have taken a password to fetch."""
    path = folder("XDG_CACHE_HOME", ".cache", "downloads")
    with suppress(OSError):  # `producing` reports it
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)
    return path


def export_commit(repository: str, ref: str, proxy: str | None) -> Path:
    """One commit of a git repository, as a tar archive."""
    target = _cache() / f"git-{hashlib.sha256(f'{repository} {ref}'.encode()).hexdigest()}"
    with producing(target):
        if not target.exists():
            script = Script("change/export-commit", ref=ref, proxy=proxy, **login_apart(repository))
            partial = target.with_suffix(".partial")
            environment = os.environ | {"FILE": str(partial)}
            done = subprocess.run(["sh", "-e"], input=script.text.encode(), capture_output=True, env=environment)
            if done.returncode:
                said = decode(done.stderr).strip().rpartition("\n")[2]
                raise HostError(
                    without_passwords(f"The controller could not fetch {ref} from {repository} into {_cache()}: {said}")
                )
            partial.rename(target)
    return target


def remote_refs(repository: str, ref: str, proxy: str | None) -> str | None:
    """What `git ls-remote` says of a ref, or None if the controller cannot ask."""
    script = Script("read/git-ref", ref=ref, proxy=proxy, **login_apart(repository))
    done = subprocess.run(["sh", "-e"], input=script.text.encode(), capture_output=True)
    return None if done.returncode else decode(done.stdout)


@cache
def small_file(url: str, proxy: str | None) -> bytes:
    """
    Download a file that has no checksum, such as a .sha256 file. It is not kept on the disk, since a proxy may have
    sent its login page.
    """
    with tempfile.TemporaryDirectory() as scratch:
        _fetch(url, file := Path(scratch, "file"), proxy, lambda _: None, lambda _: None)
        return file.read_bytes()


@cache
def why_not_fetchable(url: str, proxy: str | None) -> str | None:
    """Why the controller cannot download a URL, if it cannot. It asks once, and does not wait long."""
    import requests  # slow to import, and seldom needed

    try:
        with requests.get(url, proxies=_proxies(proxy), stream=True, timeout=10) as answer:
            cause = None if answer.ok else f"HTTP {answer.status_code}"
    except requests.RequestException as error:
        cause = type(error).__name__
    return cause and f"the controller cannot fetch {without_passwords(url)} ({cause})"


def download(url: str, checksum: str, proxy: str | None, say: Callable[[str], None]) -> Path:
    """Download a file into the cache, where its checksum is its name. One that fails its check is not kept."""
    target = _cache() / checksum
    with producing(target):
        if not target.exists() or sha256(target) != checksum:
            target.unlink(missing_ok=True)
            partial = target.with_suffix(".partial")
            with progress.line("the controller", f"download {_file_name(url)}") as show:
                _fetch(url, partial, proxy, say, show)
            if (found := sha256(partial)) != checksum:
                partial.unlink()
                raise HostError(f"{without_passwords(url)} has the checksum {found}, not {checksum}. It was discarded.")
            partial.rename(target)
    return target


def _proxies(proxy: str | None) -> dict[str, str] | None:
    return dict.fromkeys(("http", "https"), proxy) if proxy else None


def _file_name(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]


def _fetch(
    url: str, partial: Path, proxy: str | None, say: Callable[[str], None], show: Callable[[Progress], None]
) -> None:
    """Download a URL into `partial` in several attempts, each of which resumes where the last one stopped."""
    import requests  # slow to import, and seldom needed

    proxies, cause, shown = _proxies(proxy), "", time.monotonic()
    for attempt in range(_ATTEMPTS):
        gevent.sleep(2**attempt // 2)  # 0, 1, 2, 4 and 8 seconds
        have = partial.stat().st_size if partial.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        try:
            with requests.get(url, headers=headers, proxies=proxies, stream=True, timeout=60) as answer:
                cause = f"HTTP {answer.status_code}"
                if answer.status_code == 416:  # the server cannot resume from there
                    partial.unlink()
                elif 400 <= answer.status_code < 500 and answer.status_code not in (408, 429):
                    break
                elif answer.ok:
                    with partial.open("ab" if answer.status_code == 206 else "wb") as file:
                        total = file.tell() + int(answer.headers.get("Content-Length", 0))
                        for chunk in answer.iter_content(_CHUNK):
                            file.write(chunk)
                            if time.monotonic() - shown > (0.5 if progress.is_live() else PROGRESS_SECONDS):
                                shown = time.monotonic()
                                show(Progress(done=file.tell(), total=total))
                                if not progress.is_live():
                                    say(f"  {file.tell() >> 20} of {total >> 20} MiB of {_file_name(url)}")
                        if file.tell() >= total:
                            return
                    cause = "the connection was cut"
        except requests.RequestException as error:
            cause = type(error).__name__
    raise HostError(f"The controller could not download {without_passwords(url)}: {cause}.")
