"""The contestants. Each is set to a threshold, and then faces leaks."""

import mmap
import random
import re
import subprocess
import time
from pathlib import Path
from subprocess import DEVNULL

from api import GROUP, STATE, Json, run, until
from node import Node, Trial

KUBELET_PERIOD = 10
# Low enough that the kubelet never acts for another guard.
OUT_OF_THE_WAY_MIB = 1
DRIFT_MIB = 16
DRAIN_SECONDS = 30
# For this long the agent allows for memory that its last victim may still hold.
CREDIT_SECONDS = 10


class Guard:
    name = ""
    # How long to wait, at most, for a random phase of its cycle.
    period = 1.0

    def __init__(self, node: Node) -> None:
        self.node = node
        self.threshold = 0

    def arm(self, threshold_mib: int) -> None:
        self.threshold = threshold_mib

    def disarm(self) -> None:
        pass

    def race(self, rate: int) -> Trial:
        leak = self.node.prepare_leak(self.threshold, rate)
        time.sleep(random.uniform(0, self.period))
        return self.face(leak)

    def face(self, leak: str) -> Trial:
        return self.node.observe(leak, self.threshold << 10, "pods", "watch")


class Floor(Guard):
    name = "a bare SIGKILL"
    action = "kill"
    period = 0

    def face(self, leak: str) -> Trial:
        return self.node.observe(leak, self.threshold << 10, "pods", self.action)


class ReapedFloor(Floor):
    name = "SIGKILL and process_mrelease"
    action = "reap"


class Kubelet(Guard):
    name = "kubelet"
    period = KUBELET_PERIOD
    notified = False

    def arm(self, threshold_mib: int) -> None:
        super().arm(threshold_mib)
        self.restart(threshold_mib, self.notified)

    def disarm(self) -> None:
        self.restart(OUT_OF_THE_WAY_MIB, False)

    def restart(self, threshold_mib: int, notified: bool) -> None:
        folder = STATE / self.node.name
        (folder / "race.yaml").write_text(
            (folder / "kubelet.yaml").read_text()
            + f"evictionHard: {{memory.available: {threshold_mib}Mi}}\n"
            + f"kernelMemcgNotification: {str(notified).lower()}\n"
        )
        flags = self.node.shell("pgrep --list-full --exact kubelet").split(maxsplit=1)[1].strip()
        log = folder / "race.log"
        self.node.shell(
            f"""pkill -KILL --exact kubelet
            while pgrep --exact --runstates R,S,D kubelet >/dev/null; do sleep 0.1; done
            setsid {flags.replace("kubelet.yaml", "race.yaml")} </dev/null >{log} 2>&1 &"""
        )
        until("the kubelet runs", lambda: "Eviction manager: starting control" in log.read_text())


class NotifiedKubelet(Kubelet):
    name = "kubelet, kernelMemcgNotification"
    notified = True


def free_on_cpus_mib() -> float:
    """What the kernel's per-CPU lists hold: after a kill, hundreds of MiB."""
    pages = map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text()))
    return sum(pages) * mmap.PAGESIZE / 2**20


class Earlyoom(Guard):
    """It reads the machine's MemAvailable, so its threshold is moved to the same point."""

    name = "earlyoom"

    def race(self, rate: int) -> Trial:
        node = self.node
        leak = node.prepare_leak(self.threshold, rate)
        # A leak that is served from the per-CPU lists does not lower MemAvailable.
        patience = time.monotonic() + DRAIN_SECONDS
        until("they drain", lambda: free_on_cpus_mib() < DRIFT_MIB or time.monotonic() > patience)
        kib = node.machine_kib() - int((node.free_mib() - self.threshold) * 1024)
        earlyoom = f"exec earlyoom -M {kib},{kib} -s 100,100 -r 0"
        with subprocess.Popen(node.command(earlyoom), stdout=DEVNULL, stderr=DEVNULL):
            try:
                time.sleep(random.uniform(0.2, 0.2 + self.period))
                return node.observe(leak, kib, "machine", "watch")
            finally:
                node.shell("pkill --exact earlyoom")


class Bailiff(Guard):
    name = "bailiff"

    def settings(self) -> Json:
        levels = {"soft": {"enabled": False}, "hard": {"threshold": f"{self.threshold}Mi"}}
        return {
            # The figure that the kubelet and the observer go by.
            "memoryAccounting": "Kernel" if self.node.name == "vm" else "Kubelet",
            "signals": {"memory.available": levels},
        }

    def arm(self, threshold_mib: int) -> None:
        super().arm(threshold_mib)
        node = self.node
        spec = {
            "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": node.name}},
            "mode": "Enforce",
            **self.settings(),
        }
        policy = {"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "spec": spec}
        policies = f"{GROUP}/evictionpolicies"
        node.api.call("POST", policies, {**policy, "metadata": {"name": node.name}})
        run(f"kubectl label node {node.name} guarded=yes")
        wanted = f'"threshold": {threshold_mib << 20},'
        explain = ["target/image/bailiff", "explain", node.name, "--output", "json"]
        until(
            "the agent has the policy",
            lambda: wanted in subprocess.run(explain, capture_output=True, text=True).stdout,
        )

    def disarm(self) -> None:
        run(f"kubectl delete evictionpolicy {self.node.name}")
        run(f"kubectl label node {self.node.name} guarded-")
        until("the agent is gone", lambda: not self.node.pids("/bailiff"))
        # Or the next agent would start with this one's history and policy.
        self.node.shell("rm -rf /run/bailiff")

    def race(self, rate: int) -> Trial:
        time.sleep(CREDIT_SECONDS)
        return super().race(rate)

    def face(self, leak: str) -> Trial:
        figure = "machine" if self.node.name == "vm" else "pods"
        return self.node.observe(leak, self.threshold << 10, figure, "watch")
