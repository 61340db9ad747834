"""Read a setting as people type it. Each reader raises ValueError with what the value must be."""

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any

from dlbox import durations

BAZEL_VERSION = r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(rc[0-9]{1,2})?"
PACKAGE = r"[a-z0-9][a-z0-9.+-]*[a-z0-9+]"
# A flag may have commas of its own, as in --linkopt=-Wl,-z,now.
BETWEEN_FLAGS = r"(?<!-Wl),(?=\s*--)"
_WORDS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


def as_flag(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = str(value).strip().lower()
    if word in _WORDS or word in ("0", "1"):
        return _WORDS.get(word, word == "1")
    raise ValueError("it must be True or False")


def as_version(example: str, last_minor: Mapping[int, int] | None = None) -> Callable[[Any], str | None]:
    """
    A reader of versions as people type them. `last_minor` gives the highest minor version of each major one, which
    tells whether a float such as 2.2 might have been 2.20.
    """

    def read(value: Any) -> str | None:
        if value is None:
            return None
        text = re.sub(r"[-_]", ".", str(value).strip().lower().removeprefix("v"))
        if not re.fullmatch(r"\d{1,6}(\.\d{1,6}){0,3}", text, re.ASCII):
            raise ValueError(f'it must be a version, such as "{example}"')
        if isinstance(value, float):
            major, minor = map(int, text.split("."))
            if 0 < minor * 10 <= (last_minor or {}).get(major, 0):
                raise ValueError(
                    f"as a number it could be {text} or {text}0. "
                    f"Put it in quotes, or after --data write v{text} or v{text}0"
                )
        return text

    return read


def as_switch_or(read: Callable[[Any], str | None], *, has_1: bool = False) -> Callable[[Any], str | bool | None]:
    """A reader of True, False, or what `read` takes. With `has_1`, "1" in quotes is a version and not True."""

    def either(value: Any) -> str | bool | None:
        is_switch = str(value).strip().lower() in (*_WORDS, "0", "1") and not (has_1 and value == "1")
        return as_flag(value) if is_switch else read(value)

    return either


def as_pins(value: Any) -> dict[str, tuple[str, ...]]:
    example = 'it must map frameworks to exact versions, such as {"torch": ["numpy==2.1.3"]}'
    if not isinstance(value, Mapping) or not all(isinstance(pins, list | tuple) for pins in value.values()):
        raise ValueError(example)
    found = {str(name).lower(): tuple(re.sub(r"\s", "", str(pin)) for pin in pins) for name, pins in value.items()}
    is_exact = all(re.fullmatch(r"\w[\w.-]*==[\w.+!]+", pin, re.ASCII) for pins in found.values() for pin in pins)
    if not is_exact or not found.keys() <= {"tensorflow", "torch", "jax"}:
        raise ValueError(example)
    return found


def as_driver(value: Any) -> str | None:
    if isinstance(value, float):
        raise ValueError("as a number it may have lost a final zero. Give a branch (580) or a quoted version")
    return as_version("580")(value)


def as_python(value: Any) -> str | None:
    text = "3.10" if value == 3.1 else as_version("3.12")(value)
    if text is not None and not re.fullmatch(r"3\.\d+", text):
        raise ValueError('it must be a Python version such as "3.12"')
    return text


def as_one_of(*choices: str) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        word = str(value).strip().lower()
        if value is None or word == "auto":
            return None
        if word not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}.{suggest(word, choices)}".rstrip("."))
        return word

    return read


def as_url(value: Any) -> str | None:
    if value is None:
        return None
    text = str(value).strip()
    if not re.fullmatch(r"(https?://|file:/)[\w.~:/@%+=,\[\]-]+", text, re.ASCII):
        raise ValueError("it must be an http, https or file URL, with special characters percent-encoded")
    return text.rstrip("/")


def as_hex(length: int) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        text = re.sub(r"\s", "", str(value)).lower()
        if value is not None and not re.fullmatch(f"[0-9a-f]{{{length}}}", text):
            raise ValueError(f"it must be {length} hexadecimal digits")
        return None if value is None else text

    return read


def as_text(value: Any) -> str | None:
    if value is not None and not hasattr(value, "__fspath__") and not isinstance(value, str):
        raise ValueError("it must be text")
    if value is not None and not str(value).strip().isprintable():
        raise ValueError("it must be one line, with no control characters")
    return None if value is None else str(value).strip()


def as_matching(pattern: str, example: str) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        text = as_text(value)
        if text is not None and not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"it must be {example}")
        return text

    return read


def as_bazel(value: Any) -> str | None:
    return as_matching(BAZEL_VERSION, 'a whole version, such as "7.4.1"')(str(value).strip().lower().removeprefix("v"))


def as_bazel_flag(value: Any) -> str | None:
    return as_matching(r"--.+", "a flag, such as --config=nogcp")(value)


def as_bios(value: Any) -> str | None:
    if isinstance(value, float):
        raise ValueError("as a number it may have lost a final zero. Put it in quotes")
    return as_matching(r".*\d.*", 'a version such as "F22", or a date such as "2024-05-01"')(str(value))


def as_count(value: Any) -> int:
    if not re.fullmatch(r"\d{1,5}", str(value).strip(), re.ASCII):
        raise ValueError("it must be a whole number")
    return int(value)


def as_watts(value: Any) -> int:
    found = re.fullmatch(r"([1-9]\d{0,3})(\.0*)?\s*(w|watts?)?", str(value).strip().lower(), re.ASCII)
    if not found:
        raise ValueError("it must be a whole number of watts, such as 300")
    return int(found[1])


def as_seconds(value: Any) -> int:
    if not as_count(value):
        raise ValueError("it must be greater than 0")
    return int(value)


def as_length(value: Any) -> int:
    """A length of time, in seconds."""
    return 0 if str(value).strip().lower() in ("no", "false", "off") else durations.seconds_in(str(value))


def is_archive(source: str | None) -> bool:
    return bool(re.search(r"\.(tar(\.(gz|xz|bz2|zst))?|tgz)$", source or ""))


def as_capabilities(value: Any) -> dict[str, str]:
    example = 'it must map PCI ids to compute capabilities, such as {"10de:3340": "12.0"}'
    if not isinstance(value, Mapping):
        raise ValueError(example)
    pairs = {str(card).strip().lower(): str(cc).strip() for card, cc in value.items()}
    if not all(re.fullmatch(r"10de:[0-9a-f]{4} \d{1,2}\.\d", f"{card} {cc}") for card, cc in pairs.items()):
        raise ValueError(example)
    return pairs


def suggest(word: str, choices: Any) -> str:
    near = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""
