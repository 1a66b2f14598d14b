"""The manual says what the program does."""

import json
import re
import subprocess
import sys
from pathlib import Path

from e2e.harness import PROGRAM, ROOT, Rrun
from e2e.launch.helpers import events, sh, variables
from e2e.manual.pages import DOCS, USER_PAGES

MOST_WORDS = 10_000


def test_the_reference_is_what_the_program_would_write(rrun: Rrun, tmp_path: Path) -> None:
    (fresh := tmp_path / "reference").mkdir()
    command = [sys.executable, ROOT / "scripts/reference.py", PROGRAM, fresh]
    subprocess.run(command, env=rrun.env | {"PYTHONPATH": str(ROOT / "python")}, check=True)
    published = {file.name: file.read_text() for file in (DOCS / "reference").iterdir()}
    assert published == {file.name: file.read_text() for file in fresh.iterdir()}, "run scripts/docs"


def test_the_reference_has_what_no_table_of_fields_prints(rrun: Rrun, tmp_path: Path) -> None:
    tables = rrun.json("manual")
    fields = {each["name"]: each["fields"].keys() for each in tables["json"]}
    sh(rrun, "sleep 1.5; echo done >model", "--events", tmp_path / "events")
    assert {key for event in events(tmp_path / "events") for key in event} <= fields["Event"]
    assert rrun.json("top", "last")["samples"][0].keys() == fields["Sample"] | fields["Metrics"] - {"ranked_by"}

    rrun.write("data")
    seen = {name for name in variables(rrun, "--input", "name=data") if name not in rrun.env} - {
        "RRUN_JOB"
    }  # rrun's own
    assert {name for name in seen if name.startswith("RRUN_")} <= tables["job_variables"].keys()


def test_troubleshooting_quotes_messages_that_the_program_has() -> None:
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.cpp"))
    joined = re.sub(r'"\s+"', "", source)
    quoted = re.findall(r"^### `(.+)`$", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    assert len(quoted) > 10
    assert [part for message in quoted for part in message.split("…") if part.strip() not in joined] == []


def test_the_pages_name_only_options_that_exist(rrun: Rrun) -> None:
    known = {flag["name"] for command in rrun.json("manual")["commands"] for flag in command["flags"]}
    prose = re.sub(
        r"^```.*?^```$", "", "\n".join(page.read_text() for page in USER_PAGES), flags=re.MULTILINE | re.DOTALL
    )
    assert set(re.findall(r"`(--[a-z-]+)", prose)) - known == {"--epochs"}  # the tutorial's own


def test_the_pages_for_users_stay_short() -> None:
    assert sum(len(page.read_text().split()) for page in USER_PAGES) <= MOST_WORDS


def test_the_readme_links_to_files_that_exist() -> None:
    links = re.findall(r"\]\(([^)#:]+)\)", (ROOT / "README.md").read_text())
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_site_builds_with_no_broken_link_and_can_be_searched(tmp_path: Path) -> None:
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path], cwd=ROOT, check=True)
    entries = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    assert "reference/options/#--max-cost" in {entry["location"] for entry in entries}
