"""One test's part of the lab's Kubernetes cluster, which takes too long to start for each."""

import itertools
import json
import os
from typing import Any, Self

from lab.kube_cluster import WORKERS, KubeCluster
from lab.system import run, wait_until

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
VOLUMES = 10

_numbers = itertools.count(1)


class Namespace:
    """`env` has kubectl act as alice, who has the role `edit` here and nothing elsewhere."""

    def __init__(self, cluster: KubeCluster) -> None:
        self.cluster = cluster
        self.name = f"team{next(_numbers)}"
        self.env = self.env_of("alice")
        self.admin("create", "namespace", self.name)
        self.admin("create", "rolebinding", "alice", "--clusterrole=edit", "--user=alice")
        storage = {
            "metadata": {"name": self.name, "annotations": {DEFAULT_CLASS: "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
        }
        self.create(
            {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **storage}, *map(self._volume, range(VOLUMES))
        )
        wait_until(lambda: self.admin("get", "serviceaccounts", "-oname"), what="the namespace's service account")

    def env_of(self, user: str) -> dict[str, str]:
        config = self.cluster.login(f"{user}-{self.name}", f"/CN={user}", self.name)
        path = f"{self.cluster.kubectl.parent}:{os.environ['PATH']}"
        return {"KUBECONFIG": str(config), "KUBECACHEDIR": str(self.cluster.folder / "cache"), "PATH": path}

    def admin(self, *words: str) -> str:
        return self.cluster.admin(f"--namespace={self.name}", *words)

    def create(self, *objects: dict[str, Any]) -> None:
        self.cluster.admin(f"--namespace={self.name}", "create", "--validate=false", "-f-", objects=list(objects))

    def get(self, kinds: str) -> list[dict[str, Any]]:
        return json.loads(self.admin("get", kinds, "-ojson"))["items"]

    def pods(self) -> list[dict[str, Any]]:
        """Those that hold a node's resources."""
        return [
            pod
            for pod in self.get("pods")
            if "nodeName" in pod["spec"] and pod["status"]["phase"] in ("Pending", "Running")
        ]

    def gpus_held(self) -> int:
        return sum(
            int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get("nvidia.com/gpu", 0))
            for pod in self.pods()
        )

    def occupy(self, name: str, gpus: int = 2, **spec: object) -> None:
        """Somebody else's pod, until it is deleted."""
        container = {"name": "other", "image": "lab/pause", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
        spec |= {"containers": [container], "terminationGracePeriodSeconds": 0}
        self.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})

    def evict(self, pod: dict[str, Any]) -> None:
        """As `kubectl drain` does."""
        name = pod["metadata"]["name"]
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
        url = f"/api/v1/namespaces/{self.name}/pods/{name}/eviction"
        run(
            self.cluster.kubectl,
            f"--kubeconfig={self.env['KUBECONFIG']}",
            "create",
            f"--raw={url}",
            "-f-",
            stdin=eviction,
        )

    def remove_default_class(self) -> None:
        self.admin("annotate", "storageclass", self.name, f"{DEFAULT_CLASS}-")

    def leftovers(self) -> list[str]:
        return self.admin("get", "jobs,pods,pvc", "--selector=app.kubernetes.io/managed-by=rrun", "-oname").split()

    def close(self) -> None:
        for name in WORKERS:
            self.cluster.nodes[name].freeze(is_frozen=False)
        self.admin("delete", "jobs,pods", "--all", "--grace-period=0", "--force", "--wait=false")
        self.admin("delete", "--wait=false", f"storageclass/{self.name}", f"namespace/{self.name}")
        self.cluster.wait_until_ready()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _volume(self, number: int) -> dict[str, Any]:
        name = f"{self.name}-{number}"
        (self.cluster.volumes / name).mkdir()
        (self.cluster.volumes / name).chmod(0o777)
        spec = {
            "storageClassName": self.name,
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
            "hostPath": {"path": f"/volumes/{name}"},
        }
        return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
