"""Tell the packages of a pasted `pip install` command from its options and their values."""

from __future__ import annotations

import getopt
import re
import shlex

from dlbox.venv_tool.host import Refusal

# pip's options, of old releases too. The short ones are written as getopt wants them.
_SHORT = "r:c:e:i:f:t:C:UIqvhV"
_WITH_A_VALUE = """
    abi all-releases build-constraint cache-dir cert client-cert config-settings constraint default-timeout editable
    exists-action extra-index-url find-links global-option group hash implementation index-url install-option
    keyring-provider log no-binary only-binary only-final platform prefix progress-bar proxy python python-version
    refresh-package report requirement requirements-from-script resume-retries retries root root-user-action src target
    timeout trusted-host upgrade-strategy uploaded-prior-to use-deprecated use-feature
"""
_SWITCHES = """
    break-system-packages check-build-dependencies compile debug disable-pip-version-check dry-run force-reinstall help
    ignore-installed ignore-requires-python isolated no-build-isolation no-cache-dir no-clean no-color no-compile
    no-dependencies no-deps no-index no-input no-proxy-env no-python-version-warning no-require-hashes no-use-pep517
    no-user no-warn-conflicts no-warn-script-location only-deps pre prefer-binary quiet require-hashes
    require-virtualenv upgrade use-pep517 user verbose version
"""
_LONG = [*_SWITCHES.split(), *(f"{name}=" for name in _WITH_A_VALUE.split())]


def has_package_after_switches(line: str) -> bool:
    """Whether a line is such a command without its first two words, as `-U --pre torch` is."""
    return bool(re.match(rf"((-[UIqv]+|--({'|'.join(_SWITCHES.split())}))\s+)+\w", line))


def split(arguments: str, where: str) -> tuple[list[str], list[str]]:
    """The packages, and the options with their values. As with pip, an option may be shortened, or `-U -r` joined."""
    try:
        options, packages = getopt.gnu_getopt(shlex.split(arguments), _SHORT, _LONG)
    except ValueError:
        raise Refusal(f"{where} has a quotation mark that is not closed.") from None
    except getopt.GetoptError as error:
        raise Refusal(f"{where} cannot be read as pip's arguments: {error}. Correct that, or leave it out.") from None
    return packages, [f"{name}={value}" if value else name for name, value in options]
