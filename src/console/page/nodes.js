// Every node's room, the worst first, and who would go next.

import { byName, count as counted, podName, someOf, span } from "./format.js";
import { listing } from "./listing.js";
import { holders, stage } from "./maintenance.js";
import { faint, gauge, link, modeTag, nodeLink, notice, offer, refusals, small, table, tag } from "./parts.js";
import { address } from "./route.js";
import { h } from "./vendor/preact.js";

export const title = "Nodes";
export const shelves = ["nodes", "maintenances", "agents"];
export const count = (world) => world.nodes.items.length;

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
export function drainOffer(name, world) {
  const [held] = holders(world, name);
  if (!held) return offer("Drain…", `Drain ${name}`, ["drain", name], world.whyOff("nodes", "maintenances") ?? world.drainRefusal);
  const { text, tone } = stage(held, world);
  return [link("In maintenance", address("maintenance", undefined, { q: name })), h("div", null, tag(text, `${tone} wraps`))];
}

function next(agent, world) {
  const { agents } = world;
  if (agents.forbidden) return faint("–");
  if (!agent) return faint(!agents.loaded ? "not known" : world.standing(agents).old ? "had no agent" : "no agent");
  if (!agent.mode) return faint(agent.error ? "no answer" : "asking…");
  if (!agent.named.length) return agent.next ?? faint("no reading");
  const named = agent.named.map((pod, index) => [index > 0 && ", ", link(podName(pod), address("incidents", pod.uid))]);
  return [tag("named", "bad"), named, agent.next && small(`then ${agent.next}`)];
}

function row(node, world) {
  const { name, agent } = node;
  const { old, age } = world.standing(agent ?? {});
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
      next(agent, world),
      drainOffer(name, world),
    ],
  };
}

/** What keeps figures from being shown, said once however many nodes it concerns. */
export function agentNotices(world) {
  const { forbidden, loaded, error, items } = world.agents;
  if (forbidden) return notice("plain", `You may not see the nodes' figures. That needs a role with list on pods and get on pods/proxy in ${world.namespace}.`);
  if (!loaded) return error && !world.nodes.error && notice("bad", `Cannot list the agents: ${error}`);
  if (world.standing(world.agents).old) return;
  if (!items.length) return notice("warn", `There is no agent in the namespace ${world.namespace}. If bailiff is installed elsewhere, start the console with -n.`);
  const silent = items.filter((it) => it.error);
  return silent.length > 0 && notice("warn", `No answer from the agent on ${someOf(silent.map((it) => it.node))}.`,
    h("details", null, h("summary", null, `The error of ${silent[0].node}`), silent[0].error));
}

export function draw(world) {
  const agents = new Map(world.agents.forbidden ? [] : world.agents.items.map((agent) => [agent.node, agent]));
  // Someone who may ask the agents still sees their nodes without the right to list those.
  const byAgents = world.nodes.forbidden && !world.agents.forbidden;
  const nodes = byAgents ? [...agents.keys()].map((name) => ({ name })) : world.nodes.items;
  const items = nodes.map((node) => ({ ...node, agent: agents.get(node.name) })).map((node) => ({ ...node, rank: rank(node) }));
  items.sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || byName(a.name, b.name));
  const columns = [["Node", "node"], ["Mode", "mode"], ["Memory", "room"], ["PIDs", "room"], ["Disk", "room"], "Would go next", ["Maintenance", "narrow"]];
  return [
    items.length > 0 && [agentNotices(world), refusals([world.drainRefusal])],
    listing(world, {
      shelf: byAgents ? world.agents : world.nodes,
      what: "nodes",
      needs: "a role with list and watch on nodes",
      items,
      drawn: (node) => row(node, world),
      join: (rows) => table(columns, rows, "fixed nodes"),
      none: ["No nodes", "This cluster has none."],
    }),
  ];
}
