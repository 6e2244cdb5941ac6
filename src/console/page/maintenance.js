// Follows and ends drains.

import { Dialog } from "./dialog.js";
import { byName, podName, sentence, span, utc } from "./format.js";
import { listing } from "./listing.js";
import { h } from "./vendor/preact.js";
import { actions, bar, bullets, facts, nodeLink, notice, offer, refusals, small, table, tag, track, when } from "./widgets.js";

export const OPTIONS = {
  deleteEmptyDirData: "Lose emptyDir data",
  force: "Remove pods that nothing replaces",
  surge: "Start a second replica first",
  disableEviction: "Ignore disruption budgets",
};
/** The dialog's words for a field of the spec, if it has that option. */
export const optionFor = (field) => OPTIONS[field.replace("drain.", "")];

const FLAGS = {
  deadline: "--deadline",
  "drain.ignoreDaemonSets": "--ignore-daemonsets",
  "drain.podSelector": "--pod-selector",
  "drain.skipWaitForDeleteTimeout": "--skip-wait-for-delete-timeout",
};
const STAGES = {
  Refused: "Needs an option",
  Unconfirmed: "Drained, not confirmed",
  DryRun: "Dry run",
  LeftToKarpenter: "Left to Karpenter",
  CordonRefused: "Cordon refused",
  TimedOut: "Timed out",
  DetachTimedOut: "Volumes still attached",
  NodeNotFound: "Node not found",
};

export const title = "Maintenance";
export const stores = ["maintenances", "nodes"];
export const count = (cluster) => cluster.maintenances.items.length;
export const holders = (cluster, node) => cluster.maintenances.items.filter((it) => it.spec.nodeName === node);

/** Green only while the status, the node and the controller all say so now. */
export function stage(it, cluster) {
  const { phase, conditions: [condition] = [], observedGeneration } = it.status ?? {};
  const isOpen = () => cluster.nodes.items.find((node) => node.name === it.spec.nodeName)?.cordoned === false;
  const named = STAGES[condition?.reason] ?? condition?.reason;
  const [text, tone] = it.deleting ? ["Handing back", ""]
    : !condition || observedGeneration !== it.generation ? ["Waiting for the controller", ""]
    : phase === "Succeeded" && isOpen() ? ["Not cordoned any more", "bad"]
    : cluster.controllerSilent ? [`Last reported: ${named}`, ""]
    : condition.reason === "Unconfirmed" || condition.reason === "Blocked" ? [named, "warn"]
    : condition.reason.endsWith("Refused") ? [named, "bad"]
    : [named, { Running: "near", Succeeded: "good", Failed: "bad" }[phase]];
  const { old, age } = cluster.freshnessOf(...stores);
  return old ? { text: `Unknown (${span(age)} ago: ${text})`, tone: "" } : { text, tone };
}

/** The status line of a drain that was just filed. It follows the drain, and goes with it. */
export function started({ uid, generation }, nodeName) {
  let wasSeen = false;
  return (cluster) => {
    const it = cluster.maintenances.items.find((it) => it.uid === uid && it.generation >= generation);
    wasSeen ||= Boolean(it);
    return it ? `${nodeName}: ${stage(it, cluster).text}` : !wasSeen && `The drain of ${nodeName} was filed.`;
  };
}

export function changeOffer(it, cluster) {
  const { nodeName, drain } = it.spec;
  const [text, label] = drain?.enabled === false ? ["Drain…", `Drain ${nodeName}`] : ["Change options…", `Change options of the drain of ${nodeName}`];
  return !it.deleting && !it.interruption && offer(text, label, ["change", it.uid], cluster.whyOff(...stores) ?? it.changeRefusal);
}

export const endOffer = (it, cluster) =>
  !it.deleting && !it.interruption && offer("End…", `End the maintenance of ${it.spec.nodeName}`, ["end", it.uid], cluster.whyOff(...stores) ?? it.endRefusal);

export function endDialog(cluster, uid) {
  const it = cluster.maintenances.items.find((it) => it.uid === uid && !it.deleting && !it.interruption);
  const key = `end ${uid}`;
  if (!it) return h(Dialog, { key, cluster, title: "End the maintenance" }, notice("plain", cluster.whyOff("maintenances") ?? "This maintenance has ended."));
  const { nodeName } = it.spec;
  const line = ({ maintenances }) =>
    maintenances.items.some((other) => other.uid === uid) ? `${nodeName}: Handing back` : `The maintenance of ${nodeName} has ended.`;
  const action = { text: "End maintenance", path: "end", body: { name: it.name, uid }, off: cluster.whyOff(...stores) ?? it.endRefusal, then: () => line };
  return h(Dialog, { key, cluster, title: `End the maintenance of ${nodeName}?`, action },
    h("p", null, "No more pods are evicted. The node takes pods again, unless someone else has cordoned it too."));
}

function remedy(field, { interruption, spec }) {
  if (!field || interruption) return;
  if (field === "drain.surge") return `Change the options, and untick “${OPTIONS.surge}”.`;
  if (field === "drain.disableEviction") return `The drain waits. To remove the pod all the same, change the options and tick “${optionFor(field)}”.`;
  if (optionFor(field)) return `No pod leaves until you change the options and tick “${optionFor(field)}”.`;
  return `The console has no option for this. bailiff drain ${spec.nodeName} has ${FLAGS[field] ?? field}.`;
}

function allowed({ drain = {}, podOptions = [] }) {
  return Object.entries(OPTIONS).map(([name, text]) => {
    const pods = podOptions.filter((it) => it[name]).map((it) => it.pod ?? it.uid);
    return [text, drain[name] ? "for every pod" : pods.length > 0 && pods.join(", ")];
  });
}

function card(it, cluster) {
  const { spec } = it;
  const { conditions = [], progress = {}, pods = [], blockers = [], warnings = [] } = it.status ?? {};
  const { total = 0, gone = 0 } = progress;
  const moving = pods.filter((pod) => pod.state !== "Gone" && pod.state !== "Blocked");
  const { text, tone } = stage(it, cluster);
  const message = conditions[0]?.message;
  return h("article", { key: it.uid, class: "card" },
    bar(h("h2", null, nodeLink(spec.nodeName)), tag(text, tone), actions(changeOffer(it, cluster), endOffer(it, cluster))),
    it.interruption && h("p", { class: "faint" }, "The cloud is taking this node back. To stop the drain all the same, run bailiff pause."),
    blockers.length === 0 && message && message !== "drained" && h("p", null, sentence(message)),
    total > 0 && h("div", null, `${gone} of ${total} pods gone`, track(gone / total)),
    blockers.map((blocker) => notice("warn", `${blocker.pod}: ${blocker.reason}`, small(remedy(blocker.clearedBy, it)))),
    moving.length > 0 && table([["Pod", "third"], ["State", "narrow"], "Waits for"],
      moving.map((pod) => ({ key: pod.uid, cells: [podName(pod), pod.state, pod.message] })), "fixed"),
    warnings.length > 0 && h("div", { class: "faint" }, "Notes of the drain:", bullets(warnings.map(sentence))),
    facts([["Filed", when(it.created)], ["Confirmed by", it.confirmedBy], ["Reason", spec.reason], ["Deadline", spec.deadline && utc(spec.deadline)], ...allowed(spec)]));
}

export const silentController = (cluster) =>
  cluster.controllerSilent && notice("bad", "No controller is at work. Drains and approvals do not move on, and what they report may be out of date.");

export function draw(cluster) {
  const { items } = cluster.maintenances;
  const rank = (it) => `${+(it.status?.phase === "Pending")} ${it.created} ${it.name}`;
  return [
    silentController(cluster),
    refusals(items.flatMap((it) => [it.changeRefusal, it.endRefusal])),
    listing(cluster, {
      store: cluster.maintenances,
      what: "maintenances",
      needs: "a role with list and watch on nodemaintenances",
      items: items.toSorted((a, b) => byName(rank(a), rank(b))),
      drawn: (it) => card(it, cluster),
      join: (cards) => cards,
      none: ["No node is in maintenance", "Choose Drain beside a node, to see what would happen before anything does."],
    }),
  ];
}
