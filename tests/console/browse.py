"""`browse.py BAILIFF NAMESPACE` uses the console in Chromium, by keyboard, against the lab.

tests/cluster/operator.rs has set the scene in that namespace. Screenshots go to target/console.
"""

import json
import urllib.error
import urllib.request

from playwright.sync_api import Page, expect
from support import (
    NAMESPACE,
    Console,
    Json,
    browser,
    button,
    card,
    console,
    get,
    kubeconfig,
    kubectl,
    press,
    row,
    shoot,
)

PAPER_NODE = f"{NAMESPACE}-0"


def search(page: Page, text: str) -> None:
    page.keyboard.press("/")
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def section(page: Page, name: str) -> None:
    press(page, "link", name)
    expect(page.locator("[aria-current=page]")).to_contain_text(name)


def nodes_show_their_headroom_and_who_is_next(page: Page) -> None:
    for text in ("past hard", "DryRun", f"victim{NAMESPACE}/cache"):
        expect(row(page, "node1")).to_contain_text(text)
    for node, pod in (("node2", "web"), ("node3", "queue"), ("node4", "search")):
        expect(row(page, node)).to_contain_text(f"{NAMESPACE}/{pod}")
    expect(page.get_by_role("row").nth(1)).to_contain_text("node1")
    shoot(page, "nodes")
    press(page, "link", "node1")
    expect(page.get_by_role("main")).to_contain_text(f"Chosen in DryRun: {NAMESPACE}/cache")
    expect(page.get_by_role("main")).to_contain_text("exempt")
    expect(page.get_by_role("figure", name="Room left")).to_be_visible()
    shoot(page, "explain")


def victims_are_listed_and_filtered(page: Page) -> None:
    section(page, "Victims")
    search(page, NAMESPACE)
    for text in ("its PDB would block", "OOM-killed", "Evicted by the kubelet"):
        expect(page.get_by_role("table")).to_contain_text(text)
    shoot(page, "victims")
    search(page, "no such pod")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    for pod in ("worker", "limited", "importer"):
        search(page, f"{NAMESPACE}/{pod}")
        press(page, "link", f"{NAMESPACE}/{pod}")
        expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
        shoot(page, f"incident-{pod}")
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value(f"{NAMESPACE}/{pod}")


def suggestions_stay_text_and_are_decided(page: Page) -> None:
    section(page, "Suggestions")
    expect(page.get_by_text("<img src=x onerror=alert(1)>")).to_be_visible()
    expect(page.get_by_role("article").first).to_contain_text("The pod held900Mi")
    assert page.locator("img").count() == 0
    shoot(page, "suggestions")
    for action, pod in (("Deny", "spared"), ("Approve", "doomed")):
        press(page, "button", f"{action} {NAMESPACE}/{pod}")
        page.keyboard.type("seen it")
        expect(button(page, action)).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(pod)
        status = get(f"evictionsuggestion {pod}")["status"]
        assert (status["decidedBy"], status["decisionReason"]) == ("admin", "seen it"), status
        assert status["decision"] == {"Deny": "Denied", "Approve": "Approved"}[action]
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    kubectl("delete pod doomed --force")


def a_drain_is_previewed_followed_and_ended(page: Page) -> None:
    section(page, "Nodes")
    search(page, PAPER_NODE)
    press(page, "button", f"Drain {PAPER_NODE}")
    expect(page.get_by_role("dialog")).to_contain_text("No pod would leave")
    expect(button(page, "Start the drain")).to_be_disabled()
    press(page, "checkbox", "Lose emptyDir data")
    expect(page.get_by_role("dialog")).to_contain_text("These leave (1)")
    assert PAPER_NODE not in kubectl("get nodemaintenances")
    press(page, "button", "Start the drain")
    expect(card(page, PAPER_NODE)).to_contain_text("Terminating")
    kubectl("delete pod spared --force")
    expect(card(page, PAPER_NODE)).to_contain_text("1 of 1 pods gone")
    expect(card(page, f"{NAMESPACE}-1")).to_contain_text("PDB guarded: 0 of 1 replicas are Ready")
    shoot(page, "maintenance")
    press(page, "button", f"End the maintenance of {PAPER_NODE}")
    press(page, "button", "End maintenance")
    expect(page.get_by_role("status")).to_have_text(f"The maintenance of {PAPER_NODE} has ended.")
    expect(card(page, PAPER_NODE)).to_have_count(0)
    assert "SchedulingDisabled" not in kubectl(f"get node {PAPER_NODE}")


def many_nodes_are_paged(page: Page) -> None:
    section(page, "Nodes")
    names = ({"name": f"crowd-{index}", "labels": {"crowd": "true"}} for index in range(1000))
    nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": name} for name in names]
    kubectl("create -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    expect(page.get_by_text("1 to 50 of 1006")).to_be_visible()
    expect(page.get_by_role("row").nth(1)).to_contain_text("node1")
    button(page, "Next").click()
    expect(page.get_by_text("51 to 100 of 1006")).to_be_visible()
    shoot(page, "many")
    search(page, "crowd-999")
    expect(page.get_by_role("row")).to_have_count(2)


def strangers_are_refused(link: Console) -> None:
    base, token = link.link.split("/#token=")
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


def a_user_with_no_rights_is_told_so(page: Page) -> None:
    def as_nobody(config: Json) -> None:
        config["users"][0]["user"] = {"token": kubectl("create token default").strip()}

    with console(*kubeconfig("nobody", as_nobody)) as link:
        page.goto(link.link)
        expect(page.get_by_text("You may not see the nodes")).to_be_visible()
        shoot(page, "forbidden")
        page.goto(link.link + "stale")
        expect(page.get_by_text("This page needs its link")).to_be_visible()


with browser("browse") as page:
    with console() as link:
        page.goto(link.link)
        nodes_show_their_headroom_and_who_is_next(page)
        victims_are_listed_and_filtered(page)
        suggestions_stay_text_and_are_decided(page)
        a_drain_is_previewed_followed_and_ended(page)
        many_nodes_are_paged(page)
        strangers_are_refused(link)
        assert "token" not in page.url, page.url
    expect(page.get_by_text("This page is out of date")).to_be_visible()
    a_user_with_no_rights_is_told_so(page)
