"""`race.py nodes|vm` runs the race on the lab that is up, and saves what it saw in target/bench.

BENCH_TRIALS and BENCH_CHURN_MINUTES shorten a run while tuning.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from api import STATE, Api, Json, run, until
from guards import (
    CREDIT_SECONDS,
    Bailiff,
    Earlyoom,
    Floor,
    Guard,
    Kubelet,
    NotifiedKubelet,
    ReapedFloor,
)
from history import fill_history
from node import PODS, Node, Trial

RESULTS = Path("target/bench")
THRESHOLD_MIB = 300
# 0 is unthrottled.
RATES = (20, 100, 500, 0)
TRIALS = int(os.environ.get("BENCH_TRIALS", "5"))
CHURN_SECONDS = float(os.environ.get("BENCH_CHURN_MINUTES", "30")) * 60
LADDER_MIB = (8, 32, 128, 512, 1024)
LADDER_RATE = 500
CROWD = 110
CPU_SECONDS = 30
# A calm agent reads the pods every 30 s, and writes its history about once in this time.
CALM_SECONDS = 150
PARKED_MIB = 16


class Crowd:
    """A full node, on which pods come and go between the trials on the other one."""

    def __init__(self, node: Node) -> None:
        self.node = node
        # With the agent, a bystander and a leak, the node is full.
        self.pods = [node.launch("idle", "idle", 4) for _ in range(CROWD - 3)]
        self.await_running()
        self.started = time.monotonic()
        self.replaced = 0
        self.memory: list[tuple[float, float]] = []

    def await_running(self) -> None:
        def settled() -> bool:
            pods = self.node.api.call("GET", f"{PODS}?fieldSelector=spec.nodeName={self.node.name}")
            idle = [pod for pod in pods["items"] if pod["metadata"]["name"].startswith("idle")]
            running = [pod for pod in idle if pod["status"]["phase"] == "Running"]
            return len(idle) == len(running) == len(self.pods)

        until("the crowd runs", settled, every=0.5)

    def churn(self) -> None:
        """Only starts the change, which is over before the next leak has filled."""
        self.node.remove(self.pods.pop(0))
        self.pods.append(self.node.launch("idle", "idle", 4))
        self.replaced += 1
        self.memory.append((time.monotonic() - self.started, self.node.agent_mib()))


def races(guard: Guard, rates: tuple[int, ...], between: Callable[[], None]) -> list[Json]:
    rows = []
    for rate in rates:
        for _ in range(TRIALS):
            between()
            trial = guard.race(rate)
            say(guard, rate, trial)
            rows.append({"guard": guard.name, "rate": rate, **asdict(trial)})
    return rows


def smallest_safe_threshold(guard: Guard, between: Callable[[], None]) -> int | None:
    for threshold in LADDER_MIB:
        guard.arm(threshold)
        for _ in range(TRIALS):
            between()
            trial = guard.race(LADDER_RATE)
            say(guard, LADDER_RATE, trial)
            if trial.oom_kills:
                break
        guard.disarm()
        if not trial.oom_kills:
            return threshold
    return None


def say(guard: Guard, rate: int, trial: Trial) -> None:
    figures = {
        key: value and round(value, 1) for key, value in vars(trial).items() if key != "trace"
    }
    where = f"{guard.name} on {guard.node.name} at {guard.threshold}Mi, {rate} MiB/s"
    print(time.strftime("%T"), where, figures, file=sys.stderr)


def cpu_costs(node: Node) -> Json:
    costs = {"calm": node.agent_cpu_percent(CALM_SECONDS)}
    size = int(node.free_mib() - THRESHOLD_MIB - PARKED_MIB)
    ballast = node.launch("ballast", f"-f {size} -w mem {size} 0", 10)
    node.await_filled(ballast)
    costs["parked"] = node.agent_cpu_percent(CPU_SECONDS)
    node.shell("pkill -USR1 --full '^hog idle'")
    costs["parked, every pod awake"] = node.agent_cpu_percent(CPU_SECONDS)
    node.remove(ballast)
    until("the ballast is gone", lambda: node.pod(ballast) is None)
    costs["calm, every pod awake"] = node.agent_cpu_percent(CPU_SECONDS)
    print(costs, file=sys.stderr)
    return costs


def on_nodes(api: Api, observer: str) -> Json:
    ring, full = Node(api, "node1", observer), Node(api, "node2", observer)
    for node in (ring, full):
        Kubelet(node).disarm()
    crowded = Bailiff(full)
    crowded.arm(THRESHOLD_MIB)
    crowd = Crowd(full)
    results: Json = {"race": [], "smallest": {}}
    for kind in (Earlyoom, NotifiedKubelet, Kubelet, Floor, ReapedFloor, Bailiff):
        guard = kind(ring)
        guard.arm(THRESHOLD_MIB)
        is_floor = isinstance(guard, Floor)
        results["race"] += races(guard, (100, 500) if is_floor else RATES, crowd.churn)
        guard.disarm()
        if not is_floor:
            results["smallest"][guard.name] = smallest_safe_threshold(guard, crowd.churn)
    crowd.await_running()
    while crowd.memory[-1][0] < CHURN_SECONDS:
        crowd.churn()
        crowd.await_running()
    fill_history(full)
    results["crowded"] = races(crowded, RATES, lambda: None)
    time.sleep(CREDIT_SECONDS)
    results["cpu"] = cpu_costs(full)
    results["full_history_mib"] = full.agent_mib()
    return results | {"memory": crowd.memory, "replaced": crowd.replaced}


def on_vm(api: Api, observer: str) -> Json:
    node = Node(api, "vm", "/observer")
    (STATE / "images/observer").write_bytes(Path(observer).read_bytes())
    node.shell("wget -q http://10.96.0.1:9781/observer; chmod +x observer")
    guard = Bailiff(node)
    guard.arm(THRESHOLD_MIB)
    return {"race": races(guard, (20, 100), lambda: None)}


def main(where: str) -> None:
    if where == "nodes" and Path("/sys/fs/cgroup/cgroup.controllers").exists():
        sys.exit("the race needs a cgroup v1 host: kernelMemcgNotification exists only there")
    observer = str(STATE / "observer")
    run(f"gcc -O2 -Wall -Wextra -static -o {observer} tests/bench/observer.c")
    run("tests/lab/install --set controller.replicas=0,agent.nodeSelector.guarded=yes")
    results = (on_vm if where == "vm" else on_nodes)(Api(), observer)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{where}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
