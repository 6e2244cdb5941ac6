"""`decisions.py BAILIFF NAMESPACE`: decisions can be found afterwards, and the page knows the
user's rights. The namespace has one node with no kubelet."""

import time

from playwright.sync_api import Page, expect
from support import (
    NAMESPACE,
    Console,
    Json,
    bailiff,
    browser,
    button,
    card,
    console,
    create,
    get,
    guard,
    kept_ready,
    kubeconfig,
    kubectl,
    pod,
    row,
    search,
    section,
    shoot,
    shoot_all_ways,
    suggest,
)

NODE = f"{NAMESPACE}-0"
IDLE_SECONDS = 20
RBAC = "rbac.authorization.k8s.io"
KINDS = ["evictionpauses", "evictionrecords", "evictionsuggestions", "nodemaintenances"]


def binding(role: str, subject: Json, namespace: str | None = None) -> Json:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": f"{NAMESPACE}-{role}-{subject['name']}", "namespace": namespace},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


def user(name: str) -> Json:
    return {"kind": "User", "name": f"{name}-{NAMESPACE}"}


def stage() -> None:
    create(*(pod(name, NODE) for name in ("spared", "lapsed", "guarded", "mine")))
    guard("guarded")
    usage = (641 << 20) - 1
    evidence = {"threshold": 700 << 20, "observed": 321 << 20, "usage": usage, "request": 0}
    suggest("spared", reason="It holds 640Mi.", evidence=evidence)
    suggest("lapsed", expiresAt=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3)))
    suggest("guarded")
    suggest("mine")


def a_decision_is_found_after_a_reload(page: Page) -> None:
    section(page, "Suggestions")
    search(page, NAMESPACE)
    expect(card(page, "/spared")).to_contain_text("The pod held640Mi")
    card(page, "/spared").get_by_text("It holds 640Mi.").select_text()
    expect(row(page, f"{NAMESPACE}/lapsed")).to_contain_text("Expired")
    kubectl('patch evictionsuggestion mine --type merge --patch {"spec":{"urgency":"Hard"}}')
    expect(card(page, "/mine")).to_contain_text("Hard")
    assert page.evaluate("getSelection().toString()").strip() == "It holds 640Mi."

    button(page, f"Deny {NAMESPACE}/spared").click()
    page.keyboard.type("the batch ends at noon")
    button(page, "Deny").click()
    expect(page.get_by_role("status")).to_contain_text("The pod was not evicted")
    page.reload()
    denial = "Denied by admin: the batch ends at noon"
    expect(row(page, f"{NAMESPACE}/spared")).to_contain_text(denial)
    expect(row(page, f"{NAMESPACE}/lapsed")).to_contain_text("Nobody decided")
    shoot_all_ways(page, "decided")

    kubectl("delete evictionsuggestion spared")
    section(page, "Victims")
    search(page, "ends at noon")
    expect(row(page, f"{NAMESPACE}/spared")).to_contain_text(denial)
    page.get_by_role("link", name=f"{NAMESPACE}/spared").click()
    expect(page.get_by_role("table")).to_contain_text("denied by admin: the batch ends at noon")


def a_budget_that_can_never_allow_it_is_warned_of(page: Page) -> None:
    section(page, "Suggestions")
    search(page, NAMESPACE)
    button(page, f"Approve {NAMESPACE}/guarded").click()
    expect(page.get_by_role("dialog")).to_contain_text("PDB guarded can never allow this eviction")
    shoot(page, "approve")
    bailiff(f"deny guarded --namespace {NAMESPACE} --reason elsewhere")
    expect(page.get_by_role("dialog")).to_contain_text("Denied by admin: elsewhere")
    expect(button(page, "Approve")).to_have_count(0)


def someone_who_may_only_list_is_offered_nothing(page: Page) -> None:
    rules = [
        {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]},
        {"apiGroups": ["bailiff.dev"], "resources": KINDS, "verbs": ["list"]},
    ]
    role = {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "rules": rules}
    create(role | {"metadata": {"name": NAMESPACE}}, binding(NAMESPACE, user("viewer")))
    with console("--as", user("viewer")["name"]) as link:
        page.goto(link.link)
        expect(page.get_by_text("You may not drain a node")).to_contain_text("nodemaintenances")
        expect(page.get_by_text("pods/proxy")).to_have_count(1)
        search(page, NODE)
        expect(button(page, f"Drain {NODE}")).to_be_disabled()
        expect(page.locator("main")).not_to_contain_text("403")
        shoot(page, "viewer")
        page.goto(f"{link.base}/#nodes?drain={NODE}")
        expect(page.get_by_role("dialog")).to_contain_text("You may not drain a node")
        page.keyboard.press("Escape")

        bailiff(f"cordon {NODE}")
        section(page, "Maintenance")
        expect(page.get_by_text("You may not end a maintenance")).to_be_visible()
        expect(button(page, f"End the maintenance of {NODE}")).to_be_disabled()

        section(page, "Suggestions")
        search(page, NAMESPACE)
        expect(page.get_by_text(f"approve or deny in {NAMESPACE}")).to_contain_text(
            "bailiff-approver"
        )
        expect(button(page, f"Approve {NAMESPACE}/mine")).to_be_disabled()
        create(binding("bailiff-approver", user("viewer"), NAMESPACE))
        expect(button(page, f"Approve {NAMESPACE}/mine")).to_be_enabled()


def an_owner_sees_the_incidents_of_the_own_namespace(page: Page) -> None:
    def as_account(config: Json) -> None:
        config["users"][0]["user"] = {"token": kubectl("create token default").strip()}

    account = {"kind": "ServiceAccount", "name": "default", "namespace": NAMESPACE}
    create(binding("view", account, NAMESPACE))
    with console(*kubeconfig("owner", as_account)) as link:
        page.goto(link.link)
        expect(page.get_by_text("You may not see the nodes")).to_be_visible()
        section(page, "Victims")
        expect(page.get_by_text(f"You see the records of {NAMESPACE} only")).to_be_visible()
        page.get_by_role("link", name=f"{NAMESPACE}/spared").click()
        expect(page.get_by_role("table")).to_contain_text("denied by admin")


def an_approver_of_one_namespace_decides_there(page: Page) -> None:
    name = user("approver")["name"]
    create(binding("bailiff-approver", user("approver"), NAMESPACE))
    with console("--as", name) as link:
        page.goto(link.link)
        section(page, "Suggestions")
        page.get_by_label("Another namespace").fill(NAMESPACE)
        button(page, "Look there too").click()
        expect(page.get_by_text(f"You see the suggestions of {NAMESPACE} only")).to_be_visible()
        expect(button(page, f"Approve {NAMESPACE}/mine")).to_be_enabled()
        shoot(page, "one-namespace")

    def in_namespace(config: Json) -> None:
        config["contexts"][0]["context"]["namespace"] = NAMESPACE

    with console("--as", name, *kubeconfig("approver", in_namespace)) as link:
        page.goto(link.link)
        section(page, "Suggestions")
        button(page, f"Approve {NAMESPACE}/mine").click()
        expect(page.get_by_role("dialog")).to_contain_text("not known whether one would block")
        button(page, "Approve").click()
        expect(page.get_by_role("status")).to_contain_text(f"Approved: {NAMESPACE}/mine")
        assert get("evictionsuggestion mine")["status"]["decidedBy"] == name


def a_page_that_is_opened_again_gets_nothing_of_the_last_visit(
    page: Page, link: Console, left: float
) -> None:
    # Asking whether the console has gone idle would keep it awake.
    time.sleep(max(left + IDLE_SECONDS + 5 - time.monotonic(), 0))
    with page.expect_response("**/api/state") as first:
        page.goto(link.link)
    state = first.value.json()
    assert not any(state[it]["loaded"] or state[it]["items"] for it in ("nodes", "agents")), state
    search(page, NODE)
    expect(row(page, NODE)).to_contain_text("In maintenance")


with kept_ready(NODE), browser("decisions") as page, console() as admin:
    stage()
    page.goto(admin.link)
    a_decision_is_found_after_a_reload(page)
    a_budget_that_can_never_allow_it_is_warned_of(page)
    page.goto("about:blank")
    left = time.monotonic()
    someone_who_may_only_list_is_offered_nothing(page)
    an_approver_of_one_namespace_decides_there(page)
    an_owner_sees_the_incidents_of_the_own_namespace(page)
    page.goto("about:blank")
    a_page_that_is_opened_again_gets_nothing_of_the_last_visit(page, admin, left)
