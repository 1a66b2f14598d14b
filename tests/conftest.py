"""Seals the test run into the lab, and offers its fixtures. See docs/internals/lab.md."""

import functools
import os
import shlex
import signal
import sys
import zlib
from collections.abc import Iterator

import pytest
from execnet import XSpec
from xdist.workermanage import WorkerController

import lab
from lab import cluster_node, paths, seal

WORKERS_PER_CORE = 4  # Most tests wait for machines and deadlines.
MOST_WORKERS = 32
KUBERNETES_CLUSTERS = 2


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Runs pytest again inside the seal, in place of this run."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # A shell that starts this in the background has it ignore SIGINT, and all that the tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if seal.is_sealed() or not seal.can_seal():
        return None
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    return seal.run([sys.executable, "-m", "pytest", *config.invocation_params.args])


def pytest_xdist_auto_num_workers() -> int:
    return min(WORKERS_PER_CORE * len(os.sched_getaffinity(0)), MOST_WORKERS)


def pytest_xdist_setupnodes(specs: list[XSpec]) -> None:
    """Gives each worker a seal of its own within this one, since a lab's addresses and ~/.ssh/config are fixed."""
    if seal.is_sealed():
        for spec in specs:
            # Linux shares the processors among sessions. In one, all labs together would get as much as any daemon.
            spec.python = shlex.join(["setsid", *seal.wrapped([sys.executable])])


def pytest_configure_node(node: WorkerController) -> None:
    if seal.is_sealed():
        node.workerinput["shared_folder"] = str(paths.scratch())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Mixes the tests for the workers, so that those which compute fill the time of those which wait."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    for number, item in enumerate(filter(_needs_kubernetes, items)):
        item.add_marker(pytest.mark.xdist_group(f"kubernetes-{number % KUBERNETES_CLUSTERS}"))


def _needs_kubernetes(item: pytest.Item | None) -> bool:
    return item is not None and (
        "kube" in item.fixturenames or any(word in item.name for word in ("[k8s", "[kubernetes", "-k8s"))
    )


@functools.cache
def _kubernetes() -> lab.KubeCluster:
    return lab.KubeCluster()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem: pytest.Item | None) -> None:
    """A cluster serves the tests of its group, which come in a row."""
    if _kubernetes.cache_info().currsize and not _needs_kubernetes(nextitem):
        _kubernetes().close()
        _kubernetes.cache_clear()


def _skips_forbidden(config: pytest.Config) -> int:
    """How many tests or files were skipped, if that is a failure: in CI a skip would hide a broken lab."""
    reporter = config.pluginmanager.getplugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter and os.environ.get("CI") == "true" else []
    # No script can give a computer another kernel.
    return sum(cluster_node.NEEDS_OTHER_KERNEL not in str(report.longrepr[2]) for report in skipped)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if _skips_forbidden(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    # One line for each reason, where pytest's own summary has one for each test.
    reasons = [str(report.longrepr[2]) for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        terminalreporter.line(f"{reason} ({reasons.count(reason)} tests)", yellow=True)
    if count := _skips_forbidden(config):
        terminalreporter.line(f"FAILED: {count} skipped, and with CI=true a skip is a failure", red=True)


@pytest.fixture(scope="session")
def sealed_lab() -> None:
    """Skips the test where the lab cannot run. For tests that call `lab.account()` or `lab.SshHost()` themselves."""
    if problem := seal.problem():
        pytest.skip(problem)


@pytest.fixture
def account(sealed_lab: None, request: pytest.FixtureRequest) -> Iterator[lab.Account]:
    """A fresh AWS account. `@pytest.mark.account(kind="light")` passes settings."""
    markers = reversed(list(request.node.iter_markers("account")))
    with lab.account(**{name: value for marker in markers for name, value in marker.kwargs.items()}) as fresh:
        yield fresh


@pytest.fixture
def cluster(request: pytest.FixtureRequest) -> Iterator[lab.Slurm]:
    """A fresh Slurm cluster. `@pytest.mark.site(has_accounting=True)` says how it differs; see `lab.Site`."""
    if problem := lab.slurm.problem():
        pytest.skip(problem)
    markers = reversed(list(request.node.iter_markers("site")))
    with lab.Slurm(lab.Site(**{name: value for marker in markers for name, value in marker.kwargs.items()})) as fresh:
        yield fresh


@pytest.fixture
def kube(request: pytest.FixtureRequest) -> Iterator[lab.Namespace]:
    """A fresh namespace of a Kubernetes cluster, which is the one that the `rrun` fixture's kubectl reaches."""
    if problem := lab.kube_cluster.problem():
        pytest.skip(problem)
    with lab.Namespace(_kubernetes()) as fresh:
        env = request.getfixturevalue("rrun").env
        env |= fresh.env | {"PATH": f"{fresh.cluster.kubectl.parent}:{env['PATH']}"}
        yield fresh


def _offer_only_a_cheap_key_exchange(host: lab.Host) -> None:
    host.path("/etc/ssh/sshd_config.d/cheap.conf").write_text("KexAlgorithms curve25519-sha256\n")


@pytest.fixture(scope="session")
def ssh_host(sealed_lab: None) -> Iterator[lab.SshHost]:
    """A booted host with Docker, shared by the whole run and already in ~/.ssh/config."""
    with lab.SshHost(before_boot=_offer_only_a_cheap_key_exchange) as host:
        yield host


@pytest.fixture(autouse=True)
def _tidy_shared_hosts(request: pytest.FixtureRequest) -> Iterator[None]:
    """No test may see what another left on a host, since their order differs from one run to the next."""
    yield
    for name in {"ssh_host", "second_host"}.intersection(request.fixturenames):
        request.getfixturevalue(name).tidy()
