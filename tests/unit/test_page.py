"""The fleet page, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from dlbox.checks import Finding
from dlbox.checks.diagnosis import Examination
from dlbox.records.hardware import Firmware, Gpu, Hop, PcieDevice
from dlbox.records.machine import Machine
from dlbox.records.results import Result
from dlbox.records.system import Os
from dlbox.report import page
from shared import ROOT

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=2</script>'
USE = """
const shown = () => [...document.querySelectorAll("#fleet tbody tr")].filter(row => row.offsetHeight);
const names = () => shown().map(row => row.cells[0].textContent);
const type = text => { filter.value = text; filter.dispatchEvent(new Event("input")); return names(); };
const seen = { first: names().slice(0, 3), count: names().length };
document.querySelector("thead button").click();
seen.sorted = names().slice(0, 3);
document.querySelector("thead button").click();
seen.reversed = names()[0];
seen.filtered = type(" PCIE-narrow 4090");
seen.panels = [...document.querySelectorAll("details.panel")].filter(panel => panel.offsetHeight).length;
shown()[0].querySelector("a").click();
const panel = document.querySelector("details.panel[open]");
seen.lanes = ["used", "lost"].map(kind => panel.querySelectorAll(`rect.${kind}`).length);
seen.bar = panel.querySelector(".bar b").offsetWidth / panel.querySelector(".bar").offsetWidth;
seen.earlier = panel.querySelectorAll(".bar i").length;
seen.bios = shown()[0].cells[7].textContent;
seen.nothing = type("no such host").length === 0 && nothing.offsetHeight > 0;
Object.assign(seen, { title: document.title, images: document.images.length });
seen.background = getComputedStyle(document.body).backgroundColor;
seen.requests = performance.getEntriesByType("resource").length;
document.body.innerHTML = "<pre></pre>";
document.body.firstChild.textContent = JSON.stringify(seen);
"""


def fleet():
    address, result = "0000:00:06.0", json.loads((ROOT / "tests/recorded/healthy.json").read_text())
    machine = Machine(Os("ubuntu", "24.04"), (Gpu(address, "10de:2684", "GeForce RTX 4090"),))
    narrow = replace(
        machine,
        firmware=Firmware(version=HOSTILE),
        pcie=(PcieDevice(address, "gpu", (Hop(address, 4, 16), Hop("0000:00:01.0", 4, 16))),),
        benchmarks=(Result.of(result), Result.of(result | {"time": "2026-01-01T00:00:00Z"})),
    )
    hosts = {f"ws{number}": Examination([], machine) for number in range(1, 101)}
    hosts["ws50"] = Examination([Finding("pcie-narrow", "error", HOSTILE, HOSTILE)], narrow)
    hosts["ws70"] = Examination([Finding("unreachable", "error", "No route.", "Look.")])
    hosts["ws9"] = Examination([Finding("drift", "warning", "A file.", "Deploy.")], machine)
    return hosts


@pytest.mark.parametrize(("scheme", "background"), [(1, "rgb(244, 245, 247)"), (0, "rgb(16, 19, 23)")])
def test_it_sorts_filters_draws_and_keeps_text_as_text(tmp_path, scheme, background):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "this test needs chromium"
    (tmp_path / "fleet.html").write_text(page.render(fleet()).replace("</body>", f"<script>{USE}</script></body>"))
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    flags += f" --disable-sync --disable-quic --blink-settings=preferredColorScheme={scheme} --window-size=1300,900"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    arguments = [browser, *flags.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom", tmp_path / "fleet.html"]
    dom = subprocess.run(arguments, capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(html.unescape(re.search(r"<pre>({.*})</pre>", dom)[1])) == {
        "first": ["ws70", "ws50", "ws9"],
        "count": 100,
        "sorted": ["ws1", "ws2", "ws3"],
        "reversed": "ws100",
        "filtered": ["ws50"],
        "panels": 1,
        "lanes": [4, 12],
        "bar": pytest.approx(0.77, abs=0.02),
        "earlier": 7,
        "bios": HOSTILE,
        "nothing": True,
        "title": "GPU fleet",
        "images": 0,
        "background": background,
        "requests": 0,
    }
