// The workloads that grow, as all agents together see them.

import { amount, count as counted, someOf, span } from "./format.js";
import { absence, listing } from "./listing.js";
import { agentNotices } from "./nodes.js";
import { address } from "./route.js";
import { h } from "./vendor/preact.js";
import { empty, link, notice, small, table, tag, track, whole } from "./widgets.js";

const RESOURCES = { memory: "Memory", pid: "PIDs", disk: "Disk", inodes: "Inodes" };
const SIGNALS = { memory: "memory", pid: "pid", disk: "fs.available", inodes: "inodes" };
const COLUMNS = [["Workload", "quarter"], ["Verdict", "narrow"], ["Grows by", "narrow"], ["Reaches", "what"], ["In", "short"], "Why"];

export const title = "Leaks";
export const stores = ["agents"];
export const count = (cluster) => cluster.agents.leaks.filter((it) => it.verdict === "Leaking").length;

function row(it, cluster, agents) {
  const { workload, forecast, nodes: [first] } = it;
  const isLeak = it.verdict === "Leaking";
  const { old, age } = cluster.freshness(agents.get(first.node) ?? {});
  const ceiling = forecast.reaches === "Limit" ? `its limit of ${amount(forecast.atUsage, it.unit)}` : `all of ${first.node}`;
  const charts = it.nodes.slice(0, 5).map(({ node }, index) => [index > 0 && ", ", link(node, address("nodes", node, { since: "24h", signal: SIGNALS[it.resource] }))]);
  return {
    key: `${workload.namespace} ${workload.kind} ${workload.name} ${it.container} ${it.resource}`,
    style: old ? "old" : undefined,
    cells: [
      [h("strong", null, `${workload.namespace}/${workload.name}`), small(`${workload.kind}, ${counted(it.replicas, "replica")} growing`)],
      [isLeak ? tag("leaking", "bad") : tag("too early to tell"), old && tag(`figures ${span(age)} old`)],
      [whole(it.rate), small(RESOURCES[it.resource] ?? it.resource)],
      h("div", { class: isLeak ? "bad" : "" }, ceiling, track(first.usage / forecast.atUsage)),
      it.range,
      [it.reason, small("Chart: ", charts, it.nodes.length > 5 && ` and ${it.nodes.length - 5} more nodes`)],
    ],
  };
}

export function draw(cluster) {
  const { items, leaks } = cluster.agents;
  const needs = `a role with list on pods and get on pods/proxy in ${cluster.namespace}`;
  const agents = new Map(items.map((it) => [it.node, it]));
  const judged = items.filter((it) => it.findsLeaks);
  const awaited = items.filter((it) => it.findsLeaks == null && !it.error);
  const older = items.filter((it) => it.findsLeaks === false).map((it) => it.node);
  const old = judged.map((it) => cluster.freshness(it)).filter((it) => it.old);
  return absence(cluster.agents, "leaks", needs) ?? [
    agentNotices(cluster),
    older.length > 0 && notice("warn", `Left out, since the agent is too old to look for leaks: ${someOf(older)}.`),
    judged.length > 0 && awaited.length > 0 && notice("plain", `${awaited.length} of ${items.length} nodes have yet to answer.`),
    old.length > 0 && notice("plain", `The figures of ${counted(old.length, "node")} are up to ${span(Math.max(...old.map((it) => it.age)))} old.`),
    !judged.length ? (awaited.length ? empty("Loading…", "Asking the agents.") : empty("Nothing is known of leaks", "No agent has told of any."))
      : listing(cluster, {
        store: cluster.agents,
        what: "leaks",
        items: leaks,
        drawn: (it) => row(it, cluster, agents),
        join: (rows) => table(COLUMNS, rows, "fixed"),
        none: ["No workload grows steadily", `That is what the agents of ${counted(judged.length, "node")} have seen so far.`],
      }),
  ];
}
