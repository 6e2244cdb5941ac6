"""One lab node, its pods, and one leak on it."""

import itertools
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from api import Api, Json, until

PODS = "/api/v1/namespaces/default/pods"
KUBEPODS = "/sys/fs/cgroup/memory/kubepods"
BYSTANDER_MIB = 600
SERIAL = itertools.count()


def has_a_core_free() -> bool:
    def idle_seconds() -> float:
        return float(Path("/proc/uptime").read_text().split()[1])

    before = idle_seconds()
    time.sleep(0.3)
    return (idle_seconds() - before) / 0.3 > 1.25


@dataclass
class Trial:
    """Times are in milliseconds from the crossing; None if there was none."""

    to_signal: float | None
    to_relief: float | None
    crossed_at_mib: float
    least_mib: float
    oom_kills: int
    bystanders_lost: int
    trace: list[tuple[float, float]]


class Node:
    def __init__(self, api: Api, name: str, observer: str) -> None:
        self.api, self.name, self.observer = api, name, observer
        self.bystander: str | None = None

    def command(self, script: str) -> list[str]:
        return ["tests/lab/lab", "node", self.name.removeprefix("node"), "sh", "-ec", script]

    def shell(self, script: str) -> str:
        return subprocess.run(
            self.command(script), check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def pids(self, pattern: str) -> list[str]:
        """The processes whose command line starts so. The virtual machine has no pgrep."""
        return re.findall(rf"(?m)^ *(\d+) {pattern}", self.shell("ps -e -o pid,args"))

    def launch(self, prefix: str, arguments: str, request_mib: int) -> str:
        name = f"{prefix}-{next(SERIAL)}"
        container = {
            "name": "hog",
            "image": "lab.local/tools:1",
            "command": ["hog", *arguments.split()],
            "resources": {"requests": {"memory": f"{request_mib}Mi"}},
        }
        self.create(name, container)
        return name

    def create(self, name: str, container: Json) -> None:
        spec = {
            "nodeName": self.name,
            "containers": [container],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "tolerations": [{"operator": "Exists"}],
        }
        self.api.call("POST", PODS, {"metadata": {"name": name}, "spec": spec})

    def pod(self, name: str) -> Json | None:
        found = self.api.call("GET", f"{PODS}?fieldSelector=metadata.name={name}")["items"]
        return found[0] if found else None

    def remove(self, name: str) -> None:
        self.api.call("DELETE", f"{PODS}?fieldSelector=metadata.name={name}")

    def await_filled(self, name: str) -> None:
        log = f"/var/log/pods/default_{name}_*/hog/0.log"
        until(f"{name} has its memory", lambda: "waiting" in self.shell(f"cat {log} 2>&- || true"))

    def machine_kib(self) -> int:
        return int(self.shell("grep MemAvailable /proc/meminfo").split()[1])

    def free_mib(self) -> float:
        if self.name == "vm":
            return self.machine_kib() / 1024
        files = "cat memory.limit_in_bytes memory.usage_in_bytes"
        words = self.shell(f"cd {KUBEPODS}; {files}; grep total_inactive_file memory.stat").split()
        return (int(words[0]) - int(words[1]) + int(words[3])) / 2**20

    def has_bystander(self) -> bool:
        return bool(self.pids(f"hog -f {BYSTANDER_MIB} -w mem {BYSTANDER_MIB} "))

    def prepare_leak(self, threshold_mib: int, rate: int) -> str:
        """Starts a leak that waits a second and a half short of the threshold."""
        if not self.has_bystander():
            size = BYSTANDER_MIB
            self.bystander = self.launch("bystander", f"-f {size} -w mem {size} 0", size + 50)
            self.await_filled(self.bystander)
        first = max(0, int(self.free_mib() - threshold_mib - (rate or 500) * 1.5 - 10))
        leak = self.launch("leak", f"-f {first} -w mem 100000 {rate}", 10)
        self.await_filled(leak)
        until("the pods have started and stopped", has_a_core_free, every=0)
        return leak

    def observe(self, leak: str, threshold_kib: int, figure: str, action: str) -> Trial:
        cgroup = "-" if self.name == "vm" else KUBEPODS
        [pid] = self.pids("hog .* mem 100000 ")
        seen = json.loads(
            self.shell(f"{self.observer} {pid} {threshold_kib} {figure} {cgroup} {action}")
        )
        if seen["relieved"] < 0:
            raise RuntimeError(f"nothing stopped {leak}")
        self.remove(leak)
        until(f"{leak} is gone", lambda: self.pod(leak) is None)
        crossed = seen["crossed"]

        def since_crossing(moment: str) -> float | None:
            return (seen[moment] - crossed) * 1000 if crossed >= 0 else None

        return Trial(
            since_crossing("signalled"),
            since_crossing("relieved"),
            seen["crossed_at_mib"],
            seen["least_mib"],
            seen["oom_kills"],
            int(not self.has_bystander()),
            [(moment - crossed, mib) for moment, mib in seen["trace"]],
        )

    def agent(self) -> str:
        """The agent's folder in the node's /proc."""
        return "/proc/" + self.pids("/bailiff agent")[0]

    def agent_mib(self) -> float:
        return int(self.shell(f"grep VmRSS {self.agent()}/status").split()[1]) / 1024

    def agent_cpu_percent(self, seconds: int) -> float:
        def spent() -> float:
            lines = self.shell(f"cat {self.agent()}/task/*/schedstat").splitlines()
            return sum(int(line.split()[0]) for line in lines) / 1e9

        before, start = spent(), time.monotonic()
        time.sleep(seconds)
        return (spent() - before) / (time.monotonic() - start) * 100
