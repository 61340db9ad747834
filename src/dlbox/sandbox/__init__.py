"""Disposable Debian hosts with simulated PCI and DMI trees, reached over SSH on loopback."""


class SandboxError(Exception):
    """A sandbox host cannot be made or started. The message says what it needs."""
