"""`scale.py BINARY NODES...` measures the controller at each size, smallest first."""

import fileinput
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from api import GROUP, STATE, Api, in_parallel, run, until
from fleet import NAMESPACES, PODS_PER_NODE, START_UP, Fleet, pods_path
from witness import Witness

IN_FLIGHT = {"cluster": 50, "perNamespace": 5, "perNode": 1, "perWorkload": 1}
PER_MINUTE = 1500
LONE = 200
MOST_MIB = 250
MOST_MS = 250
SYSTEM = "--namespace bailiff-system"


def prepare(api: Api) -> None:
    # They would find the paper nodes dead and their pods orphaned.
    for name in ("kube-controller-manager", "kube-scheduler"):
        os.kill(int((STATE / f"{name}.pid").read_text().split()[0]), signal.SIGSTOP)
    values = "controller.replicas=0,agent.nodeSelector.nowhere=x"
    run(f"helm install bailiff deploy/chart {SYSTEM} --create-namespace --set {values}")
    for name in (f"team{index}" for index in range(NAMESPACES)):
        api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        api.call(
            "POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}}
        )
    spec = {
        "rules": [{"name": "all", "action": "Approve"}],
        "maxInFlight": IN_FLIGHT,
        "maxPerMinute": PER_MINUTE,
        "haltWhenNodesAffected": "100%",
    }
    policy = {"apiVersion": "bailiff.dev/v1alpha1", "kind": "ApprovalPolicy", "spec": spec}
    api.call("POST", f"{GROUP}/approvalpolicies", {**policy, "metadata": {"name": "default"}})


def scrape() -> str:
    with suppress(OSError), urllib.request.urlopen("http://127.0.0.1:9744/metrics") as response:
        return str(response.read().decode())
    return ""


@contextmanager
def controller(binary: str) -> Iterator[Path]:
    """Runs it under the chart's service account, and yields its folder in /proc."""
    config = json.loads(run("kubectl config view --raw --output json"))
    config["users"][0]["user"] = {"token": run(f"kubectl {SYSTEM} create token bailiff-controller")}
    (STATE / "controller.conf").write_text(json.dumps(config))
    command = [binary, "controller", "--kubeconfig", str(STATE / "controller.conf")]
    with subprocess.Popen(command, env={"RUST_LOG": "bailiff=warn"}) as process:
        try:
            yield Path(f"/proc/{process.pid}")
        finally:
            process.terminate()


def cpu_seconds(process: Path) -> float:
    return int((process / "schedstat").read_text().split()[0]) / 1e9


def calls_by_controller() -> int:
    # The API server begins a new file every 100 MB.
    with fileinput.input(sorted(STATE.glob("audit*.log"))) as log:
        return sum(':bailiff-controller"' in line and "/leases" not in line for line in log)


def errors() -> float:
    counted = (line for line in scrape().splitlines() if line.startswith("bailiff_errors_total"))
    return sum(float(line.split()[-1]) for line in counted)


def await_quiet() -> None:
    quiet = ["bailiff_suggestions_in_flight 0", 'bailiff_suggestions_open{phase="Pending"} 0']
    until("nothing is in flight", lambda: all(line in scrape() for line in quiet))


def lone(fleet: Fleet, witness: Witness, place: int) -> float:
    """Milliseconds from before the suggestion is sent until a watch shows the pod terminating."""
    uid, evictions, start = fleet.pods[place]["uid"], len(witness.evicted_at), time.monotonic()
    fleet.suggest(place)
    witness.await_replaced(evictions + 1)
    return (witness.evicted_at[uid] - start) * 1000


def measure(fleet: Fleet, witness: Witness, process: Path) -> dict[str, float]:
    # The first one also waits for the controller's lists.
    witness.start_up = 0
    lone(fleet, witness, 0)
    times = sorted(
        lone(fleet, witness, index * 7 % len(fleet.pods)) for index in range(1, LONE + 1)
    )
    await_quiet()

    witness.start_up = START_UP
    places = [
        node * PODS_PER_NODE + (node + n) % PODS_PER_NODE
        for n in (0, 5)
        for node in range(fleet.nodes)
    ]
    evictions, cpu, calls = len(witness.evicted_at), cpu_seconds(process), calls_by_controller()
    start = time.monotonic()
    in_parallel(fleet.suggest, places)
    witness.await_replaced(evictions + len(places))
    await_quiet()
    seconds, cpu = time.monotonic() - start, cpu_seconds(process) - cpu
    peak = next(line for line in (process / "status").read_text().splitlines() if "VmHWM" in line)
    made = calls_by_controller() - calls
    return {
        "nodes": fleet.nodes,
        "pods": len(fleet.pods),
        "suggestions in the burst": len(places),
        "burst, s": seconds,
        "CPU per suggestion, ms": cpu * 1000 / len(places),
        # The API server deletes its oldest logs, and then the calls cannot be counted.
        "API calls per suggestion": made / len(places) if made > 0 else math.nan,
        "errors, lost Events and records": errors(),
        "peak memory, MiB": int(peak.split()[1]) / 1024,
        "lone median, ms": statistics.median(times),
        "lone p99, ms": times[math.ceil(LONE * 0.99) - 1],
        **{f"peak {name}": witness.peaks[name] for name in IN_FLIGHT},
        "peak per minute": witness.peak_per_minute(),
    }


def confinement_cost(fleet: Fleet) -> dict[str, float]:
    """Times dry-run evictions, with and without the label that agents must give theirs."""
    pod = fleet.pods[0]
    path = f"{pods_path(pod['namespace'])}/{pod['name']}/eviction?dryRun=All"

    def timed(labels: dict[str, str]) -> float:
        metadata = {"name": pod["name"], "labels": labels}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        start = time.monotonic()
        fleet.api.call("POST", path, eviction)
        return (time.monotonic() - start) * 1000

    by_agent = {"app.kubernetes.io/managed-by": "bailiff-agent"}
    return {
        "pods in a namespace": len(fleet.pods) / NAMESPACES,
        "an agent's eviction, ms": statistics.median(timed(by_agent) for _ in range(50)),
        "anyone else's eviction, ms": statistics.median(timed({}) for _ in range(50)),
    }


def misses(figures: dict[str, float]) -> list[str]:
    limits = {f"peak {name}": limit for name, limit in IN_FLIGHT.items()}
    limits |= {"peak per minute": PER_MINUTE, "peak memory, MiB": MOST_MIB, "lone p99, ms": MOST_MS}
    return [f"{name} is over {limit}" for name, limit in limits.items() if figures[name] > limit]


def main(binary: str, *sizes: str) -> int:
    fleet = Fleet(Api())
    prepare(fleet.api)
    witness = Witness(fleet)
    columns = []
    for nodes in sizes:
        print(f"measuring {nodes} nodes", file=sys.stderr)
        fleet.grow(int(nodes))
        witness.peaks.clear()
        witness.per_second.clear()
        with controller(binary) as process:
            figures = measure(fleet, witness, process)
        columns.append(figures | confinement_cost(fleet))
        for index in range(NAMESPACES):
            fleet.api.call("DELETE", f"{GROUP}/namespaces/team{index}/evictionsuggestions")
    for name in columns[0]:
        print(f"{name:32}" + "".join(f"{round(column[name], 1):>10}" for column in columns))
    missed = [miss for column in columns for miss in misses(column)]
    print(*missed or ["every budget held and every target was met"], sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
