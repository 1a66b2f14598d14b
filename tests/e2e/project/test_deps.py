"""--deps, with the real uv, pixi, micromamba and Poetry."""

import json
import os
from pathlib import Path

import pytest

import lab
from e2e.dev.support import dev, there, wait_here
from e2e.harness import Rrun
from e2e.launch.helpers import assert_says, commit_all, git, refused
from e2e.project.support import (
    IN_PYTHON,
    SETUPTOOLS,
    VERSION_OF_TINY,
    here,
    locked,
    on_host,
    pyproject,
    with_deps,
)
from lab import index as lab_index
from lab.index import Index

RELEASE = ("python", "-c", "import sys; print(sys.version[:4])")
HEADER = '# /// script\n# dependencies = ["tiny<2"]\n# ///\nimport tiny\nprint(tiny.__version__)\n'


def environments(rrun: Rrun) -> list[Path]:
    return sorted(path for path in rrun.home.glob("local/cache/bare/*/packages/environments/*") if path.is_dir())


def test_a_lock_is_followed_and_its_environment_is_used_again(rrun: Rrun, index: Index) -> None:
    locked(rrun, index, "tiny")
    index.add("tiny", "3.0")
    rrun.write("requirements.txt", "tiny==1.0\n")
    first = with_deps(rrun, "--", *VERSION_OF_TINY)
    asked = len(index.asked)

    assert (first.out, with_deps(rrun, "--", *VERSION_OF_TINY).out) == ("2.0\n", "2.0\n")
    assert "rrun: Dependencies: uv.lock\n" in first.err
    assert (len(index.asked), len(environments(rrun)), rrun.results()) == (asked, 1, {})
    assert (rrun.show()["deps"], rrun.show()["packages"]["tiny"]) == ("uv.lock", "2.0")
    assert rrun.run("launch", "--deps", "requirements.txt", "--", *VERSION_OF_TINY).out == "1.0\n"
    assert with_deps(rrun, "--", "uv", "run", *VERSION_OF_TINY).out == "2.0\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"train.py": HEADER, "requirements.txt": "tiny==2.0"}, "the header of train.py"),
        ({"pyproject.toml": pyproject("tiny<2")}, "pyproject.toml"),
        (
            {
                "pyproject.toml": "[tool.ruff]\n",
                "requirements.txt": "\ufeff-r more/base.txt\r\n",
                "more/base.txt": "tiny<2",
            },
            "requirements.txt",
        ),
    ],
)
def test_each_declaration_without_a_lock(rrun: Rrun, index: Index, files: dict[str, str], said: str) -> None:
    for path, text in {"train.py": VERSION_OF_TINY[-1], ".gitignore": "more/\n", **files}.items():
        rrun.write(path, text)
    launch = with_deps(rrun, "--", "python", "train.py")
    assert (launch.out, rrun.results()) == ("1.0\n", {})
    assert f"rrun: Dependencies: {said}\n" in launch.err


def test_a_scripts_own_lock_is_followed(rrun: Rrun, index: Index) -> None:
    rrun.write("train.py", HEADER)
    here(rrun, index, "uv", "lock", "--script", "train.py")
    index.add("tiny", "1.5")
    assert with_deps(rrun, "--", "python", "train.py").out == "1.0\n"


@pytest.mark.slow
def test_poetrys_lock_is_followed(rrun: Rrun, index: Index) -> None:
    rrun.write(
        "pyproject.toml",
        '[tool.poetry]\nname = "trainer"\nversion = "0.1"\n[tool.poetry.dependencies]\npython = "^3.11"\n'
        '[tool.poetry.group.dev.dependencies]\ntiny = "<2"\n'
        f'[[tool.poetry.source]]\nname = "lab"\nurl = "{index.url}/simple"\n',
    )
    assert with_deps(rrun, "--", *VERSION_OF_TINY).out == "1.0\n", "also before there is a lock"
    here(rrun, index, "uvx", "poetry", "lock", POETRY_KEYRING_ENABLED="false")
    index.add("tiny", "1.5")
    launch = with_deps(rrun, "--", *VERSION_OF_TINY)
    assert launch.out == "1.0\n"
    assert "Dependencies: poetry.lock" in launch.err


@pytest.mark.slow
def test_pixis_lock_is_followed(rrun: Rrun, index: Index) -> None:
    rrun.write(
        "pixi.toml",
        f'[workspace]\nchannels = ["{index.url}/conda-forge"]\nplatforms = ["linux-64"]\n'
        '[dependencies]\npython = "3.12.*"\n[activation.env]\nFROM = "pixi"\n',
    )
    here(rrun, index, "pixi", "lock")
    for _ in range(2):
        assert with_deps(rrun, "--", "sh", "-c", 'echo "$FROM $(python -V)"').out.startswith("pixi Python 3.12.")
        assert rrun.results() == {}
    assert (index.downloads("python"), len(environments(rrun))) == (1, 1)


@pytest.mark.slow
def test_a_conda_file_is_installed_in_a_container_with_its_pip_part(
    rrun: Rrun, index: Index, ssh_host: lab.SshHost
) -> None:
    rrun.write(
        "environment.yml",
        "name: ml\nchannels: [conda-forge]\ndependencies:\n- python=3.12\n- pip\n- pip:\n  - tiny<2\n",
    )
    script = "import sys, tiny; print(sys.version[:4], tiny.__version__)"
    for _ in range(2):
        assert with_deps(rrun, *on_host(ssh_host), *IN_PYTHON, "--", "python", "-c", script).out == "3.12 1.0\n"
    assert (index.downloads("python"), index.downloads("tiny"), rrun.results()) == (1, 1, {})


@pytest.mark.slow
def test_the_projects_python_is_fetched_even_if_git_ignores_its_pin(rrun: Rrun, index: Index) -> None:
    rrun.write("requirements.txt", "tiny\n")
    assert with_deps(rrun, "--", *RELEASE).out == "3.11\n"
    rrun.write(".python-version", "3.12\n")
    rrun.write(".gitignore", ".python-version\n")
    assert with_deps(rrun, "--", *RELEASE).out == "3.12\n"


def write_library(rrun: Rrun) -> Path:
    """Beside the project, in a repository of its own, from which its build takes the version."""
    library = rrun.project.with_name("mylib")
    (library / "src/mylib").mkdir(parents=True)
    (library / "src/mylib/__init__.py").write_text("from ._version import version\nWORD = 'first'\n")
    (library / ".gitignore").write_text("_version.py\n*.egg-info\n")
    (library / "pyproject.toml").write_text(
        '[project]\nname = "mylib"\ndynamic = ["version"]\n'
        '[tool.setuptools_scm]\nversion_file = "src/mylib/_version.py"\n'
        + SETUPTOOLS.replace('"setuptools"]', '"setuptools", "setuptools-scm"]')
    )
    commit_all(library)
    git(library, "tag", "v1.4")
    return library


def test_every_trial_has_the_environment_on_a_host_that_lacks_a_tool(
    rrun: Rrun, index: Index, ssh_host: lab.SshHost
) -> None:
    locked(rrun, index, "tiny")
    assert ssh_host.ssh("command -v git || echo lacks").stdout == "lacks\n"
    with_deps(rrun, *on_host(ssh_host), "--parallel", "1", "--matrix", "n=1,2", "--", *VERSION_OF_TINY, "{n}")
    assert [rrun.run("logs", trial["id"]).out for trial in rrun.show()["trials"]] == ["2.0\n"] * 2


def test_the_packages_of_a_brief_job_on_a_kept_machine_are_those_that_it_had(rrun: Rrun, index: Index) -> None:
    locked(rrun, index, "tiny")
    add = 'for site in "$VIRTUAL_ENV"/lib/*/site-packages; do mkdir "$site/late-0.1.dist-info"; done'
    seen = []
    for script in ("true", "true", "true", add):
        with_deps(rrun, "--keep", "1m", "--", "sh", "-c", script)
        seen.append({name: rrun.show()["packages"].get(name) for name in ("tiny", "late")})
    assert seen == [{"tiny": "2.0", "late": None}] * 3 + [{"tiny": "2.0", "late": "0.1"}]


@pytest.mark.slow
def test_an_editable_neighbour_with_a_version_from_git_travels_to_a_kept_container(
    rrun: Rrun, index: Index, ssh_host: lab.SshHost
) -> None:
    library = write_library(rrun)
    locked(rrun, index, "mylib", more='[tool.uv.sources]\nmylib = { path = "../mylib", editable = true }\n')
    rrun.write("train.py", "import mylib\nprint(mylib.version, mylib.WORD)\nopen('model', 'w').write(mylib.WORD)\n")
    words = (*on_host(ssh_host), *IN_PYTHON, "--keep", "1m", "--", "python", "train.py")

    first = with_deps(rrun, *words)
    assert (first.out, rrun.results()) == ("1.4 first\n", {"model": b"first"})
    assert "Also sent, as the job needs them: ../mylib" in first.err
    (library / "src/mylib/__init__.py").write_text("from ._version import version\nWORD = 'second'\n")
    second = with_deps(rrun, *words)
    assert (second.out, rrun.results()) == ("1.4 second\n", {"model": b"second"})
    assert "Building" not in second.err
    assert rrun.run("exec", "last", "--", "python", "train.py").out == "1.4 second\n"


def test_a_member_of_a_workspace_gets_the_lock_above_it(rrun: Rrun, index: Index) -> None:
    rrun.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["packages/*"]\n')
    rrun.write("packages/other/pyproject.toml", pyproject(name="other"))
    member = rrun.write("packages/trainer/pyproject.toml", pyproject("tiny", name="trainer")).parent
    here(rrun, index, "uv", "lock")
    index.add("tiny", "3.0")
    launch = rrun.run(
        "launch", "--deps", "auto", "--", "python", "-c", f"{VERSION_OF_TINY[-1]}; open('a', 'w')", cwd=member
    )
    assert (launch.out, rrun.results()) == ("2.0\n", {"a": b""})
    assert "Dependencies: ../../uv.lock" in launch.err


def test_a_private_index_takes_a_secret_that_is_stored_nowhere(rrun: Rrun, index: Index) -> None:
    index.add("inhouse", "1.0", path="private")
    rrun.write(
        "pyproject.toml", pyproject("inhouse", more=f'[[tool.uv.index]]\nname = "ours"\nurl = "{index.url}/private"\n')
    )
    words = (f"--env=UV_INDEX_OURS_USERNAME={lab_index.USER}", "--", "python", "-c", "import inhouse")
    failed = with_deps(rrun, *words, status=1)
    assert "the packages of pyproject.toml could not be installed" in failed.err

    rrun.env["UV_INDEX_OURS_PASSWORD"] = lab_index.PASSWORD
    with_deps(rrun, "--secret", "UV_INDEX_OURS_PASSWORD", "--wait-cleanup", *words)
    files = (file for file in rrun.home.rglob("*") if file.is_file() and not file.is_symlink())
    assert [file for file in files if lab_index.PASSWORD.encode() in file.read_bytes()] == []


@pytest.mark.slow
def test_trials_at_the_same_time_each_import_their_own_folder(rrun: Rrun, index: Index, tmp_path: Path) -> None:
    rrun.write("src/trainer/__init__.py")
    locked(rrun, index, "tiny", more=SETUPTOOLS)
    rrun.write(
        "train.py",
        f"import os, sys, time\nos.mkdir('{tmp_path}/ready-' + sys.argv[1])\n"
        f"while not all(os.path.exists('{tmp_path}/ready-' + n) for n in '123'): time.sleep(0.05)\n"
        "import trainer\nassert trainer.__file__.startswith(os.getcwd() + '/')\n",
    )
    with_deps(rrun, "--matrix", "n=1,2,3", "--parallel", "3", "--", "python", "train.py", "{n}")
    assert [trial["state"] for trial in rrun.show()["trials"]] == ["succeeded"] * 3
    assert (index.downloads("tiny"), len(environments(rrun))) == (1, 3)
    assert not list((rrun.project / "rrun-results").rglob("*.egg-info"))


def test_a_cache_past_its_limit_loses_the_environment_that_was_used_longest_ago(rrun: Rrun, index: Index) -> None:
    def launch(requirement: str) -> Path:
        rrun.write("requirements.txt", requirement)
        return Path(with_deps(rrun, "--env=RRUN_CACHE_LIMIT=1G", "--", "printenv", "RRUN_ENVIRONMENT").out.strip())

    oldest, newer = launch("tiny==1.0"), launch("tiny==2.0")
    with (oldest / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, 1 << 30)
    newest = launch("tiny")
    assert environments(rrun) == sorted([newer, newest])


def test_setup_runs_in_the_environment_and_its_pip_installs_there(rrun: Rrun, index: Index) -> None:
    rrun.write("requirements.txt", "")
    assert with_deps(rrun, "--setup", "pip install -q 'tiny<2'", "--", *VERSION_OF_TINY).out == "1.0\n"


@pytest.mark.parametrize("backend", ["src", "flat"])
def test_a_local_job_imports_its_snapshot_while_the_projects_venv_is_active(
    rrun: Rrun, index: Index, backend: str
) -> None:
    module = rrun.write("src/project/__init__.py" if backend == "src" else "project/__init__.py", "WORD = 'at launch'")
    rrun.write("scripts/train.py", f"open('{module}', 'w').write('WORD = 1')\nimport project\nprint(project.WORD)")
    locked(rrun, index, more=SETUPTOOLS)
    here(rrun, index, "uv", "sync")
    rrun.env["PATH"] = f"{rrun.project}/.venv/bin:{rrun.env['PATH']}"
    assert rrun.run("launch", "--", "python", "scripts/train.py").out == "at launch\n"


def test_a_dev_machine_has_the_environment_and_syncs_only_its_own_folder(rrun: Rrun, index: Index) -> None:
    (library := rrun.project.with_name("lib")).mkdir()
    (library / "pyproject.toml").write_text(pyproject(name="lib", more=SETUPTOOLS))
    (library / "lib.py").write_text("WORD = 'beside'")
    rrun.write("requirements.txt", "-e ../lib\n")
    run = dev(rrun, "--deps", "auto")
    assert there(rrun, "python -c 'import lib; print(lib.WORD)' | tee said") == "beside\n"
    wait_here(rrun, "said", "beside\n")
    rrun.run("cancel", run, "--wait-cleanup")
    assert sorted(path.name for path in rrun.project.iterdir()) == ["requirements.txt", "said"]


def test_a_launch_says_in_one_line_that_it_installs_nothing(rrun: Rrun) -> None:
    hint = "rrun: requirements.txt is not installed; --deps auto would do that\n"
    rrun.write("requirements.txt", "tiny\n")
    assert hint in rrun.run("launch", "--", "true").err
    for options in (("--deps", "none"), ("--setup", "true")):
        assert "--deps" not in rrun.run("launch", *options, "--", "true").err
    rrun.run("init")
    assert json.loads(rrun.run("launch", "--dry-run", "--json").out)["deps"] == "requirements.txt"


def test_what_cannot_be_installed_is_refused_before_the_launch(rrun: Rrun) -> None:
    rrun.write("notes.md")
    assert "there is no file" in refused(rrun, "--deps", "missing.txt", "--", "true")
    assert "cannot tell what 'notes.md' is" in refused(rrun, "--deps", "notes.md", "--", "true")
    rrun.write("requirements.txt", f"-e {rrun.project}\n")
    assert_says(refused(rrun, "--deps=auto", "--on=ssh://box", "--", "true"), "a path of this computer", "relative")
    rrun.write("pyproject.toml", "[project]\ndependencies = [\n")
    assert "pyproject.toml:2:" in refused(rrun, "--deps", "auto", "--", "true")


def test_a_declaration_may_be_a_link_to_a_shared_file(rrun: Rrun, index: Index) -> None:
    rrun.write("../shared.txt", "tiny==1.0\n")
    (rrun.project / "requirements.txt").symlink_to("../shared.txt")
    launch = with_deps(rrun, "--", *VERSION_OF_TINY)
    assert (launch.out, "warning" in launch.err) == ("1.0\n", False)
