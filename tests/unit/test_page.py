"""The fleet page, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import snapshots
from dlbox.checks import Finding
from dlbox.checks.diagnosis import Examination
from dlbox.commands.doctor import examine
from dlbox.records.hardware import Firmware, Gpu, Hop, PcieDevice
from dlbox.records.health import CardState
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
seen.bios = shown()[0].cells[8].textContent;
seen.nothing = type("no such host").length === 0 && nothing.offsetHeight > 0;
Object.assign(seen, { title: document.title, images: document.images.length });
seen.background = getComputedStyle(document.body).backgroundColor;
seen.requests = performance.getEntriesByType("resource").length;
"""
# The browser's window cannot be as narrow as a phone, so the page is shown in a frame that is.
ON_A_PHONE = """
const inner = frames[0].document, top_of = selector => inner.querySelector(selector).getBoundingClientRect().top;
const words = selector => inner.querySelector(selector).innerText.replace(/\\s+/g, " ").trim();
const seen = { free: words("#free"), needs: words("#needs"), first_screen: top_of("#needs .answer") < 667 };
inner.querySelector("#needs summary").click();
seen.unfolded = [...inner.querySelectorAll("#needs li")].filter(item => item.offsetHeight).length;
for (const panel of inner.querySelectorAll("details")) panel.open = true;
seen.sideways = inner.documentElement.scrollWidth > 375 || inner.querySelector("#fleet").offsetWidth > 375;
"""
TELL = """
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


def in_browser(tmp_path, text, script, scheme=1):
    """What the script has seen."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "this test needs chromium"
    (tmp_path / "fleet.html").write_text(
        text.replace("</body>", f"<script>onload = () => {{{script}{TELL}}}</script></body>")
    )
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    flags += f" --disable-sync --disable-quic --blink-settings=preferredColorScheme={scheme} --window-size=1300,900"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    arguments = [browser, *flags.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom", tmp_path / "fleet.html"]
    dom = subprocess.run(arguments, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<pre>({.*})</pre>", dom)[1]))


@pytest.mark.parametrize(("scheme", "background"), [(1, "rgb(244, 245, 247)"), (0, "rgb(16, 19, 23)")])
def test_it_sorts_filters_draws_and_keeps_text_as_text(tmp_path, scheme, background):
    assert in_browser(tmp_path, page.render(fleet()), USE, scheme) == {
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


def test_a_phone_shows_the_free_cards_and_what_needs_attention_first(tmp_path):
    idle = examine(snapshots.replay(snapshots.load()))
    idle.machine = idle.machine.edited(smi=replace(idle.machine.smi, cards=(CardState(idle.machine.gpus[0].address),)))
    changes = tuple(f"write /etc/apt/preferences.d/a-file-with-a-rather-long-name-{number}" for number in range(20))
    drift = Finding("drift", "warning", "A deploy would make 20 changes:", "Run `dlbox deploy --limit ws2`.", changes)
    dead = Finding("cuda-fails", "error", "CUDA does not start.", "Look.")
    hosts = {name: replace(idle, findings=found) for name, found in {"ws1": [], "ws2": [drift], "ws3": [dead]}.items()}
    frame = f'<body><iframe width="375" height="667" srcdoc="{html.escape(page.render(hosts))}"></iframe></body>'
    seen, model = in_browser(tmp_path, frame, ON_A_PHONE), idle.machine.gpus[0].name
    assert seen.pop("free").replace("\u00d7", "x") == f"Free cards 2 of 3 ws2 1 x {model} card 0 ws1 1 x {model} card 0"
    needs = seen.pop("needs")
    assert needs.index("ws3 CUDA does not start.") < needs.index("ws2 A deploy would make 20") and "/etc" not in needs
    assert seen == {"first_screen": True, "unfolded": 20, "sideways": False}
