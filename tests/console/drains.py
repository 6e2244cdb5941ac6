"""`drains.py BAILIFF NAMESPACE`: a drain does only what was previewed and confirmed, and the page
shows nothing old as current. The namespace has two nodes with no kubelet."""

import signal
import time
from typing import Any

from playwright.sync_api import Page, Route, expect
from support import (
    NAMESPACE,
    Console,
    Json,
    Relay,
    await_live,
    await_out_of_date,
    bailiff,
    browser,
    button,
    card,
    console,
    create,
    get,
    guard,
    kept_ready,
    kubectl,
    leaving,
    make_ready,
    pod,
    press,
    row,
    search,
    section,
    shoot,
    shoot_all_ways,
    suggest,
    until,
)

NODE, OTHER = f"{NAMESPACE}-0", f"{NAMESPACE}-1"
PLAIN = ["api", "cron", "mail", "web"]
FORCE, EMPTY_DIR = "Remove pods that nothing replaces", "Lose emptyDir data"
IGNORE = "Ignore disruption budgets"
LOST = "Lost for good, since nothing replaces them"


def is_filed() -> bool:
    return bool(kubectl(f"get nodemaintenance {NODE} --ignore-not-found"))


def stage() -> None:
    special = [pod("bare", NODE, bare=True), pod("scratch", NODE, empty_dir=True)]
    create(*special, *(pod(name, NODE) for name in [*PLAIN, "guarded"]), pod("asked", OTHER))
    make_ready("bare")
    guard("guarded")
    suggest("asked")
    kubectl(f"cordon {OTHER}")


def a_long_name_pushes_nothing_off_the_page(page: Page) -> None:
    name = f"{NAMESPACE}-gke-production-europe-west4-highmem-8f3a1c2e"
    create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
    search(page, NAMESPACE)
    expect(button(page, f"Drain {name}")).to_be_in_viewport(ratio=1)
    shoot_all_ways(page, "long-name")
    kubectl(f"delete node {name}")


def the_preview_says_what_would_happen(page: Page) -> None:
    dialog = page.get_by_role("dialog")
    page.route("**/api/propose", lambda route: route.abort())
    press(page, "button", f"Drain {NODE}")
    expect(dialog).to_contain_text("No preview")
    page.unroute("**/api/propose")

    first = page.get_by_role("region", name="Must be cleared first")
    expect(first.get_by_role("row").filter(has_text="/bare")).to_contain_text("lost for good")
    expect(first).to_contain_text(f"tick “{FORCE}”")
    expect(first).to_contain_text(f"tick “{EMPTY_DIR}”")
    waits = page.get_by_role("region", name="The drain waits for these")
    expect(waits).to_contain_text("PDB guarded")
    expect(waits).not_to_contain_text(IGNORE)
    expect(dialog).to_contain_text(f"The drain will queue. It is queued behind {OTHER}")
    expect(row(page, "/web")).to_contain_text("fits on no other node")
    for untrue in ("replaces it on another node", "No Ready pod"):
        expect(dialog).not_to_contain_text(untrue)
    expect(button(page, "Start the drain")).to_be_disabled()
    expect(button(page, "Start the drain")).to_be_in_viewport(ratio=1)
    shoot_all_ways(page, "preview")

    page.go_back()
    expect(dialog).to_have_count(0)
    expect(page.locator("[aria-current=page]")).to_contain_text("Nodes")
    expect(button(page, f"Drain {NODE}")).to_be_focused()


def only_the_button_starts_it(page: Page) -> None:
    asked: list[str] = []
    page.on("request", lambda request: asked.append(request.url))
    press(page, "button", f"Drain {NODE}")
    for option in (EMPTY_DIR, FORCE):
        press(page, "checkbox", option)
    expect(page.get_by_role("dialog")).to_contain_text(f"{LOST}: {NAMESPACE}/bare")
    expect(button(page, "Start the drain")).to_be_enabled()
    page.keyboard.press("Enter")
    page.get_by_label("Reason").fill("kernel upgrade")
    page.keyboard.press("Enter")
    with page.expect_response("**/api/propose"):
        pass
    assert not [url for url in asked if url.endswith("/api/confirm")] and not is_filed()


def a_pod_that_the_user_has_not_seen_stops_the_start(page: Page) -> None:
    dialog, start = page.get_by_role("dialog"), button(page, "Start the drain")

    def arrive_first(route: Route) -> None:
        create(pod("unseen", NODE, bare=True))
        route.continue_()

    page.route("**/api/confirm", arrive_first, times=1)
    start.click()
    expect(dialog).to_contain_text("Nothing was done. The node has changed since the preview")
    assert not is_filed()
    news = dialog.get_by_role("alert").filter(has_text="New since you opened")
    expect(news).to_contain_text(f"{LOST}: {NAMESPACE}/unseen")
    expect(start).to_be_disabled()
    shoot(page, "preview-changed")
    button(page, "I have read this").click()


def a_start_that_is_under_way_cannot_seem_cancelled(page: Page) -> None:
    dialog, held = page.get_by_role("dialog"), list[Route]()
    page.route("**/api/confirm", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/confirm"):
        button(page, "Start the drain").click()
    expect(button(page, "Cancel")).to_be_disabled()
    for _ in range(3):
        page.keyboard.press("Escape")
    page.go_back()
    with page.expect_response("**/api/state"):
        pass
    expect(dialog.get_by_text("Working…")).to_be_visible()
    shoot(page, "working")
    held[0].continue_()
    expect(page.get_by_role("status")).to_have_text(f"{NODE}: Queued")
    expect(card(page, NODE)).to_contain_text("Confirmed byadmin")


def a_pod_that_arrives_after_the_start_is_not_lost(page: Page) -> None:
    create(pod("late", NODE, bare=True))
    kubectl(f"uncordon {OTHER}")
    expect(page.get_by_role("status")).to_have_text(f"{NODE}: Needs an option")
    expect(card(page, NODE)).to_contain_text(f"{NAMESPACE}/late: no controller will replace it")
    assert leaving() == []
    kubectl("delete pod late --force")
    listed = sorted([*PLAIN, "bare", "scratch", "unseen"])
    until("the listed pods leave", lambda: leaving() == listed)
    kubectl(f"delete pods {' '.join(listed)} --force")


def a_blocked_drain_can_be_changed(page: Page, link: Console) -> None:
    dialog = page.get_by_role("dialog")
    expect(card(page, NODE)).to_contain_text(f"change the options and tick “{IGNORE}”")
    expect(card(page, NODE)).not_to_contain_text("drain.disableEviction")
    shoot_all_ways(page, "blocked")
    section(page, "Nodes")
    expect(page.get_by_role("status")).to_be_empty()
    search(page, NODE)
    expect(row(page, NODE)).to_contain_text("In maintenance")
    page.goto(f"{link.base}/#nodes?drain={NODE}")
    expect(dialog).to_contain_text("is in maintenance already: Blocked")
    press(page, "button", "Change options")
    expect(dialog).to_contain_text("PDB guarded")
    press(page, "checkbox", IGNORE)
    expect(dialog).to_contain_text(f"disruption budgets say: {NAMESPACE}/guarded")
    press(page, "button", "Change the drain")
    until("the guarded pod leaves", lambda: leaving() == ["guarded"])
    kubectl("delete pod guarded --force")
    expect(page.get_by_role("status")).to_have_text(f"{NODE}: Drained")
    spec = get(f"nodemaintenance {NODE}")["spec"]
    assert spec["reason"] == "kernel upgrade" and not any(spec["drain"].values()), spec


def a_hung_connection_shows_no_drained_node(page: Page, relay: Relay) -> None:
    expect(card(page, NODE).locator(".tag.good")).to_have_text("Drained")
    relay.hang()
    began = time.monotonic()
    bailiff(f"uncordon {NODE} --wait=false")
    await_out_of_date(page, "a hung connection", began)
    expect(card(page, NODE).locator(".tag")).to_contain_text("Unknown")
    expect(card(page, NODE).locator(".good")).to_have_count(0)
    shoot_all_ways(page, "hung")
    relay.let_new_connections_through()
    expect(card(page, NODE)).to_have_count(0)
    await_live(page)


def a_stopped_console_turns_an_open_dialog_off(page: Page, link: Console) -> None:
    section(page, "Suggestions")
    search(page, NAMESPACE)
    button(page, f"Deny {NAMESPACE}/asked").click()
    expect(button(page, "Deny")).to_be_enabled()
    link.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    expect(button(page, "Deny")).to_be_disabled()
    button(page, "Cancel").click()
    await_out_of_date(page, "a stopped console", began)
    link.process.send_signal(signal.SIGCONT)
    await_live(page)


def an_action_that_arrives_too_late_is_not_carried_out(page: Page) -> None:
    def delayed(route: Route) -> None:
        body = route.request.post_data_json
        assert body
        route.continue_(post_data=body | {"notAfter": body["notAfter"] - 60_000})

    section(page, "Suggestions")
    search(page, NAMESPACE)
    page.route("**/api/decide", delayed, times=1)
    button(page, f"Deny {NAMESPACE}/asked").click()
    button(page, "Deny").click()
    expect(page.get_by_role("dialog")).to_contain_text("Nothing was done. It took too long")
    page.route("**/api/decide", lambda route: route.abort(), times=1)
    button(page, "Deny").click()
    expect(page.get_by_role("dialog")).to_contain_text("It is not known whether this was done")
    assert "decision" not in get("evictionsuggestion asked")["status"]


def the_released_routes_still_take_a_spec(page: Page) -> None:
    def ask(path: str, body: Json) -> Any:
        script = "async ([path, body]) => (await import('/polling.js')).call(path, body, 60000)"
        return page.evaluate(script, [path, body])

    assert isinstance(ask("preview", {"nodeName": OTHER}), list)
    assert ask("drain", {"nodeName": OTHER}) == OTHER
    uid = get(f"nodemaintenance {OTHER}")["metadata"]["uid"]
    assert ask("end", {"name": OTHER, "uid": uid}) == OTHER


with kept_ready(NODE, OTHER), browser("drains") as page:
    stage()
    relay = Relay()
    with console(*relay.flags) as link:
        page.goto(link.link)
        a_long_name_pushes_nothing_off_the_page(page)
        the_preview_says_what_would_happen(page)
        only_the_button_starts_it(page)
        a_pod_that_the_user_has_not_seen_stops_the_start(page)
        a_start_that_is_under_way_cannot_seem_cancelled(page)
        a_pod_that_arrives_after_the_start_is_not_lost(page)
        a_blocked_drain_can_be_changed(page, link)
        a_hung_connection_shows_no_drained_node(page, relay)
        a_stopped_console_turns_an_open_dialog_off(page, link)
        an_action_that_arrives_too_late_is_not_carried_out(page)
        the_released_routes_still_take_a_spec(page)
