"""`rrun report`, as data and in headless Chromium."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver import Chrome

import browser
import lab
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, sh
from e2e.promises import support as ec2
from e2e.seeing.support import wait_for_samples
from e2e.series.support import write_stages
from lab.status_tools import Nvidia

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("report")]  # one browser

MARKUP = """</script><img src=x onerror="window.broken=1"><!--<script>@DATA@"""
LEARN = """for step in 1 2 3; do echo "{\\"step\\": $step, \\"loss\\": $((9 - step * %s))}"; done >metrics.jsonl"""
CHARTS = """return Object.values(Chart.instances).map((chart) => [chart.canvas.ariaLabel,
    chart.data.datasets.map((line) => [line.label, line.data.map((point) => point.y)])])"""


def show(page: Chrome, rrun: Rrun, *runs: str) -> None:
    """Opens a copy that lies alone, and checks that it asks for nothing else."""
    written = Path(rrun.run("report", *(runs or ["last"])).out.strip())
    file = written.rename(rrun.home.parent / "alone.html")
    browser.requests(page)
    page.get(file.as_uri())
    browser.element(page, "footer")
    assert browser.errors(page) == []
    assert [url for url in browser.requests(page) if not url.startswith("data:")] == [file.as_uri()]


def text(page: Chrome, selector: str) -> str:
    return browser.element(page, selector).text


def charts(page: Chrome) -> dict[str, dict[str, list[float | None]]]:
    return {title: dict(lines) for title, lines in page.execute_script(CHARTS)}


def column(page: Chrome, number: int) -> list[str]:
    return [cell.text for cell in browser.elements(page, f"tbody td:nth-child({number})")]


@pytest.mark.account(kind="light")
def test_a_failed_run_on_ec2_shows_phases_costs_usage_curves_log_and_diagnosis(
    rrun: Rrun, account: lab.Account, page: Chrome
) -> None:
    account.add_file(Nvidia.path, Nvidia(8, loads={0: 95}).script(), 0o755)
    rrun.write("train.py")
    script = f"{LEARN % 2}; {ec2.gate()}; echo 'CUDA out of memory' >&2; exit 3"
    run = rrun.detach(*ec2.on("p4d.24xlarge"), "--name", "bert", *ec2.sh(script))
    wait_for_samples(rrun, run, 3)
    ec2.open_gate(account.machines[0].host)
    rrun.run("wait", run, "--wait-cleanup", status=3)

    record, report = rrun.show(run), rrun.json("report", run)
    phases = {phase["phase"]: phase for phase in report["phases"]}
    assert list(phases)[:7] == ["prepare", "launch", "connect", "upload", "run", "collect", "release"]
    assert sum(phase["cost_usd"] for phase in phases.values()) == pytest.approx(record["cost_usd"], abs=1e-4)
    assert sum(phase["seconds"] for phase in phases.values()) == pytest.approx(record["seconds"]["total"], abs=0.01)
    assert phases["run"]["cost_usd"] == pytest.approx(21.98 * phases["run"]["seconds"] / 3600, rel=0.01)
    assert 0 <= phases["run"]["seconds"] - record["seconds"]["execution"] + 0.01 < 2.1

    show(page, rrun)
    assert_says(text(page, "header"), "bert", "failed", run, "p4d.24xlarge (8 × A100)", "exit status 3")  # noqa: RUF001
    assert_says(text(page, ".figures"), f"${record['cost_usd']:.2f}", "Devices idle")
    assert_says(text(page, "#timeline"), "Launch", "Upload", "Job", "Collect")
    assert record["diagnosis"][0]["cure"] in text(page, "#diagnosis")
    assert "7 of 8 cards were never used" in text(page, "#waste")
    assert "CUDA out of memory" in text(page, "#log")
    drawn = charts(page)
    assert drawn["loss"] == {"bert": [7, 5, 3]}
    assert [set(line) for line in drawn["Devices busy"].values()] == [{95}] + [{0}] * 7
    assert drawn["CPU, memory and disk"].keys() == {"CPU", "memory", "disk"}


def test_a_sweep_is_ranked_and_can_be_sorted_and_looked_into(rrun: Rrun, page: Chrome) -> None:
    sh(rrun, f"echo pace {{pace}}; test {{pace}} != 0 && {LEARN % '{pace}'}", "--matrix", "pace=1,0,10,2", status=1)
    show(page, rrun)
    assert column(page, 1) == ["trial-3", "trial-4", "trial-1", "trial-2"]
    assert column(page, 3) == ["-21", "3", "6", "–"]  # noqa: RUF001
    assert_says(text(page, ".figures"), "3 of 4", "Best loss", "pace=10")
    assert charts(page)["loss"] == {"pace=10": [-1, -11, -21], "pace=2": [7, 5, 3], "pace=1": [8, 7, 6]}
    assert "trial-2: The job exited with status 1" in text(page, "#diagnosis")
    assert text(page, "#log pre") == "pace 0"

    browser.element(page, "th:nth-child(2) button").click()
    assert column(page, 2) == ["0", "1", "2", "10"]
    browser.element(page, "th:nth-child(2) button").click()
    browser.element(page, "tbody td").click()
    assert text(page, "#log pre") == "pace 10"
    assert browser.errors(page) == []


def test_a_pipeline_shows_each_stage_also_those_that_did_not_run(rrun: Rrun, page: Chrome) -> None:
    write_stages(rrun, prepare="echo ready >data", train=f"{LEARN % 1}; exit 4", evaluate="true")
    rrun.run("launch", status=4)
    rrun.run("launch", status=4)
    show(page, rrun)
    assert column(page, 1) == ["prepare", "train", "evaluate"]
    assert column(page, 4) == ["cached", "failed", "skipped"]
    assert charts(page)["loss"] == {"train": [8, 7, 6]}
    assert len(browser.elements(page, "#timeline .lane")) == 1


def test_text_from_jobs_and_users_stays_text(rrun: Rrun, page: Chrome) -> None:
    rrun.write("lines", "".join(json.dumps({"step": step, MARKUP: step, "__proto__": step}) + "\n" for step in (1, 2)))
    rrun.write("rrun.yaml", json.dumps({"matrix": {"word": [MARKUP]}}))
    sh(rrun, f"cp lines metrics.jsonl; echo {{word}}; echo {shlex.quote(MARKUP)} >&2")
    show(page, rrun)
    assert page.execute_script("return [window.broken, document.images.length, document.scripts.length]") == [
        None,
        0,
        2,
    ]
    assert [box.text for box in browser.elements(page, "#log pre")] == [MARKUP, MARKUP]
    assert browser.elements(page, "td")[1].get_attribute("textContent") == MARKUP
    assert charts(page).keys() >= {MARKUP, "__proto__"}


def test_the_end_of_the_log_is_as_a_terminal_showed_it_and_without_tokens(rrun: Rrun) -> None:
    token = "hf_" + "aB3" * 12
    rrun.write("last", b"10%\r50%\r100%\r\n\x1b[1;31mred\x1b[0m \xff\n" + token.encode() + b"\n")
    sh(rrun, "seq 200000; cat last")
    lines = rrun.json("report", "last")["parts"][0]["stdout"].split("\n")
    assert len(lines) == 100
    assert lines[-4:-1] == ["200000", "100%", "red \ufffd"]
    assert lines[-1].startswith("hf_*")


def test_it_follows_light_and_dark_and_fits_a_phone(rrun: Rrun, page: Chrome) -> None:
    sh(rrun, f"printf '%0500d' 0; : {{word}}; {LEARN % 1}", "--matrix", f"word={'w' * 200},b", "--name", "n" * 60)
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        show(page, rrun)
        assert page.execute_script("return document.documentElement.scrollWidth") <= 360
        assert 250 < browser.element(page, "canvas").size["width"] < 360
        brightness = {}
        for scheme in ("dark", "light"):
            media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            page.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
            colours = (
                browser.element(page, "body").value_of_css_property(name) for name in ("background-color", "color")
            )
            brightness[scheme] = [int(colour.split(",")[1]) > 128 for colour in colours]
        assert brightness == {"dark": [False, True], "light": [True, False]}
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_run_that_never_started_has_a_report(rrun: Rrun, page: Chrome) -> None:
    sh(rrun, "true", "--devices", "99", status=125)
    show(page, rrun)
    assert rrun.show()["cure"] in text(page, "#diagnosis")


def test_the_file_goes_where_it_is_asked_and_by_default_is_not_sent_with_the_next_job(rrun: Rrun) -> None:
    sh(rrun, "touch model")
    default = Path(rrun.run("report", "last").out.strip())
    assert default == rrun.project / "rrun-results" / f"report-{rrun.show()['id']}.html"
    rrun.run("report", "last", "--out", "mine.html")
    assert (rrun.project / "mine.html").read_bytes() == default.read_bytes()
    assert rrun.run("report", "last", "--out", "-").stdout == default.read_bytes()
    assert b"Copyright (c) 2014-2022 Chart.js Contributors" in default.read_bytes()
    assert "absent/report.html" in rrun.run("report", "last", "--out", "absent/report.html", status=125).err


def test_a_comparison_has_the_curves_together_and_what_differed(rrun: Rrun, page: Chrome) -> None:
    git = ("git", "-C", rrun.project, "-c", "user.name=a", "-c", "user.email=a@localhost")
    subprocess.run([*git, "init", "--quiet"], check=True)
    for name, slope in (("slow", 1), ("fast", 2)):
        rrun.write("train.sh", LEARN % slope)
        subprocess.run([*git, "add", "train.sh"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message", name], check=True)
        rrun.run("launch", "--name", name, "--", "sh", "train.sh", "--note", MARKUP * slope)
    show(page, rrun, "slow", "fast")
    assert charts(page)["loss"] == {"slow": [8, 7, 6], "fast": [7, 5, 3]}
    assert_says(text(page, ".figures"), "Best loss", "fast")
    assert_says(text(page, "#differences"), "note", "<img", "commit", "train.sh", "No difference is known in options")
    browser.element(page, "#differences summary").click()
    assert "+for step in" in text(page, "#differences pre")
