// Every node's room, the worst first, and who would go next.

import { byName, count as counted, podName, someOf, span } from "./format.js";
import { listing } from "./listing.js";
import { holders, stage } from "./maintenance.js";
import { address } from "./route.js";
import { h } from "./vendor/preact.js";
import { faint, gauge, link, modeTag, nodeLink, notice, offer, refusals, small, table, tag } from "./widgets.js";

export const title = "Nodes";
export const stores = ["nodes", "maintenances", "agents"];
export const count = (cluster) => cluster.nodes.items.length;

const GRAVE = ["PastHard", "Thrashing", "PastSoft", "Near"];

/** Lower is worse. Of calm nodes only two digits count, so that they keep their order. */
function rank({ ready, agent }) {
  const grave = GRAVE.indexOf(agent?.severity);
  if (grave >= 0) return [grave, agent.ratio];
  if (!agent) return [7, 0];
  if (agent.error || ready === false) return [4, 0];
  return agent.severity ? [5, +agent.ratio.toPrecision(2)] : [6, 0];
}

export const nodeTags = ({ ready, cordoned }) => [ready === false && tag("not ready", "bad"), cordoned && tag("cordoned", "warn")];

/** A node in maintenance shows that in the place of the button. */
export function drainOffer(name, cluster) {
  const [held] = holders(cluster, name);
  if (!held) return offer("Drain…", `Drain ${name}`, ["drain", name], cluster.whyOff("nodes", "maintenances") ?? cluster.drainRefusal);
  const { text, tone } = stage(held, cluster);
  return [link("In maintenance", address("maintenance", undefined, { q: name })), h("div", null, tag(text, `${tone} wraps`))];
}

function next(agent, cluster) {
  const { agents } = cluster;
  if (agents.forbidden) return faint("–");
  if (!agent) return faint(!agents.loaded ? "not known" : cluster.freshness(agents).old ? "had no agent" : "no agent");
  if (!agent.mode) return faint(agent.error ? "no answer" : "asking…");
  if (!agent.named.length) return agent.next ?? faint("no reading");
  const named = agent.named.map((pod, index) => [index > 0 && ", ", link(podName(pod), address("incidents", pod.uid))]);
  return [tag("victim", "bad"), named, agent.next && small(`then ${agent.next}`)];
}

function row(node, cluster) {
  const { name, agent } = node;
  const { old, age } = cluster.freshness(agent ?? {});
  return {
    key: name,
    style: old ? "old" : undefined,
    cells: [
      [
        h("strong", null, nodeLink(name)),
        h("div", null,
          nodeTags(node),
          old && tag(`figures ${span(age)} old`),
          agent?.throttled?.length > 0 && tag(`${agent.throttled.length} throttled`, "bad"),
          agent?.warnings > 0 && tag(counted(agent.warnings, "warning"), "warn")),
        agent?.throttled?.length > 0 && small(agent.throttled.join(", ")),
      ],
      agent?.mode ? [modeTag(agent.mode, agent.paused), small(agent.policy ?? "defaults")] : faint("–"),
      ...(agent?.gauges ?? [null, null, null]).map(gauge),
      next(agent, cluster),
      drainOffer(name, cluster),
    ],
  };
}

/** What keeps figures from being shown, said once however many nodes it concerns. */
export function agentNotices(cluster) {
  const { forbidden, loaded, error, items } = cluster.agents;
  if (forbidden) return notice("plain", `You may not see the nodes' figures. That needs a role with list on pods and get on pods/proxy in ${cluster.namespace}.`);
  if (!loaded) return error && !cluster.nodes.error && notice("bad", `Cannot list the agents: ${error}`);
  if (cluster.freshness(cluster.agents).old) return;
  if (!items.length) return notice("warn", `There is no agent in the namespace ${cluster.namespace}. If bailiff is installed elsewhere, start the console with -n.`);
  const silent = items.filter((it) => it.error);
  return silent.length > 0 && notice("warn", `No answer from the agent on ${someOf(silent.map((it) => it.node))}.`,
    h("details", null, h("summary", null, `The error of ${silent[0].node}`), silent[0].error));
}

export function draw(cluster) {
  const agents = new Map(cluster.agents.forbidden ? [] : cluster.agents.items.map((agent) => [agent.node, agent]));
  // Someone who may ask the agents still sees their nodes without the right to list those.
  const byAgents = cluster.nodes.forbidden && !cluster.agents.forbidden;
  const nodes = byAgents ? [...agents.keys()].map((name) => ({ name })) : cluster.nodes.items;
  const items = nodes.map((node) => ({ ...node, agent: agents.get(node.name) })).map((node) => ({ ...node, rank: rank(node) }));
  items.sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || byName(a.name, b.name));
  const columns = [["Node", "node"], ["Mode", "mode"], ["Memory", "room"], ["PIDs", "room"], ["Disk", "room"], "Next victim", ["Maintenance", "narrow"]];
  return [
    items.length > 0 && [agentNotices(cluster), refusals([cluster.drainRefusal])],
    listing(cluster, {
      store: byAgents ? cluster.agents : cluster.nodes,
      what: "nodes",
      needs: "a role with list and watch on nodes",
      items,
      drawn: (node) => row(node, cluster),
      join: (rows) => table(columns, rows, "fixed nodes"),
      none: ["No nodes", "This cluster has none."],
    }),
  ];
}
