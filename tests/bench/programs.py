"""Real programs beside a slow leak: which pod does each guard take when the program tips the node?

It needs a lab of three nodes, one for each program, with LAB_DISK_MIB=4096. It saves its table in
target/bench/programs.md, and fails unless bailiff took the leak and nothing else every time.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from api import Api, Json, run, until
from debs import PACKAGES, unpack
from guards import Bailiff, Guard, Kubelet
from node import KUBEPODS, SERIAL, Node
from race import RESULTS, THRESHOLD_MIB

IMAGE = "lab.local/programs:1"
# What the leak leaves. It stays above the default soft threshold of 450Mi until the program rises.
HEADROOM_MIB = 505
LEAK_MIB_PER_SECOND = 0.2
# For this long the guard sees the node at rest, with only the leak growing.
REST_SECONDS = 20


@dataclass
class Program:
    title: str
    name: str
    request_mib: int
    # Two shell scripts. The first brings it to rest. The second is its rise, and prints "done".
    prepare: str
    rise: str


WRITES = "redis-benchmark -q -t set -r 75000 -d 4000 -n 300000 -P 16 -c 4 >/dev/null"
REDIS = Program(
    "Redis saving a snapshot",
    "redis",
    448,
    # The delay stands for a slow disk: the snapshot outlasts two of the kubelet's cycles.
    f"""redis-server --save '' --bind 127.0.0.1 --rdb-key-save-delay 250 &
    until redis-cli ping; do sleep 0.2; done
    {WRITES}""",
    f"""redis-cli bgsave
    {WRITES}
    until redis-cli info persistence | grep -q rdb_bgsave_in_progress:0; do sleep 1; done
    redis-cli info persistence | grep -q rdb_last_bgsave_status:ok
    echo done""",
)
POSTGRES = Program(
    "PostgreSQL under pgbench",
    "postgres",
    256,
    # The restart empties the shared buffers, which the clients then fill.
    """export PATH="$(echo /usr/lib/postgresql/*/bin):$PATH"
    export PGDATA=/tmp/data PGHOST=/tmp PGDATABASE=postgres
    initdb --no-sync --no-locale
    printf '%s\\n' shared_buffers=320MB jit=off "listen_addresses=''" \\
        "unix_socket_directories='/tmp'" >>data/postgresql.conf
    pg_ctl start
    pgbench --initialize --quiet --scale 15
    pg_ctl restart""",
    """pgbench --no-vacuum --client 32 --time 30 --builtin select-only@19 --builtin tpcb-like@1
    echo done""",
)
JVM = Program(
    "A JVM warming up",
    "jvm",
    256,
    f"cat >WarmUp.java <<'END'\n{Path(__file__).with_name('WarmUp.java').read_text()}END",
    "/usr/lib/jvm/default-java/bin/java -Xms256m -Xmx256m WarmUp.java",
)
PROGRAMS = (REDIS, POSTGRES, JVM)


class DefaultPolicy(Bailiff):
    """On a lab node, the default hard threshold is THRESHOLD_MIB."""

    name = "bailiff, default policy"

    def settings(self) -> Json:
        return {}


class HardLevel(Bailiff):
    name = "bailiff, hard level only"

    def settings(self) -> Json:
        return {"signals": super().settings()["signals"]}


@dataclass
class Outcome:
    program: Program
    guard: Guard
    peak_mib: float
    # What became of each pod that was lost, by the pod's role.
    lost: dict[str, str]

    def only_the_leak_went(self) -> bool:
        return self.lost in ({"leak": "Killed"}, {"leak": "Evicted"})

    def row(self) -> str:
        cells = (
            self.program.title,
            f"{self.program.request_mib} / {self.peak_mib:.0f}",
            self.guard.name,
            ", ".join(f"{role} ({fate})" for role, fate in self.lost.items()) or "none",
            "yes" if self.only_the_leak_went() else "no",
        )
        return f"| {' | '.join(cells)} |"


def launch(node: Node, program: Program) -> str:
    name = f"{program.name}-{next(SERIAL)}"
    wait = "echo resting; until [ -e go ]; do sleep 0.2; done"
    container = {
        "name": "program",
        "image": IMAGE,
        "workingDir": "/tmp",
        "command": ["sh", "-ec", "\n".join((program.prepare, wait, program.rise, "sleep 3600"))],
        "resources": {"requests": {"memory": f"{program.request_mib}Mi"}},
        "securityContext": {"runAsUser": 1000},
    }
    node.create(name, container)
    return name


def has_printed(node: Node, pod: str, line: str) -> bool:
    log = node.shell(f"cat /var/log/pods/default_{pod}_*/program/0.log 2>&- || true")
    return f" F {line}\n" in log


def is_lost(node: Node, name: str) -> bool:
    pod = node.pod(name)
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return True
    return pod["status"]["phase"] not in ("Pending", "Running")


def fate(node: Node, pod: str) -> str:
    """A pod that no guard reported was ended by the kernel, or failed by itself."""
    path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={pod}"
    reasons = [event["reason"] for event in node.api.call("GET", path)["items"]]
    return next((reason for reason in ("Killed", "Evicted") if reason in reasons), "died")


def stat_mib(node: Node, cgroup: str, *keys: str) -> float:
    """The sum of some lines of memory.stat, or 0 if the cgroup has gone."""
    lines = node.shell(f"cat {cgroup}/memory.stat 2>&- || true").splitlines()
    return sum(int(value) for key, value in map(str.split, lines) if key in keys) / 2**20


def available_mib(guard: Guard) -> float:
    """By the guard's own figure: the kubelet counts active page cache as used."""
    cache = stat_mib(guard.node, KUBEPODS, "total_active_file")
    return guard.node.free_mib() + (cache if isinstance(guard, Bailiff) else 0)


def incident(program: Program, guard: Guard) -> Outcome:
    node = guard.node
    pod = launch(node, program)
    bystander = node.launch("bystander", "-f 150 -w mem 150 0", 128)
    node.await_filled(bystander)
    until(f"{pod} rests", lambda: has_printed(node, pod, "resting") or is_lost(node, pod), every=1)
    started = node.pod(pod)
    if started is None or is_lost(node, pod):
        raise RuntimeError(f"{pod} did not start:\n{run(f'kubectl logs {pod}')}")
    cgroup = f"{KUBEPODS}/burstable/pod{started['metadata']['uid']}"

    first = int(available_mib(guard) - HEADROOM_MIB)
    leak = node.launch("leak", f"-f {first} -w mem 100000 {LEAK_MIB_PER_SECOND}", 128)
    node.await_filled(leak)
    run(f"kubectl exec {leak} -- kill -USR1 1")
    # Only now. A guard that saw the leak fill in a second would not face a slow leak.
    guard.arm(THRESHOLD_MIB)
    time.sleep(REST_SECONDS)
    pods = {"leak": leak, program.name: pod, "bystander": bystander}
    if any(is_lost(node, name) for name in pods.values()):
        raise RuntimeError(f"{guard.name} took a pod before {pod} had begun to rise")

    run(f"kubectl exec {pod} -- touch go")
    held = []

    def is_over() -> bool:
        held.append(stat_mib(node, cgroup, "total_rss", "total_shmem"))
        return has_printed(node, pod, "done") or is_lost(node, pod)

    until(f"{pod} is done", is_over, every=1)
    # A guard that has taken one pod may take another at its next look.
    time.sleep(Kubelet.period)
    lost = {role: fate(node, name) for role, name in pods.items() if is_lost(node, name)}
    for name in pods.values():
        node.remove(name)
    until("the pods are gone", lambda: not any(map(node.pod, pods.values())), every=0.5)
    return Outcome(program, guard, max(held), lost)


def under_each_guard(program: Program, node: Node) -> list[Outcome]:
    outcomes = []
    Kubelet(node).disarm()
    for guard in (DefaultPolicy(node), HardLevel(node), Kubelet(node)):
        outcomes.append(incident(program, guard))
        print(time.strftime("%T"), outcomes[-1].row(), file=sys.stderr)
        guard.disarm()
    return outcomes


def main() -> None:
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        sys.exit("this benchmark needs a cgroup v1 host, as the race does")
    api = Api()
    names = run("kubectl get nodes --output jsonpath={.items[*].metadata.name}").split()
    if len(names) < len(PROGRAMS):
        sys.exit(f"this benchmark needs a lab of {len(PROGRAMS)} nodes")
    subprocess.run(["tests/lab/lab", "image", IMAGE, unpack(PACKAGES)], check=True)
    run("tests/lab/install --set controller.replicas=0,agent.nodeSelector.guarded=yes")
    nodes = [Node(api, name, observer="") for name in names]
    with ThreadPoolExecutor(len(PROGRAMS)) as pool:
        outcomes = [it for some in pool.map(under_each_guard, PROGRAMS, nodes) for it in some]

    head = "| Program | Request / peak, MiB | Guard | Pods lost | Only the leak went |"
    table = "\n".join([head, "|---|---|---|---|---|", *(it.row() for it in outcomes)])
    print(table)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "programs.md").write_text(table + "\n")
    if not all(it.only_the_leak_went() for it in outcomes if isinstance(it.guard, Bailiff)):
        sys.exit("bailiff did not always take the leak and nothing else")


if __name__ == "__main__":
    main()
