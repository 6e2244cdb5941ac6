"""Measures the recording and its replay on the lab that is up, and saves that in target/bench.

It needs the simulated days that `make bench-recording` writes to target/bench/recordings.
"""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from api import STATE, Api, Json, in_parallel, run, until
from guards import Bailiff, Kubelet
from history import fill_history
from node import Node
from race import CALM_SECONDS, RESULTS, THRESHOLD_MIB, Crowd, races

BAILIFF = "target/image/bailiff"
FOLDER = "/run/bailiff/bailiff-system/recording.v1"
NODES = 1000
SILENT_NODES = 3
CONTROL_PLANE = "10.96.0.1"
PORT = 9799
SETTLE_SECONDS = 10
# Room on the simulated node, which has 6,000 MiB at rest.
SOFT_THRESHOLDS = {"the same": None, "earlier": "2000Mi", "always crossed": "7000Mi"}


def policy_file(soft: str | None) -> str:
    levels = {
        "soft": {"threshold": soft, "for": "30s"} if soft else {"enabled": False},
        "hard": {"threshold": "300Mi"},
        "minimumReclaim": "100Mi",
    }
    policy = {
        "apiVersion": "bailiff.dev/v1alpha1",
        "kind": "EvictionPolicy",
        "metadata": {"name": "tried"},
        "spec": {"mode": "Enforce", "signals": {"memory.available": levels}},
    }
    path = RESULTS / "tried.json"
    path.write_text(json.dumps(policy))
    return str(path)


def seconds_of(command: str) -> float:
    def once() -> float:
        start = time.monotonic()
        run(command)
        return time.monotonic() - start

    return median(once() for _ in range(3))


def day(file: Path) -> Json:
    replay = f"{BAILIFF} replay --recording {file}"
    [node] = json.loads(run(f"{replay} -o json"))["nodes"]
    return {
        "incidents": len(node["inForce"]),
        "mib": file.stat().st_size / 2**20,
        "full_detail_minutes": node["fullDetailSeconds"] / 60,
        "seconds": {
            name: seconds_of(f"{replay} --policy {policy_file(soft)}")
            for name, soft in SOFT_THRESHOLDS.items()
        },
    }


def agent(api: Api, observer: str) -> Json:
    node = Node(api, "node1", observer)
    Kubelet(node).disarm()
    guard = Bailiff(node)
    guard.arm(THRESHOLD_MIB)
    Crowd(node)
    fill_history(node)
    node.shell("pkill -USR1 --full '^hog idle'")
    time.sleep(SETTLE_SECONDS)
    cpu, calm_mib = node.agent_cpu_percent(CALM_SECONDS), node.agent_mib()
    trials = races(guard, (100, 500), lambda: None)
    with (RESULTS / "node1.recording").open("wb") as file:
        subprocess.run([BAILIFF, "recording", node.name], check=True, stdout=file)
    [replay] = json.loads(run(f"{BAILIFF} replay {node.name} -o json"))["nodes"]
    if not replay["repeatsTheAgent"] or len(replay["replayed"]) != len(trials):
        raise RuntimeError(f"the replay differs: {replay}")
    return {
        "cpu_percent": cpu,
        "calm_mib": calm_mib,
        "resident_mib": node.agent_mib(),
        "stored_mib": int(node.shell(f"du -sk {FOLDER}").split()[0]) / 1024,
        "trials": trials,
    }


def fleet(api: Api, recording: bytes) -> Json:
    """The agents are only objects, and one server answers for all of them but a few."""

    class Answer(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(recording)))
            self.end_headers()
            self.wfile.write(recording)

        def log_message(self, *_: object) -> None:
            pass

    def add(index: int) -> None:
        name, pods = f"paper-{index}", "/api/v1/namespaces/default/pods"
        api.call("POST", "/api/v1/nodes", {"metadata": {"name": name}})
        labels = {"app.kubernetes.io/name": "bailiff", "app.kubernetes.io/component": "agent"}
        ports = [{"name": "http", "containerPort": PORT + (index < SILENT_NODES)}]
        spec = {
            "nodeName": name,
            "containers": [{"name": "agent", "image": "none", "ports": ports}],
            "tolerations": [{"operator": "Exists"}],
        }
        api.call("POST", pods, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        status = {"podIP": CONTROL_PLANE, "podIPs": [{"ip": CONTROL_PLANE}]}
        api.call("PATCH", f"{pods}/{name}/status", {"status": status})

    server = ThreadingHTTPServer((CONTROL_PLANE, PORT), Answer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    in_parallel(add, range(NODES))
    start = time.monotonic()
    command = f"{BAILIFF} replay -n default -o json --policy {policy_file('2000Mi')}"
    ended = subprocess.run(command.split(), check=True, capture_output=True, text=True)
    seconds, answer = time.monotonic() - start, json.loads(ended.stdout)
    if len(answer["leftOut"]) != SILENT_NODES or f"of {NODES} nodes" not in ended.stderr:
        raise RuntimeError(f"{answer['leftOut']} {ended.stderr}")
    return {"nodes": len(answer["nodes"]), "left_out": len(answer["leftOut"]), "seconds": seconds}


def main() -> None:
    files = sorted((RESULTS / "recordings").iterdir(), key=lambda file: int(file.stem))
    results: Json = {"days": [day(file) for file in files]}
    print(results, flush=True)
    observer = str(STATE / "observer")
    run(f"gcc -O2 -Wall -Wextra -static -o {observer} tests/bench/observer.c")
    run("tests/lab/install --set controller.replicas=0,agent.nodeSelector.guarded=yes")
    api = Api()
    results["agent"] = agent(api, observer)
    print({**results["agent"], "trials": None}, flush=True)
    run("kubectl delete pods --all --wait=false")
    until("the crowd is gone", lambda: not run("kubectl get pods -o name"), every=1)
    results["fleet"] = fleet(api, files[0].read_bytes())
    (RESULTS / "recording.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
