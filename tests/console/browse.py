"""`browse.py BAILIFF NAMESPACE` uses the console in Chromium, by keyboard, against the lab.

tests/cluster/operator.rs has set the scene in that namespace. Screenshots go to target/console.
"""

import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from subprocess import PIPE

from playwright.sync_api import expect, sync_playwright

BAILIFF, NAMESPACE = sys.argv[1:]
PAPER_NODE = f"{NAMESPACE}-0"
expect.set_options(timeout=60_000)


def kubectl(words, text=None):
    command = ["kubectl", "--namespace", NAMESPACE, *words.split()]
    return subprocess.run(command, input=text, check=True, stdout=PIPE, text=True).stdout


@contextmanager
def console(*flags):
    with subprocess.Popen([BAILIFF, "console", *flags], stdout=PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def shoot(page, name):
    page.screenshot(path=f"target/console/{name}.png")


def press(page, role, name):
    """Reaches a control with Tab alone, and presses it."""
    control = page.get_by_role(role, name=name).first
    expect(control).to_be_enabled()
    for _ in range(200):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Space" if role == "checkbox" else "Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def section(page, name):
    press(page, "link", name)
    expect(page.locator("[aria-current=page]")).to_contain_text(name)


def nodes_show_their_headroom_and_who_is_next(page):
    row = page.get_by_role("row").filter(has_text="node1")
    expect(row).to_contain_text("past hard")
    expect(row).to_contain_text("DryRun")
    expect(row).to_contain_text(f"named{NAMESPACE}/cache")
    for node, pod in (("node2", "web"), ("node3", "queue"), ("node4", "search")):
        expect(page.get_by_role("row").filter(has_text=node)).to_contain_text(f"{NAMESPACE}/{pod}")
    expect(page.get_by_role("row").nth(1)).to_contain_text("node1")
    shoot(page, "nodes")
    page.emulate_media(color_scheme="dark")
    shoot(page, "nodes-dark")
    press(page, "button", "node1")
    expect(page.get_by_role("dialog")).to_contain_text(f"Named in DryRun: {NAMESPACE}/cache")
    expect(page.get_by_role("dialog")).to_contain_text("exempt")
    shoot(page, "explain-dark")
    page.emulate_media(color_scheme="light")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="node1", exact=True)).to_be_focused()


def victims_are_listed_and_filtered(page):
    section(page, "Victims")
    search(page, NAMESPACE)
    for text in ("its PDB would block", "OOM-killed", "Evicted by the kubelet"):
        expect(page.get_by_role("table")).to_contain_text(text)
    shoot(page, "victims")
    search(page, "no such pod")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def suggestions_stay_text_and_are_decided(page):
    section(page, "Suggestions")
    expect(page.get_by_text("<img src=x onerror=alert(1)>")).to_be_visible()
    expect(page.get_by_role("article").first).to_contain_text("The pod holds900Mi")
    assert page.locator("img").count() == 0
    shoot(page, "suggestions")
    for action, pod in (("Deny", "spared"), ("Approve", "doomed")):
        press(page, "button", f"{action} {NAMESPACE}/{pod}")
        page.keyboard.type("seen it")
        shoot(page, "decide")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(pod)
        status = json.loads(kubectl(f"get evictionsuggestion {pod} -o json"))["status"]
        assert (status["decidedBy"], status["decisionReason"]) == ("admin", "seen it"), status
        assert status["decision"] == {"Deny": "Denied", "Approve": "Approved"}[action]
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    shoot(page, "empty")
    kubectl("delete pod doomed --force")


def a_drain_is_previewed_followed_and_ended(page):
    section(page, "Nodes")
    search(page, PAPER_NODE)
    press(page, "button", f"Drain {PAPER_NODE}")
    expect(page.get_by_role("dialog")).to_contain_text("No pod would leave")
    expect(page.get_by_role("button", name="Start the drain")).to_be_disabled()
    shoot(page, "preview")
    press(page, "checkbox", "Lose emptyDir data")
    expect(page.get_by_role("dialog")).to_contain_text("leaves")
    assert PAPER_NODE not in kubectl("get nodemaintenances")
    press(page, "button", "Start the drain")
    card = page.get_by_role("article").filter(has_text=PAPER_NODE)
    expect(card).to_contain_text("Terminating")
    kubectl("delete pod spared --force")
    expect(card).to_contain_text("1 of 1 pods gone")
    expect(page.get_by_role("article").filter(has_text=f"{NAMESPACE}-1")).to_contain_text(
        "PDB guarded: 0 of 1 replicas are Ready"
    )
    shoot(page, "maintenance")
    press(page, "button", f"End the maintenance of {PAPER_NODE}")
    press(page, "button", "End maintenance")
    expect(card).to_have_count(0)
    assert "SchedulingDisabled" not in kubectl(f"get node {PAPER_NODE}")


def many_nodes_are_paged(page):
    section(page, "Nodes")
    names = ({"name": f"crowd-{index}", "labels": {"crowd": "true"}} for index in range(1000))
    nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": name} for name in names]
    kubectl("create -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    expect(page.get_by_text("1 to 50 of 1006")).to_be_visible()
    expect(page.get_by_role("row").nth(1)).to_contain_text("node1")
    press(page, "button", "Next")
    expect(page.get_by_text("51 to 100 of 1006")).to_be_visible()
    shoot(page, "many")
    search(page, "crowd-999")
    expect(page.get_by_role("row")).to_have_count(2)


def strangers_are_refused(link):
    base, token = link.split("/#token=")
    good = {"Authorization": f"Bearer {token}", "Origin": base, "Content-Type": "application/json"}
    for wrong, code in (
        ({}, 422),
        ({"Authorization": "Bearer guess"}, 401),
        ({"Origin": "http://example.com"}, 403),
        ({"Host": "example.com", "Origin": "http://example.com"}, 403),
    ):
        try:
            urllib.request.urlopen(urllib.request.Request(f"{base}/api/end", b"{}", good | wrong))
            raise AssertionError("an empty request was accepted")
        except urllib.error.HTTPError as error:
            assert error.code == code, (wrong, error.code)


def a_user_with_no_rights_is_told_so(page):
    config = json.loads(kubectl("config view --raw -o json"))
    config["users"][0]["user"] = {"token": kubectl("create token default").strip()}
    with open("target/console/nobody.conf", "w") as file:
        json.dump(config, file)
    with console("--kubeconfig", file.name) as (_, link):
        page.goto(link)
        expect(page.get_by_text("Cannot read the nodes")).to_contain_text("forbidden")
        shoot(page, "forbidden")
        page.goto(link + "stale")
        expect(page.get_by_text("This page needs its link")).to_be_visible()


with sync_playwright() as playwright, console() as (process, link):
    chromium = shutil.which("chromium") or sys.exit("the console's test needs chromium on PATH")
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page(viewport={"width": 1280, "height": 640})
    faults, fetched = [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: fetched.add(request.url.split("/")[2]))
    page.goto(link)
    try:
        nodes_show_their_headroom_and_who_is_next(page)
        victims_are_listed_and_filtered(page)
        suggestions_stay_text_and_are_decided(page)
        a_drain_is_previewed_followed_and_ended(page)
        many_nodes_are_paged(page)
        strangers_are_refused(link)
        assert fetched == {link.split("/")[2]} and "token" not in page.url, (fetched, page.url)
        process.terminate()
        expect(page.get_by_text("This page is out of date")).to_be_visible()
        a_user_with_no_rights_is_told_so(page)
    finally:
        shoot(page, "last")
        print(*faults, sep="\n")
    assert not faults
