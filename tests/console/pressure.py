"""`pressure.py BAILIFF NAMESPACE`: nodes under pressure, their charts and incidents, and then an
API server that is stopped.

tests/cluster/console.rs has put node2 a little past soft, node3 far past it, and node4 past hard.
"""

import json
import re
import subprocess
import time
from functools import partial

from playwright.sync_api import Locator, Page, expect
from support import (
    NAMESPACE,
    Console,
    Json,
    await_live,
    await_out_of_date,
    bailiff,
    browser,
    button,
    card,
    console,
    create,
    kubectl,
    pod,
    row,
    search,
    section,
    shoot,
    shoot_all_ways,
    suggest,
    until,
)

PAPER_NODE = f"{NAMESPACE}-0"
HAS_COLOUR = """(canvas, name) => {
  const hex = getComputedStyle(canvas).getPropertyValue(name);
  const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    count += data[at + 3] > 100 && wanted.every((part, n) => Math.abs(part - data[at + n]) < 8);
  }
  return count > 50;
}"""


def await_curves(figure: Locator, *colours: str) -> None:
    canvas = figure.locator("canvas")
    for colour in colours:
        until(f"{colour} is drawn", partial(canvas.evaluate, HAS_COLOUR, colour))


def the_worst_node_is_first(page: Page) -> None:
    expect(row(page, "node4")).to_contain_text("past hard")
    for node in ("node2", "node3"):
        expect(row(page, node)).to_contain_text("past soft")
    names = page.locator("tbody td:first-child a")
    expect(names).to_have_text(["node4", "node3", "node2", "node1", PAPER_NODE])
    expect(row(page, "node4")).to_contain_text(f"victim{NAMESPACE}/importer")
    shoot_all_ways(page, "pressure")
    search(page, "past soft")
    expect(names).to_have_text(["node3", "node2"])


def a_node_has_a_chart_and_an_address(page: Page, link: Console) -> None:
    bailiff(f"pause {NAMESPACE} --policy {NAMESPACE} --reason testing")
    page.goto(f"{link.base}/#nodes/node4?since=15m")
    expect(page.locator("dl")).to_contain_text("past hard")
    expect(page.locator("dl")).to_contain_text(f"Policy{NAMESPACE}")
    expect(page.locator("dl")).to_contain_text(f"Paused by{NAMESPACE}")
    bailiff(f"resume {NAMESPACE}")
    room = page.get_by_role("figure", name="Room left")
    expect(room).to_contain_text(re.compile(r"Soft threshold.*Hard threshold"))
    await_curves(room, "--accent", "--warn", "--bad")
    grown = page.get_by_role("figure", name="The pods that grew")
    expect(grown).to_contain_text(f"{NAMESPACE}/importer")
    await_curves(grown, "--pod-0")
    expect(page.locator("dl")).to_contain_text("no pause")
    shoot_all_ways(page, "node")


def a_victim_leads_to_its_incident(page: Page) -> None:
    section(page, "Victims")
    search(page, NAMESPACE)
    page.get_by_role("link", name=f"{NAMESPACE}/importer").first.click()
    expect(page.get_by_text("bailiff would have")).not_to_have_count(0)
    await_curves(page.get_by_role("figure", name="Room left"), "--accent", "--bad")
    await_curves(page.get_by_role("figure", name="The pod"), "--pod-0")
    shoot_all_ways(page, "incident")
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.get_by_role("heading", name=f"{NAMESPACE}/importer")).to_be_visible()
    tab.close()


def stand_in_for_an_agent() -> None:
    """A real leak takes hours to be named. This pod serves a real report with two put into it."""

    def evidence(name: str, score: int, reaches: str, hours: int) -> Json:
        ends = {"earliestSeconds": hours * 3600, "latestSeconds": 2 * hours * 3600}
        growth = {"pod": f"{name}-1", "replicas": 2, "restarts": 1, "score": score}
        amounts = {"usage": 600 << 20, "perDay": 288 << 20, "seconds": 30 * 3600}
        forecast = {"reaches": reaches, "atUsage": 1 << 30} | ends
        return {
            "workload": {"namespace": "shop", "kind": "Deployment", "name": name},
            "resource": "memory",
            "growth": growth | amounts | {"forecast": forecast},
        }

    report = json.loads(bailiff("explain node1 --output json"))
    report["leaks"] = [evidence("cache", 50, "Node", 9), evidence("checkout", 150, "Limit", 20)]
    serve = 'echo "$REPORT" >/scratch/explain && exec busybox httpd -f -p 8080 -h /scratch'
    agent = pod("stand-in", "node1", bare=True, empty_dir=True)
    agent["metadata"]["labels"] = {
        "app.kubernetes.io/name": "bailiff",
        "app.kubernetes.io/component": "agent",
    }
    agent["spec"] |= {"nodeSelector": {}, "terminationGracePeriodSeconds": 1}
    agent["spec"]["containers"][0] |= {
        "command": ["sh", "-c", serve],
        "env": [{"name": "REPORT", "value": json.dumps(report)}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    }
    create(agent)


def leaks_are_listed_the_certain_first(page: Page) -> None:
    with console("--namespace", NAMESPACE) as link:
        tab = page.context.new_page()
        tab.goto(link.link)
        section(tab, "Leaks")
        rows = tab.locator("tbody tr")
        expect(rows).to_contain_text(["shop/checkout", "shop/cache"])
        for text in ("leaking", "12Mi/h", "its limit of 1Gi", "20h to 40h"):
            expect(rows.first).to_contain_text(text)
        expect(rows.last).to_contain_text(re.compile("too early to tell.*all of node1"))
        shoot_all_ways(tab, "leaks")
        kubectl("exec stand-in -- rm /scratch/explain")
        expect(tab.get_by_text("No answer from the agent on node1")).to_be_visible()
        expect(rows.first).to_contain_text(re.compile(r"figures \d+ s old"))
        tab.close()


def stop_the_controller() -> None:
    create(pod("asked", PAPER_NODE))
    suggest("asked")
    bailiff(f"cordon {PAPER_NODE}")
    kubectl("--namespace bailiff-system scale deployment bailiff-controller --replicas 0")


def a_status_that_no_controller_keeps_is_not_trusted(page: Page) -> None:
    section(page, "Maintenance")
    expect(page.get_by_text("No controller is at work")).to_be_visible()
    expect(card(page, PAPER_NODE)).to_contain_text("Last reported: Cordoned")
    kubectl(f"uncordon {PAPER_NODE}")
    expect(card(page, PAPER_NODE)).to_contain_text("Not cordoned any more")


def a_stopped_api_server_turns_everything_off(page: Page) -> None:
    section(page, "Suggestions")
    expect(button(page, f"Approve {NAMESPACE}/asked")).to_be_enabled()
    section(page, "Maintenance")
    expect(button(page, f"End the maintenance of {PAPER_NODE}")).to_be_enabled()
    began = time.monotonic()
    subprocess.run(["tests/lab/lab", "api", "stop"], check=True)
    await_out_of_date(page, "a stopped API server", began)
    expect(card(page, PAPER_NODE)).to_contain_text("Unknown")
    section(page, "Nodes")
    expect(row(page, "node4")).to_contain_text(re.compile(r"figures \d+ s old.*past hard"))
    expect(row(page, "node4")).not_to_contain_text("no agent")
    shoot(page, "api-stopped")

    page.reload()
    expect(page.get_by_text("This page is out of date")).to_be_visible()
    with console() as second:
        tab = page.context.new_page()
        tab.goto(second.link)
        expect(tab.get_by_text("Cannot read the nodes")).to_be_visible()
        tab.close()
    subprocess.run(["tests/lab/lab", "api", "start"], check=True)
    await_live(page)
    expect(button(page, "Drain node4")).to_be_enabled()


with browser("pressure") as page, console() as link:
    stop_the_controller()
    page.goto(link.link)
    the_worst_node_is_first(page)
    stand_in_for_an_agent()
    a_victim_leads_to_its_incident(page)
    a_node_has_a_chart_and_an_address(page, link)
    leaks_are_listed_the_certain_first(page)
    a_status_that_no_controller_keeps_is_not_trusted(page)
    a_stopped_api_server_turns_everything_off(page)
