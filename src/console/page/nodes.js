// Each node's headroom, and who would go next.

import { plan } from "./maintenance.js";
import { amount, button, call, dialog, el, listing, notice, show, small, table, tag, track, whole } from "./parts.js";

const REFRESH_MS = 2000;
const MODE_TONES = { Enforce: "good", Suggest: "warn" };

export const count = (state) => state.nodes.items.length;

/** The bar shows what is in use, and the mark where the threshold lies. */
function gauge(it) {
  if (!it) return "–";
  const tone = it.headroom < 0 ? "bad" : it.ratio < 0.5 ? "warn" : "";
  const room = amount(Math.abs(it.headroom), it.unit);
  const title = `${it.signal}: ${it.level.toLowerCase()} threshold ${amount(it.threshold, it.unit)}`;
  const mark = 1 - it.threshold / it.capacity;
  return el("div", { class: `gauge ${tone}`, title },
    `${room} ${it.headroom < 0 ? "past" : "to"} ${it.level.toLowerCase()}`,
    track(mark - it.headroom / it.capacity, mark));
}

/** Coarse, so that calm nodes keep their order. */
function urgency({ agent }) {
  const least = Math.min(...(agent?.gauges ?? []).map((it) => it?.ratio ?? Infinity));
  if (least < 2) return Math.floor(least * 4);
  return agent?.error ? 8 : agent ? 9 : 10;
}

function row({ name, ready, cordoned, agent }) {
  const silence = !agent ? "no agent" : agent.error ? `no answer: ${agent.error}` : "asking…";
  return [
    [
      button(name, `node ${name}`, () => explain(name), { class: "link" }),
      el("div", null,
        !ready && tag("not ready", "bad"),
        cordoned && tag("cordoned", "warn"),
        agent?.throttled?.length > 0 && tag(`${agent.throttled.length} throttled`, "bad"),
        agent?.warnings > 0 && tag(agent.warnings > 1 ? `${agent.warnings} warnings` : "1 warning", "warn")),
    ],
    agent?.mode ? [tag(agent.paused ? "Paused" : agent.mode, MODE_TONES[agent.mode]), small(whole(agent.policy ?? "defaults"))] : "–",
    ...(agent?.gauges ?? [null, null, null]).map(gauge),
    agent?.named?.length
      ? [tag("named", "bad"), agent.named.join(", "), agent.next && small(`then ${agent.next}`)]
      : (agent?.next ?? el("span", { class: "faint" }, agent?.mode ? "no reading" : silence)),
    button("Drain…", `drain ${name}`, () => plan(name), { "aria-label": `Drain ${name}` }),
  ];
}

export function draw(state, view) {
  const agents = new Map(state.agents.items.map((agent) => [agent.node, agent]));
  const items = state.nodes.items.map((node) => ({ ...node, agent: agents.get(node.name) }));
  items.sort((a, b) => urgency(a) - urgency(b) || a.name.localeCompare(b.name, "en", { numeric: true }));
  const { error, loaded } = state.agents;
  const absent = `There is no agent in the namespace ${state.namespace}. If bailiff is installed elsewhere, start the console with -n.`;
  return [
    !state.nodes.error && (error ? notice("bad", `Cannot list the agents: ${error}`) : loaded && !agents.size && notice("warn", absent)),
    listing({
      shelf: state.nodes,
      what: "nodes",
      items,
      words: ({ name, agent }) => [name, agent?.policy, agent?.mode, agent?.named, agent?.throttled, agent?.next],
      none: ["No nodes", "This cluster has none."],
      draw: (nodes) => table(["Node", "Mode", "Memory", "PIDs", "Disk", "Would go next", "Maintenance"], nodes.map(row)),
    }, view),
  ];
}

function details({ gauges, report }) {
  const { next, victims, throttles, containerLimits, warnings, pods } = report;
  const plugins = report.plugins.filter((plugin) => plugin.problem);
  return [
    warnings.map((text) => notice("warn", text)),
    plugins.map((it) => notice("bad", `Plugin ${it.name ?? it.socket}: ${it.problem}`)),
    throttles.map((it) => notice("bad", `Throttled for ${it.seconds} s: ${it.namespace}/${it.name}. ${it.reason}`)),
    containerLimits.length > 0 && table(["Growing", "Container", "Memory", "Limit", "Time left", "Verdict"], containerLimits.map((it) => [
      `${it.namespace}/${it.name}`, it.container ?? "(whole pod)", amount(it.memory), amount(it.limit), whole(`${it.secondsLeft} s`), it.verdict,
    ])),
    victims.map((it) => notice("warn", `Named in ${it.mode}: ${it.namespace}/${it.name}. ${it.reason}`, it.blocked && ` Blocked: ${it.blocked}`)),
    next && el("h3", null, `Next at the ${next.level.toLowerCase()} threshold of ${next.signal}: ${next.verdict}`),
    table(["Pod", "Priority", "Memory", "Request", "Why"], pods.map((pod) => [
      [pod.next && tag("next", "bad"), `${pod.namespace}/${pod.name}`],
      whole(pod.priority), amount(pod.usage.memory), amount(pod.memoryRequest), pod.why,
    ])),
    table(["Signal", "Threshold", "Headroom", "Mode", "Method"], gauges.map((it) => [
      it.signal, whole(`${it.level} at ${amount(it.threshold, it.unit)}`), gauge(it), it.mode, it.method,
    ])),
  ];
}

async function explain(node) {
  const body = el("div", { class: "stack" }, "Asking the agent…");
  const { box } = dialog({ title: node, body, wide: true });
  while (box.open) {
    show(body, await call("explain", { node }).then(details, (error) => notice("bad", `No report: ${error.message}`)));
    await new Promise((done) => setTimeout(done, REFRESH_MS));
  }
}
