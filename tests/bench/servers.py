"""Leaking web servers (tests/lab/server.c), and the clients that count their failed requests."""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

from api import Json, until
from node import PODS, SERIAL, Node

CLIENTS = 2
# Long enough for a server's warm-up to end.
REST_SECONDS = 6
KEEP = "bench.bailiff.dev/keep"


def server_spec(node: Node, arguments: str, limit_mib: int | None) -> Json:
    container = {
        "name": "server",
        "image": "lab.local/tools:1",
        "command": ["server", *arguments.split()],
        "resources": {"limits": {"memory": f"{limit_mib}Mi"}} if limit_mib else {},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
    }
    return {"nodeName": node.name, "containers": [container]}


def is_serving(pod: Json) -> bool:
    conditions = pod["status"].get("conditions", [])
    is_ready = any(it["type"] == "Ready" and it["status"] == "True" for it in conditions)
    return is_ready and "deletionTimestamp" not in pod["metadata"]


def request(address: str, path: str) -> float | None:
    """The seconds that it took, or None if it failed."""
    began, connection = time.monotonic(), HTTPConnection(address, 8080, timeout=2)
    try:
        connection.request("GET", path)
        return time.monotonic() - began if connection.getresponse().read() == b"ok" else None
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()


@dataclass
class Clients:
    """As behind a Service: they call the pods that the API server last showed as serving."""

    pods: Callable[[], list[Json]]
    path: str
    # Whether it counts as a failure that no pod serves.
    needs_a_pod: bool = False
    results: list[float | None] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    stopped: threading.Event = field(default_factory=threading.Event)

    def __enter__(self) -> "Clients":
        self.look()
        self.threads = [threading.Thread(target=it) for it in [self.follow] + [self.call] * CLIENTS]
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        for thread in self.threads:
            thread.join()

    def look(self) -> None:
        self.addresses = [pod["status"]["podIP"] for pod in self.pods() if is_serving(pod)]

    def follow(self) -> None:
        while not self.stopped.wait(0.5):
            self.look()

    def call(self) -> None:
        while not self.stopped.wait(0.1):
            if addresses := self.addresses:
                self.results.append(request(addresses[0], self.path))
            elif self.needs_a_pod:
                self.results.append(None)

    def failed(self) -> int:
        return self.results.count(None)

    def p99_ms(self) -> float:
        times = sorted(2.0 if it is None else it for it in self.results)
        return times[len(times) * 99 // 100] * 1000


class Server:
    """A finalizer keeps its pod, so that its exit code can be read after an eviction."""

    def __init__(self, node: Node, rate: int, limit_mib: int | None) -> None:
        self.node, self.rate, self.name = node, rate, f"server-{next(SERIAL)}"
        spec = server_spec(node, str(rate), limit_mib)
        spec |= {"restartPolicy": "Never", "tolerations": [{"operator": "Exists"}]}
        metadata = {"name": self.name, "finalizers": [KEEP]}
        node.api.call("POST", PODS, {"metadata": metadata, "spec": spec})
        until(f"{self.name} serves", lambda: is_serving(self.pod()), every=0.5)
        time.sleep(REST_SECONDS)

    def pod(self) -> Json:
        return self.node.api.call("GET", f"{PODS}/{self.name}")

    def clients(self, path: str) -> Clients:
        return Clients(lambda: [self.pod()], path)

    def leak(self) -> Json:
        """Returns how it ended."""

        def end() -> Json | None:
            state: Json = self.pod()["status"]["containerStatuses"][0]["state"]
            return state.get("terminated")

        with self.clients("/work") as clients:
            [pid] = self.node.pids(f"server {self.rate}$")
            self.node.shell(f"kill -USR1 {pid}")
            while not (ended := end()):
                time.sleep(0.5)
        print(f"{self.name}, at the rate {self.rate}: {ended['reason']}", file=sys.stderr)
        return {
            "rate": self.rate,
            "clean": ended["exitCode"] == 0,
            "oom_killed": ended["reason"] == "OOMKilled",
            "requests": len(clients.results),
            "failed": clients.failed(),
        }
