"""Nodes and pods that are only objects, and a stand-in for kubelets and ReplicaSets."""

import itertools
import threading
import time
from datetime import UTC, datetime

from api import GROUP, Api, Json, in_parallel

NAMESPACES = 20
PODS_PER_NODE = 10
REPLICAS = 10
# How long a replacement takes to become Ready.
START_UP = 0.5
# A tenth of a kubelet's pace at 5,000 nodes. At the full pace, Leases alone would fill two cores.
RENEWALS_PER_SECOND = 50
LEASE_SECONDS = 600
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


def renewal() -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}


def pods_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


class Fleet:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.nodes = 0
        # One pod for each place. A replacement takes its forerunner's.
        self.pods: dict[int, Json] = {}
        self.serial = itertools.count()
        self.leases: list[str] = []
        threading.Thread(target=self.renew_leases, daemon=True).start()

    def renew_leases(self) -> None:
        start = time.monotonic()
        for turn in itertools.count():
            time.sleep(max(0, start + turn / RENEWALS_PER_SECOND - time.monotonic()))
            if self.leases:
                name = self.leases[turn % len(self.leases)]
                self.api.call("PATCH", f"{LEASES}/{name}", {"spec": renewal()})

    def grow(self, nodes: int) -> None:
        old, self.nodes = self.nodes, nodes
        in_parallel(self.add_node, range(old, nodes))
        in_parallel(self.add_pod, range(old * PODS_PER_NODE, nodes * PODS_PER_NODE))

    def add_node(self, index: int) -> None:
        name = f"paper-{index}"
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"z{index % 3}"}
        images = [{"names": [f"example.com/app{n}@sha256:{n:064}"]} for n in range(25)]
        status = {
            "capacity": {"pods": "110", "cpu": "16", "memory": "64Gi"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "images": images,
        }
        node = {"metadata": {"name": name, "labels": labels}, "status": status}
        self.api.call("POST", "/api/v1/nodes", node)
        self.api.call("POST", LEASES, {"metadata": {"name": name}, "spec": renewal()})
        self.leases.append(name)

    def add_pod(self, place: int) -> None:
        # A workload's replicas are on ten nodes in a row, and a node holds ten workloads.
        node, slot = divmod(place, PODS_PER_NODE)
        workload = node // REPLICAS * PODS_PER_NODE + slot
        app, namespace = f"app{workload}", f"team{workload % NAMESPACES}"
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-5d8f9c7b6"}
        metadata = {
            "name": f"{app}-5d8f9c7b6-{next(self.serial)}",
            "labels": {"app": app, "pod-template-hash": "5d8f9c7b6", "place": str(place)},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{workload:064}"},
            "ownerReferences": [{**owner, "uid": app, "controller": True}],
        }
        requests = {"cpu": "100m", "memory": "128Mi"}
        container = {"name": "app", "image": "example.com/app", "resources": {"requests": requests}}
        spec = {"nodeName": f"paper-{node}", "containers": [container]}
        pod = self.api.call("POST", pods_path(namespace), {"metadata": metadata, "spec": spec})
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.pods[place] = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        self.api.call(
            "PATCH", f"{pods_path(namespace)}/{metadata['name']}/status", {"status": ready}
        )

    def replace(self, pod: Json, due: float) -> None:
        time.sleep(max(0, due - time.monotonic()))
        metadata = pod["metadata"]
        path = f"{pods_path(metadata['namespace'])}/{metadata['name']}"
        self.api.call("DELETE", f"{path}?gracePeriodSeconds=0")
        self.add_pod(int(metadata["labels"]["place"]))

    def suggest(self, place: int) -> None:
        pod = self.pods[place]
        suggestion = {
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "EvictionSuggestion",
            "metadata": {"name": pod["name"]},
            "spec": {
                "pod": {"name": pod["name"], "uid": pod["uid"]},
                "nodeName": f"paper-{place // PODS_PER_NODE}",
                "source": "memory.available",
                "urgency": "Soft",
                "reason": "memory.available is 912Mi, below the soft threshold of 1Gi. "
                "This pod grew most, by 700Mi, and holds 830Mi against a request of 128Mi",
                "expiresAt": "2200-01-01T00:00:00Z",
            },
        }
        self.api.call(
            "POST", f"{GROUP}/namespaces/{pod['namespace']}/evictionsuggestions", suggestion
        )
