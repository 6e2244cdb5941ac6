// One node: its policy, its past as a chart, and its pods in the order in which they would go.

import { chart, podColour, threshold } from "./chart.js";
import { amount, podName, sentence, span, utc } from "./format.js";
import { freshnessOfPoll } from "./freshness.js";
import { agentNotices, drainOffer, nodeTags } from "./nodes.js";
import { poll } from "./polling.js";
import { address, amended, replace, route } from "./route.js";
import { h } from "./vendor/preact.js";
import { victimTable } from "./victims.js";
import { actions, aged, bar, card, empty, facts, faint, gauge, link, modeTag, notice, refusals, small, table, tag, whole } from "./widgets.js";

const SPANS = { "15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400 };
/** A recording has up to 4 MiB, so it is fetched less often than the figures. */
const CHART_EVERY = 15_000;
const NEWEST_VICTIMS = 5;

export const section = "nodes";
export { stores } from "./nodes.js";

const seconds = (time) => Date.parse(time) / 1000;

function curves(timeline, own) {
  const marks = timeline.victims.map((it) => ({ time: seconds(it.time), label: `${it.pod.name} (${it.mode === "Enforce" ? it.kind : it.mode})` }));
  const shared = { times: timeline.times.map(seconds), unit: own.unit, marks, version: own };
  const hasValues = (curve) => curve.values.some((it) => it != null);
  const room = [{ label: "Room", values: own.available, colour: "accent", fill: true }, threshold("Soft", own.soft), threshold("Hard", own.hard)];
  const users = [
    ...own.pods.map((pod, index) => ({ label: podName(pod), values: pod.usage, colour: podColour(index) })),
    { label: "Outside the pods", values: own.host, colour: "faint", dash: [3, 4] },
  ].filter(hasValues);
  return [
    chart("Room left, against the thresholds", { ...shared, curves: room.filter(hasValues) }),
    own.pods.length > 0 ? chart("The pods that grew most", { ...shared, curves: users }) : h("p", { class: "faint" }, "No pod grew in this time."),
  ];
}

function past(node) {
  const { params } = route();
  const since = Object.hasOwn(SPANS, params.since) ? params.since : "1h";
  const source = poll("timeline", { node, seconds: SPANS[since] }, { every: CHART_EVERY });
  const { data, error } = source;
  const signals = data?.signals ?? [];
  // With a part of a name, such as `pid`, it is the tightest signal of that kind.
  const own = signals.find((it) => it.signal === params.signal) ?? signals.find((it) => it.signal.toLowerCase().includes(params.signal)) ?? signals[0];
  const choose = (event) => replace(amended({ signal: event.target.value }));
  return card(null,
    bar(h("h3", null, "Over time"),
      own && h("select", { "aria-label": "Signal", value: own.signal, onChange: choose }, signals.map((it) => it.signal).sort().map((it) => h("option", { key: it, value: it }, it))),
      actions(h("nav", { class: "choice", "aria-label": "Time span" }, Object.keys(SPANS).map((it) => link(it, amended({ since: it }), { "aria-current": it === since }))))),
    !data ? (error ? notice("warn", `No chart: ${error.message}`) : h("p", { class: "working" }, "Fetching the recording…"))
      : aged("This chart is", freshnessOfPoll(source, 2 * CHART_EVERY),
        data.warnings.map((text) => notice("warn", sentence(text))),
        own && data.times.length > 1 ? curves(data, own) : h("p", null, "The agent has only just begun its recording."),
        h("p", { class: "faint" }, `Recorded from ${utc(data.from)} to ${utc(data.until)}, and fetched ${span(source.age)} ago. Drag to zoom; double-click to go back.`)));
}

function alarms({ victims, throttles, warnings, plugins }) {
  return [
    victims.map((it) => notice("bad", `Chosen in ${it.mode}: `, link(podName(it), address("incidents", it.uid)), `. At that moment: ${it.reason}`, it.blocked && small(`Blocked: ${it.blocked}`))),
    throttles.map((it) => notice("bad", `Throttled for ${it.seconds} s: ${podName(it)}. ${it.reason}`)),
    plugins.filter((it) => it.problem).map((it) => notice("bad", `Plugin ${it.name ?? it.socket}: ${it.problem}`)),
    warnings.map((text) => notice("warn", sentence(text))),
  ];
}

const summary = ({ report, worst }) => card(null, facts([
  ...["Memory", "PIDs", "Disk"].map((name, index) => [name, gauge(worst[index])]),
  ["Policy", report.policy ?? "the built-in defaults"],
  ["Mode", modeTag(report.mode, report.pausedBy.length > 0)],
  ["Paused by", report.pausedBy.length > 0 ? report.pausedBy.join(", ") : faint("no pause")],
  [`Next at the ${report.next?.level.toLowerCase()} threshold of ${report.next?.signal}`, report.next?.verdict],
]));

function tables({ gauges, report: { pods, containerLimits } }) {
  const limit = (it) => ({
    key: `${it.uid} ${it.container}`,
    cells: [podName(it), it.container ?? "(whole pod)", amount(it.memory), amount(it.limit), span(it.secondsLeft * 1000), it.verdict],
  });
  const pod = (it) => ({
    key: it.uid,
    cells: [[it.next && tag("next", "bad"), podName(it)], whole(it.priority), whole(amount(it.usage.memory)), whole(amount(it.memoryRequest)), it.why],
  });
  const level = (it) => ({
    key: `${it.signal} ${it.level}`,
    cells: [it.signal, whole(`${it.level} at ${amount(it.threshold, it.unit)}`), gauge(it), modeTag(it.mode), it.method],
  });
  return [
    containerLimits.length > 0 && [h("h3", null, "Growing towards their limits"), table(["Pod", "Container", "Memory", "Limit", "Time left", "Verdict"], containerLimits.map(limit))],
    h("h3", null, "Pods, in the order in which they would go"),
    table([["Pod", "third"], "Priority", "Memory", "Request", "Why"], pods.map(pod)),
    h("h3", null, "Thresholds"),
    table(["Signal", "Threshold", ["Room", "room"], "Mode", "Method"], gauges.map(level)),
  ];
}

export function draw(cluster, name) {
  const node = cluster.nodes.items.find((it) => it.name === name);
  const hasAgent = !cluster.agents.forbidden && cluster.agents.items.some((it) => it.node === name);
  const source = hasAgent && poll("explain", { node: name });
  const freshness = source && freshnessOfPoll(source);
  const records = cluster.records.items.filter((it) => it.nodeName === name);
  const isGone = !node && cluster.nodes.loaded;
  const figures = () => {
    if (source.data) return aged("These figures are", freshness, summary(source.data), alarms(source.data.report));
    if (source.error) return notice("bad", `No report: ${source.error.message}`);
    if (cluster.agents.forbidden) return agentNotices(cluster);
    if (source || !cluster.agents.loaded) return h("p", { class: "working" }, "Asking the agent…");
    return isGone ? empty("There is no such node", "It may have been deleted.") : empty("This node has no agent", "So there are no figures and no chart.");
  };
  return [
    bar(h("h2", { class: "title" }, name), node && nodeTags(node), node && actions(drainOffer(name, cluster))),
    refusals([cluster.drainRefusal]),
    h("div", { class: "stack" }, figures()),
    hasAgent && past(name),
    records.length > 0 && [
      bar(h("h3", null, "Victims"), records.length > NEWEST_VICTIMS && link("See all", address("victims", undefined, { q: name }))),
      victimTable(records.slice(0, NEWEST_VICTIMS), cluster),
    ],
    source.data && h("div", { class: freshness.old ? "stack old" : "stack" }, tables(source.data)),
  ];
}
