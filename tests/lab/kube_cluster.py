"""A real Kubernetes cluster: `control`, and `node1` and `node2` with two GPUs each that are only counted."""

import base64
import itertools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from lab import cluster_node, network, paths, seal
from lab.cluster_node import FOR_KUBELET, ClusterNode
from lab.system import run, wait_until

WORKERS = ("node1", "node2")
GPU = "NVIDIA-A100-SXM4-80GB"
KEYS = "/etc/kubernetes"
# The kubelet would set these for the whole computer, so it is shown files that hold its values already.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
# Of /proc/sys, only the settings of the node's own network can be written.
OWN_NETWORK = "mount -m -t proc proc run/proc; mount --bind run/proc/sys/net proc/sys/net; umount --lazy run/proc"
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.lab/lab/pause"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/etc/lab-cni"}
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": f"{KEYS}/ca.crt"}},
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "resolvConf": "",
    "protectKernelDefaults": True,
    "failSwapOn": False,
    "failCgroupV1": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 4096,
    "makeIPTablesUtilChains": False,
    "nodeStatusUpdateFrequency": "2s",
    "nodeLeaseDurationSeconds": 16,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi", "nodefs.available": "100Mi", "imagefs.available": "100Mi"},
}

_networks = itertools.cycle(range(128, 250, 3))  # past the addresses of machines


def problem() -> str | None:
    if found := seal.problem() or cluster_node.problem(FOR_KUBELET):
        return found
    return (
        None if paths.KUBE_IMAGE.is_dir() else "the lab's Kubernetes image is missing: run tests/lab/build-kube-image"
    )


class KubeCluster:
    """It has no kube-proxy and no DNS. The address of the API's Service is simply one of `control`'s."""

    def __init__(self, shared: tuple[Path, ...] = ()) -> None:
        """Each node has the `shared` folders of this computer at the same path."""
        self._shared = {str(folder): folder for folder in shared}
        self.folder = Path(tempfile.mkdtemp(prefix="kube-", dir=paths.scratch()))
        self.kubectl = self.folder / "bin/kubectl"
        self.volumes = self.folder / "volumes"  # all nodes have it as /volumes
        self._keys = self.folder / "keys"
        self.admin_config = self._keys / "admin.conf"
        self._caller = network.Caller()
        self.nodes = {
            name: ClusterNode(name, paths.KUBE_IMAGE, self._caller, FOR_KUBELET) for name in ("control", *WORKERS)
        }
        first = next(_networks)
        self._services = f"198.18.{first}"
        self._pods = {name: f"198.18.{first + number}.0/24" for number, name in enumerate(WORKERS, 1)}
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def admin(self, *words: str, objects: list[dict[str, Any]] | None = None) -> str:
        """kubectl as the administrator, with `objects` for `-f -`."""
        given = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}) if objects else ""
        options = (f"--kubeconfig={self.admin_config}", f"--cache-dir={self.folder}/cache")
        return run(self.kubectl, *options, *words, stdin=given)

    def login(self, name: str, subject: str, namespace: str = "default", names: str = "DNS:none") -> Path:
        """Makes a key and a certificate, and returns a kubeconfig that holds them."""
        key, certificate, config = (self._keys / f"{name}.{ending}" for ending in ("key", "crt", "conf"))
        signer = ("-CA", self._keys / "ca.crt", "-CAkey", self._keys / "ca.key")
        extensions = ("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}")
        _make_certificate(key, certificate, subject, *signer, *extensions)
        cluster = {
            "server": f"https://{self.nodes['control'].address}",
            "certificate-authority-data": _encoded(self._keys / "ca.crt"),
        }
        user = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}
        context = {"cluster": "lab", "user": name, "namespace": namespace}
        lists = {"clusters": [{"name": "lab", "cluster": cluster}], "users": [{"name": name, "user": user}]}
        config.write_text(
            json.dumps({"current-context": "lab", "contexts": [{"name": "lab", "context": context}], **lists})
        )
        return config

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            nodes = json.loads(self.admin("get", "nodes", "-ojson"))["items"]
            return sum(
                "taints" not in node["spec"] and "nvidia.com/gpu" in node["status"]["allocatable"] for node in nodes
            ) == len(WORKERS)

        wait_until(is_ready, 180, "the nodes to be ready")

    def close(self) -> None:
        for node in self.nodes.values():
            node.destroy()
        for subnet in self._pods.values():
            subprocess.run(["ip", "route", "del", subnet], capture_output=True, check=False)
        self._caller.close()
        run("rm", "-rf", "--one-file-system", self.folder)

    def _start(self) -> None:
        for folder in (self._keys, self.volumes, self.kubectl.parent):
            folder.mkdir()
        self.kubectl.symlink_to(paths.KUBE_IMAGE / "opt/kube/bin/kubectl")
        control = self.nodes["control"]
        _make_certificate(self._keys / "ca.key", self._keys / "ca.crt", "/CN=lab")
        self.login("admin", "/O=system:masters/CN=admin", names=f"IP:{control.address},IP:{self._services}.1")
        self._start_api(control)
        for name in WORKERS:
            self._start_worker(self.nodes[name])
        wait_until(lambda: self._tries("get", "--raw=/readyz"), 180, "the API server")
        common = f"--kubeconfig={KEYS}/admin.conf --leader-elect=false --secure-port=0"
        control.start_daemon(
            f"/opt/kube/bin/kube-controller-manager {common} --root-ca-file={KEYS}/ca.crt"
            f" --node-monitor-grace-period=20s --service-account-private-key-file={KEYS}/admin.key"
        )
        # The scheduler can miss that a pod's claim has been bound, and would look again only after 5 minutes.
        control.start_daemon(f"/opt/kube/bin/kube-scheduler {common} --pod-max-in-unschedulable-pods-duration=10s")
        for name in WORKERS:
            self.nodes[name].start_daemon(
                f"/opt/kube/bin/kubelet --config=/etc/kubelet.json --kubeconfig={KEYS}/{name}.conf"
                f" --node-ip={self.nodes[name].address} --node-labels=nvidia.com/gpu.product={GPU}"
            )
        gpus = json.dumps({"status": {part: {"nvidia.com/gpu": "2"} for part in ("capacity", "allocatable")}})
        for name in WORKERS:
            wait_until(
                lambda name=name: self._tries("patch", "node", name, "--subresource=status", "--patch", gpus), 180, name
            )
        self.wait_until_ready()

    def _tries(self, *words: str) -> bool:
        try:
            self.admin(*words)
        except RuntimeError:
            return False
        return True

    def _boot(self, node: ClusterNode) -> None:
        node.mounts[KEYS] = self._keys
        node.power_on()
        for name, subnet in self._pods.items():
            if name != node.host_name:
                node.run(f"ip route add {subnet} via {self.nodes[name].address}")

    def _start_api(self, control: ClusterNode) -> None:
        self._boot(control)
        control.run(f"ip address add {self._services}.1/32 dev eth0")
        control.start_daemon("etcd --data-dir /run/etcd --heartbeat-interval 10 --election-timeout 100")
        pair = f"certificate={KEYS}/admin.crt --kubelet-client-key={KEYS}/admin.key"
        control.start_daemon(
            f"/opt/kube/bin/kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={control.address}"
            f" --secure-port=443 --service-cluster-ip-range={self._services}.0/24 --authorization-mode=Node,RBAC"
            f" --client-ca-file={KEYS}/ca.crt --tls-cert-file={KEYS}/admin.crt --tls-private-key-file={KEYS}/admin.key"
            f" --kubelet-client-{pair} --kubelet-preferred-address-types=InternalIP"
            f" --service-account-issuer=lab --service-account-key-file={KEYS}/admin.crt"
            f" --service-account-signing-key-file={KEYS}/admin.key"
        )

    def _start_worker(self, node: ClusterNode) -> None:
        name = node.host_name
        self.login(name, f"/O=system:nodes/CN=system:node:{name}")
        bridge = {
            "type": "bridge",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "subnet": self._pods[name]},
        }
        node.write("/etc/lab-cni/lab.conflist", json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]}))
        node.write("/etc/containerd/config.toml", CONTAINERD)
        node.write("/etc/kubelet.json", json.dumps(KUBELET))
        node.mounts |= self._shared | {"/volumes": self.volumes}
        for place in ("/var/lib/containerd", "/var/lib/kubelet"):  # An overlay cannot lie on another.
            node.mounts[place] = Path(tempfile.mkdtemp(dir=self.folder))
        shown = (
            f"echo {value} >run/setting{number}; mount --bind -o ro run/setting{number} proc/sys/{setting}"
            for number, (setting, value) in enumerate(KERNEL_SETTINGS.items())
        )
        node.before_boot = "\n".join([OWN_NETWORK, "ln -s null dev/kmsg", *shown])
        self._boot(node)
        run("ip", "route", "add", self._pods[name], "via", node.address)
        node.run("mount --make-rshared /")
        node.start_daemon("containerd")


def _make_certificate(key: Path, certificate: Path, subject: str, *more: str | Path) -> None:
    kind = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    run("openssl", "req", "-x509", *kind, "-subj", subject, "-keyout", key, "-out", certificate, *more)


def _encoded(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()
