"""Get a file onto a host, from a URL or from the controller, and check it before anything uses it."""

import base64
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from dlbox import paths
from dlbox.facts.base import clean
from dlbox.facts.offers import download_probe, proxy_conf
from dlbox.operations import controller
from dlbox.operations.shell import Change, Shell
from dlbox.text import without_passwords

_HELPER = "/usr/lib/apt/apt-helper -o Acquire::Retries=3"


@dataclass(frozen=True)
class Fetcher:
    """
    The host downloads with apt's helper, which it is sure to have. With `via_controller` it needs no internet.

        yield fetcher.change("install it", url, checksum, 'install "$file" /usr/local/bin/tool')
    """

    shell: Shell
    via_controller: bool = False
    proxy: str | None = None

    def text(self, url: str) -> str:
        """A small file, or the words of the error."""
        if self.via_controller:
            return clean(controller.download(url, None, self.proxy, self.shell.host.log).read_bytes())
        probe = download_probe(url, self.proxy)
        return self.shell.read(probe).text(probe)

    def change(self, description: str, source: str | Path, checksum: str, then: str) -> Change:
        """`then` is shell that uses "$file", which is gone afterwards whatever happens."""
        folder = f"{paths.STATE}/incoming-{checksum[:16]}"
        uploaded = isinstance(source, Path) or self.via_controller

        def upload() -> None:
            log = self.shell.host.log
            local = source if isinstance(source, Path) else controller.download(source, checksum, self.proxy, log)
            self.shell.upload(str(local), f"{folder}/file")

        script = f"""
file={folder}/file; trap 'rm -rf {folder}' EXIT
{"" if uploaded else f"rm -rf {folder}; mkdir -p {folder}; {self._download(str(source))}"}
found=$(sha256sum <"$file" | cut -c -64); chmod 644 "$file"
if [ "$found" != {checksum} ]; then
    echo error: {quote(without_passwords(str(source)))} "has the checksum $found, not {checksum}. It was discarded."
    exit 1
fi
{then}
"""
        return Change(description, script, upload if uploaded else None)

    def _download(self, url: str) -> str:
        options = f'echo {base64.b64encode(proxy_conf(self.proxy)).decode()} | base64 -d >"$file.conf"'
        return f'{options}; {_HELPER} -c "$file.conf" download-file {quote(url)} "$file"'
