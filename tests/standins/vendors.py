"""No test may contact a vendor's site. On test hosts their names lead here, where each connection is counted."""

import os
import re
import socket
import threading
from pathlib import Path

from dlbox import catalog


class Tripwire:
    def __init__(self):
        # A loopback address of this process's own, since the port must be https's.
        self.address, self.connections = f"127.77.{os.getpid() >> 8 & 255}.{os.getpid() & 255}", 0
        self._server = socket.create_server((self.address, 443))
        threading.Thread(target=self._count, daemon=True).start()

    def _count(self):
        while True:
            self._server.accept()[0].close()
            self.connections += 1

    @property
    def hosts_line(self):
        """For /etc/hosts: every site that the catalog has a URL of."""
        text = "".join(path.read_text() for path in Path(catalog.__file__).parent.glob("*.toml"))
        return f"{self.address} {' '.join(sorted(set(re.findall(r'https://([a-z0-9.-]+)', text))))}\n"
