"""`graceful.py nodes|vm` measures how leaking servers end, and saves that in target/bench."""

import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from api import GROUP, Api, Json, run, until
from debs import PACKAGES, unpack
from node import KUBEPODS, PODS, Node
from programs import IMAGE, WRITES, has_printed, is_lost, stat_mib
from race import CALM_SECONDS, CROWD, RESULTS
from servers import REST_SECONDS, Clients, Server, is_serving, server_spec

LIMIT_MIB = 256
# 0 is unthrottled.
RATES = (1, 20, 200, 0)
# It has no SIGUSR1, so it never leaks.
BYSTANDER_RATE = 7
SOFT_MIB, HARD_MIB = 450, 300
POLL_SECONDS = 60
POLLER_SHARE = 0.9
LOAD_SECONDS = 90
# By name: the limit in MiB, and a script that fills the program, prints "resting", and loads it.
RESTING = {
    "Redis": (
        224,
        f"""redis-server --save '' --bind 127.0.0.1 --maxmemory 200mb \\
            --maxmemory-policy allkeys-lru &
        until redis-cli ping; do sleep 0.2; done
        {WRITES}
        touch ready; echo resting
        while sleep 0.5; do
            redis-benchmark -q -t set -r 75000 -d 4000 -n 2000 -c 2 >/dev/null
        done""",
    ),
    "PostgreSQL": (
        176,
        """export PATH="$(echo /usr/lib/postgresql/*/bin):$PATH"
        export PGDATA=/tmp/data PGHOST=/tmp PGDATABASE=postgres
        initdb --no-sync --no-locale
        printf '%s\\n' shared_buffers=128MB jit=off "listen_addresses=''" \\
            "unix_socket_directories='/tmp'" >>data/postgresql.conf
        pg_ctl start
        pgbench --initialize --quiet --scale 12
        touch ready; echo resting
        pgbench --no-vacuum --client 4 --rate 1500 --time 3600 --builtin select-only""",
    ),
    "JVM": (
        256,
        """cat >Churn.java <<'END'
        public class Churn { public static void main(String[] arguments) throws Exception {
          var kept = new byte[8000][]; var random = new java.util.Random(1);
          new java.io.File("ready").createNewFile(); System.out.println("resting");
          for (;; Thread.sleep(10))
            for (int i = 0; i < 40; i++) kept[random.nextInt(8000)] = new byte[8000];
        } }
END
        /usr/lib/jvm/default-java/bin/java -Xms176m -Xmx176m -XX:+AlwaysPreTouch Churn.java""",
    ),
}


def set_policy(node: Node, spec: Json) -> None:
    selector = {"matchLabels": {"kubernetes.io/hostname": node.name}}
    policy: Json = {"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy"}
    policy |= {"metadata": {"name": node.name}, "spec": {"nodeSelector": selector, **spec}}
    run(f"kubectl delete evictionpolicy {node.name} --ignore-not-found")
    node.api.call("POST", f"{GROUP}/evictionpolicies", policy)


def poll(node: Node, servers: list[Server], stopped: threading.Event) -> None:
    """What the tools do that read the metrics API once a minute."""
    wait = random.uniform(0, POLL_SECONDS)
    while not stopped.wait(wait):
        wait = POLL_SECONDS
        for server in servers:
            cgroup = f"{KUBEPODS}/burstable/pod{server.pod()['metadata']['uid']}"
            if stat_mib(node, cgroup, "total_rss") > LIMIT_MIB * POLLER_SHARE:
                node.remove(server.name)


def at_own_limits(node: Node, guard: str) -> list[Json]:
    """All four leak at once, beside a bystander."""
    with ThreadPoolExecutor() as pool:
        rates = (BYSTANDER_RATE, *RATES)
        bystander, *servers = pool.map(lambda rate: Server(node, rate, LIMIT_MIB), rates)
        stopped = threading.Event()
        if guard.startswith("a poller"):
            pool.submit(poll, node, servers, stopped)
        with bystander.clients("/") as clients:
            ends = list(pool.map(Server.leak, servers))
        stopped.set()
    node.remove(bystander.name)
    return [{"guard": guard, "limit": "its own", "p99_ms": clients.p99_ms(), **it} for it in ends]


def at_the_nodes_limit(node: Node, rate: int, bystander: Server) -> Json:
    """A pod within its request fills the node, so that the slowest leak does not take all day."""
    size = int(node.free_mib()) - SOFT_MIB - (120 if rate == 1 else 500)
    ballast = node.launch("ballast", f"-f {size} -w mem {size} 0", size + 50)
    node.await_filled(ballast)
    server = Server(node, rate, None)
    levels = {"soft": {"threshold": f"{SOFT_MIB}Mi"}, "hard": {"threshold": f"{HARD_MIB}Mi"}}
    signals = {"memory.available": levels, "allocatableMemory.available": {"enabled": False}}
    set_policy(node, {"mode": "Enforce", "signals": signals, "throttle": {}})
    time.sleep(REST_SECONDS)
    with bystander.clients("/") as clients:
        end = server.leak()
    if is_lost(node, ballast):
        raise RuntimeError(f"{ballast} was taken for the leak")
    node.remove(ballast)
    until(f"{ballast} is gone", lambda: node.pod(ballast) is None)
    return {"guard": "bailiff, throttle", "limit": "the node's", "p99_ms": clients.p99_ms(), **end}


def with_surge(node: Node) -> Json:
    """One replica that takes 20 s to become Ready, and leaks 2 MiB a second."""
    set_policy(node, {"mode": "Suggest", "containerLimits": {}})
    rule = {"name": "leaks", "match": {"sources": ["containerLimits"]}, "action": "Approve"}
    approvals = {"apiVersion": "bailiff.dev/v1alpha1", "kind": "ApprovalPolicy"}
    body = {"metadata": {"name": "default"}, "spec": {"rules": [{**rule, "surge": True}]}}
    node.api.call("POST", f"{GROUP}/approvalpolicies", {**approvals, **body})
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": server_spec(node, "2 20", LIMIT_MIB)}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    deployments = "/apis/apps/v1/namespaces/default/deployments"
    node.api.call("POST", deployments, {"metadata": {"name": "web"}, "spec": spec})

    def pods() -> list[Json]:
        found: list[Json] = node.api.call("GET", f"{PODS}?labelSelector=app=web")["items"]
        return found

    until("web serves", lambda: any(map(is_serving, pods())), every=0.5)
    time.sleep(REST_SECONDS)
    old = pods()[0]["metadata"]["name"]
    with Clients(pods, "/work", needs_a_pod=True) as clients:
        run(f"kubectl exec {old} -- kill -USR1 1")
        until("it has been replaced", lambda: node.pod(old) is None, every=1)
    return {"requests": len(clients.results), "failed": clients.failed()}


def rest_near_limit(node: Node, title: str) -> Json:
    name, (limit_mib, script) = title.lower(), RESTING[title]
    container = {
        "name": "program",
        "image": IMAGE,
        "workingDir": "/tmp",
        "command": ["sh", "-ec", script],
        "resources": {"limits": {"memory": f"{limit_mib}Mi"}},
        "readinessProbe": {"exec": {"command": ["test", "-e", "ready"]}, "periodSeconds": 2},
        "securityContext": {"runAsUser": 1000},
    }
    node.create(name, container)
    until(f"{name} rests", lambda: has_printed(node, name, "resting") or is_lost(node, name), 1)
    time.sleep(LOAD_SECONDS)
    uid = (node.pod(name) or {"metadata": {"uid": ""}})["metadata"]["uid"]
    held = stat_mib(node, f"{KUBEPODS}/burstable/pod{uid}", "total_rss", "total_shmem")
    result = {"program": title, "limit": limit_mib, "held": held, "lost": is_lost(node, name)}
    node.remove(name)
    return result


def footprint(node: Node) -> Json:
    container = {"name": "hog", "image": "lab.local/tools:1", "command": ["hog", "idle"]}
    resources = {"requests": {"memory": "4Mi"}, "limits": {"memory": "64Mi"}}

    def running(pods: str) -> int:
        selector = f"fieldSelector=spec.nodeName={node.name},status.phase=Running"
        return len(node.api.call("GET", f"{pods}?{selector}")["items"])

    until("the earlier pods are gone", lambda: running(PODS) == 0, every=1)
    # The agent counts too, and so does the controller if it is here.
    for index in range(CROWD - running("/api/v1/pods")):
        node.create(f"idle-{index}", {**container, "resources": resources})
    until("they run", lambda: running("/api/v1/pods") == CROWD, every=2)
    time.sleep(REST_SECONDS * 2)
    return {"cpu_percent": node.agent_cpu_percent(CALM_SECONDS), "mib": node.agent_mib()}


def on_nodes(api: Api) -> Json:
    subprocess.run(["tests/lab/lab", "image", IMAGE, unpack(PACKAGES)], check=True)
    run("kubectl label node node3 node4 guarded=yes")
    run("tests/lab/install --set controller.replicas=1,agent.nodeSelector.guarded=yes")
    nodes = [Node(api, f"node{number}", "") for number in (1, 2, 3, 4)]
    guarded = nodes[2]
    # All four leaks fall within one minute.
    set_policy(guarded, {"mode": "Enforce", "containerLimits": {}, "maxEvictionsPerMinute": 20})
    with ThreadPoolExecutor(4) as pool:
        surge = pool.submit(with_surge, nodes[3])
        guards = ("none", f"a poller, every {POLL_SECONDS} s", "bailiff")
        ends = [it for some in pool.map(at_own_limits, nodes, guards) for it in some]
        resting = list(pool.map(lambda title: rest_near_limit(guarded, title), RESTING))
    return {"ends": ends, "surge": surge.result(), "resting": resting, "cost": footprint(guarded)}


def on_vm(api: Api) -> Json:
    run("tests/lab/install --set controller.replicas=0,agent.throttle=true")
    node = Node(api, "vm", "")
    spec = {"containerLimits": {}, "throttle": {}, "maxEvictionsPerMinute": 20}
    set_policy(node, {"mode": "Enforce", **spec})
    ends = at_own_limits(node, "bailiff, throttle")
    bystander = Server(node, BYSTANDER_RATE, None)
    return {"ends": ends + [at_the_nodes_limit(node, rate, bystander) for rate in RATES]}


def main(where: str) -> None:
    results = (on_vm if where == "vm" else on_nodes)(Api())
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"graceful-{where}.json").write_text(json.dumps(results))
    print(results)


if __name__ == "__main__":
    main(sys.argv[1])
