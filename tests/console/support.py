"""What the console's tests share: the lab's objects, the console, a relay that hangs, Chromium."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any, Literal
from urllib.parse import urlsplit

from playwright.sync_api import Locator, Page, expect, sync_playwright

BAILIFF, NAMESPACE = sys.argv[1:3]
SHOTS = Path("target/console")
SECTIONS = ("Nodes", "Victims", "Suggestions", "Leaks", "Maintenance")
PATIENCE = 60
expect.set_options(timeout=PATIENCE * 1000)

Json = dict[str, Any]


def kubectl(words: str, text: str | None = None) -> str:
    command = ["kubectl", "--namespace", NAMESPACE, *words.split()]
    return subprocess.run(command, input=text, check=True, stdout=PIPE, text=True).stdout


def bailiff(words: str) -> str:
    return subprocess.run([BAILIFF, *words.split()], check=True, stdout=PIPE, text=True).stdout


def get(words: str) -> Json:
    found: Json = json.loads(kubectl(f"get {words} --output json"))
    return found


def create(*objects: Json) -> None:
    """With the label by which tests/cluster/console.rs deletes them."""
    for it in objects:
        it["metadata"].setdefault("labels", {})["console"] = NAMESPACE
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    subprocess.run(["kubectl", "create", "-f", "-"], input=manifest, check=True, text=True)


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.25)


def pod(name: str, node: str, *, bare: bool = False, empty_dir: bool = False) -> Json:
    """For a node with no kubelet. Its controller never replaces it."""
    owner = {"apiVersion": "test.bailiff.dev/v1", "kind": "Widget", "name": name, "uid": name}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": NAMESPACE,
            "labels": {"paper": "true", "app": name},
            "ownerReferences": [] if bare else [owner | {"controller": True}],
        },
        "spec": {
            "nodeName": node,
            "nodeSelector": {"paper": NAMESPACE},
            "tolerations": [{"key": "paper", "operator": "Exists"}],
            "containers": [{"name": "main", "image": "lab.local/tools:1"}],
            "volumes": [{"name": "scratch", "emptyDir": {}}] if empty_dir else [],
        },
    }


def make_ready(name: str) -> None:
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    kubectl(f"patch pod {name} --subresource status --patch-file /dev/stdin", json.dumps(ready))


def guard(name: str) -> None:
    """Gives the pod a PDB that can never allow its eviction."""
    make_ready(name)
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}}
    metadata = {"name": name, "namespace": NAMESPACE}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    create(kind | {"metadata": metadata, "spec": spec})
    until("the PDB counts", lambda: get(f"pdb {name}").get("status", {}).get("currentHealthy"))


def suggest(name: str, **spec: object) -> None:
    found = get(f"pod {name}")
    asked = {
        "pod": {"name": name, "uid": found["metadata"]["uid"]},
        "nodeName": found["spec"]["nodeName"],
        "source": "memory.available",
        "urgency": "Soft",
        "expiresAt": "2200-01-01T00:00:00Z",
    }
    metadata = {"name": name, "namespace": NAMESPACE, "labels": found["metadata"]["labels"]}
    kind = {"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionSuggestion"}
    create(kind | {"metadata": metadata, "spec": asked | spec})


def leaving() -> list[str]:
    all_ = (it["metadata"] for it in get("pods")["items"])
    return sorted(it["name"] for it in all_ if "deletionTimestamp" in it)


@contextmanager
def kept_ready(*nodes: str) -> Iterator[None]:
    """Does the kubelet's heartbeat, without which Kubernetes soon takes these nodes for down."""
    done = threading.Event()

    def beat() -> None:
        while True:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now}
            for node in nodes:
                words = f"patch node {node} --subresource status --patch-file /dev/stdin"
                kubectl(words, json.dumps({"status": {"conditions": [ready]}}))
            if done.wait(15):
                return

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def kubeconfig(name: str, change: Callable[[Json], None]) -> list[str]:
    """The flags for a changed copy of the lab's."""
    config = json.loads(kubectl("config view --raw --output json"))
    change(config)
    path = SHOTS / f"{NAMESPACE}-{name}.conf"
    path.write_text(json.dumps(config))
    return ["--kubeconfig", str(path)]


class Relay:
    """From loopback to the lab's API server. A hung connection stays open and passes nothing."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.flowing = threading.Event()
        self.flowing.set()
        self.flags = kubeconfig("relay", self.redirect)
        threading.Thread(target=self.accept, daemon=True).start()

    def redirect(self, config: Json) -> None:
        cluster = config["clusters"][0]["cluster"]
        self.server = urlsplit(cluster["server"])
        cluster["server"] = f"https://127.0.0.1:{self.listener.getsockname()[1]}"
        cluster["tls-server-name"] = self.server.hostname

    def accept(self) -> None:
        while True:
            near, _ = self.listener.accept()
            far = socket.create_connection((self.server.hostname, self.server.port or 443))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.copy, args=(*ends, self.flowing), daemon=True).start()

    @staticmethod
    def copy(source: socket.socket, sink: socket.socket, flowing: threading.Event) -> None:
        with suppress(OSError):
            while (data := source.recv(65536)) and flowing.wait():
                sink.sendall(data)
            flowing.wait()
            sink.shutdown(socket.SHUT_WR)

    def hang(self) -> None:
        self.flowing.clear()

    def let_new_connections_through(self) -> None:
        """Those that hang stay hung, as after a firewall has forgotten them."""
        self.flowing = threading.Event()
        self.flowing.set()


@dataclass
class Console:
    process: "subprocess.Popen[str]"
    link: str

    @property
    def base(self) -> str:
        return self.link.split("/#")[0]


@contextmanager
def console(*flags: str) -> Iterator[Console]:
    with subprocess.Popen([BAILIFF, "console", *flags], stdout=PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Console(process, process.stdout.readline().strip())
        finally:
            process.kill()


@contextmanager
def browser(name: str) -> Iterator[Page]:
    """Fails if the page throws, breaks its content policy or asks another host for anything."""
    SHOTS.mkdir(parents=True, exist_ok=True)
    chromium = shutil.which("chromium") or sys.exit("the console's test needs chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        page = launched.new_context(viewport={"width": 1280, "height": 800}).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        faults: list[str] = []
        hosts: set[str | None] = set()
        page.on("pageerror", lambda error: faults.append(f"{error}\n{error.stack}"))
        page.on("console", lambda it: faults.extend(re.findall(".*Content Security.*", it.text)))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        try:
            yield page
        except BaseException:
            shoot(page, f"{name}-failed")
            print(page.url, page.locator("body").inner_text(), *set(faults), sep="\n")
            raise
        assert not faults and hosts == {"127.0.0.1"}, (set(faults), hosts)


def shoot(page: Page, name: str) -> None:
    page.screenshot(path=SHOTS / f"{name}.png")


def shoot_all_ways(page: Page, name: str) -> None:
    """Light, dark and on a phone, at none of which the page may be wider than the window."""
    ways: list[tuple[str, Literal["light", "dark"], int]]
    ways = [("-dark", "dark", 1280), ("-narrow", "light", 390), ("", "light", 1280)]
    for suffix, scheme, width in ways:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        shoot(page, name + suffix)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name + suffix


def press(page: Page, role: Literal["button", "checkbox", "link"], name: str) -> None:
    """Reaches a control with Tab alone, and presses it."""
    within = page.get_by_role("dialog") if page.get_by_role("dialog").count() else page
    control = within.get_by_role(role, name=name).first
    expect(control).to_be_enabled()
    for _ in range(300):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Space" if role == "checkbox" else "Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def row(page: Page, text: str) -> Locator:
    return page.get_by_role("row").filter(has_text=text)


def card(page: Page, text: str) -> Locator:
    return page.get_by_role("article").filter(has_text=text)


def search(page: Page, text: str) -> None:
    page.get_by_role("searchbox").fill(text)


def section(page: Page, name: str) -> None:
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=name).click()
    expect(page.locator("[aria-current=page]")).to_contain_text(name)


def await_live(page: Page) -> None:
    expect(page.locator("#age")).to_have_text("Live")


def await_out_of_date(page: Page, cause: str, began: float) -> None:
    """Every section says so, and offers no action."""
    warning = page.get_by_text("This page is out of date")
    warning.wait_for()
    print(f"{cause}: the page said so after {time.monotonic() - began:.1f} s", file=sys.stderr)
    for name in SECTIONS:
        section(page, name)
        expect(warning).to_be_visible()
        expect(page.locator("#age")).to_have_text(re.compile(r"\d+ s old"))
        expect(page.locator("#view button[aria-label]:enabled")).to_have_count(0)
