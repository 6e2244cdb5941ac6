// Previews a drain, and starts it or changes its options.

import { Dialog, reasonField } from "./dialog.js";
import { count, podName, sentence, span, utc } from "./format.js";
import { OLD_AFTER, freshnessOfPoll } from "./freshness.js";
import { OPTIONS, changeOffer, holders, optionFor, stage, started } from "./maintenance.js";
import { poll, redraw } from "./polling.js";
import { address } from "./route.js";
import { Component, h } from "./vendor/preact.js";
import { aged, bar, bullets, button, link, notice, small, table, tag } from "./widgets.js";

const GROUPS = {
  Refuses: ["Must be cleared first", "No pod leaves the node until each of these is allowed to.", "needs an option", "bad"],
  Blocks: ["The drain waits for these", "You can start without clearing them. The other pods leave meanwhile.", "waits", "warn"],
  Leaves: ["These leave", undefined, "leaves", "good"],
  Stays: ["These stay", undefined, "stays", ""],
};

/** For each kind of effect: its heading, and for a harm its short form. */
const EFFECTS = {
  Lost: ["Lost for good, since nothing replaces them", "lost for good"],
  DataLost: ["Their emptyDir data is lost for good", "data lost"],
  BudgetIgnored: ["Deleted, whatever their disruption budgets say", "budget ignored"],
  NoRoom: ["No other node has room for their replacements", "no room"],
  Outage: ["No Ready pod until a replacement has started", "outage"],
  Leaves: ["Have to leave the node"],
  Waits: ["The drain has to wait"],
  StartsAtOnce: ["The drain does not have to wait"],
  Node: ["Another node has taken this name"],
  Maintenance: ["Someone else has changed this drain"],
};
const isHarm = (effect) => EFFECTS[effect.kind].length > 1;
const byKind = (effects) => Object.entries(Object.groupBy(effects, (it) => it.kind));
const listed = (effects) =>
  bullets(byKind(effects).map(([kind, own]) => [`${EFFECTS[kind][0]}: `, h("strong", null, own.map((it) => it.subject).join(", "))]));

function row(pod, effects) {
  const [, , word, tone] = GROUPS[pod.outcome];
  const harms = effects.filter((it) => it.subject === podName(pod) && isHarm(it));
  const needed = pod.outcome === "Refuses" && pod.clearedBy.map(optionFor).filter(Boolean);
  return {
    key: pod.uid,
    cells: [
      podName(pod),
      pod.outcome === "Leaves" && harms.length > 0 ? harms.map((it) => tag(EFFECTS[it.kind][1], it.kind === "NoRoom" ? "warn" : "bad")) : tag(word, tone),
      [
        sentence(pod.reason),
        pod.lost && !pod.reason.includes("lost for good") && " It would be lost for good.",
        needed?.length > 0 && small(h("strong", null, `To allow that, tick ${needed.map((it) => `“${it}”`).join(" and ")}.`)),
      ],
    ],
  };
}

function groups(pods, effects) {
  if (!pods.length) return h("p", null, "The node has no pods.");
  return Object.entries(GROUPS).map(([outcome, [title, hint]]) => {
    const own = pods.filter((pod) => pod.outcome === outcome);
    return own.length > 0 && h("section", { key: outcome, class: "group", "aria-label": title },
      h("h3", null, `${title} (${own.length})`),
      hint && h("p", { class: "faint" }, hint),
      table([["Pod", "third"], ["Outcome", "narrow"], "Why"], own.map((pod) => row(pod, effects)), "fixed"));
  });
}

function forecast({ spec, pods, effects, delay, doubt, surveyAgeMs }) {
  const harms = effects.filter(isHarm);
  const forAll = Object.keys(OPTIONS).filter((name) => name !== "surge" && spec.drain[name]);
  return [
    harms.length > 0 && notice("bad", h("strong", null, "If this drain runs:"), listed(harms)),
    delay && notice("warn", `The drain will ${delay.startsWith("queued") ? "queue" : "wait"}. It is ${delay}.`),
    doubt && notice("plain", `It is not known whether the drain will queue: ${doubt}.`),
    spec.deadline && notice("warn", `This drain has the deadline ${utc(spec.deadline)}. Then every pod is removed, whatever the options say.`),
    forAll.map((name) => notice("warn", `“${OPTIONS[name]}” was given outside the console, and also holds for pods that arrive later.`)),
    surveyAgeMs > OLD_AFTER && notice("plain", `The node's list of pods is current. The rest was read ${span(surveyAgeMs)} ago, and is read again when you confirm.`),
    groups(pods, effects),
  ];
}

/** `existing` is the maintenance whose options are to be changed. */
class Plan extends Component {
  /** Until the user ticks one, the console says which are in force. */
  options;
  reason = this.props.existing?.spec.reason ?? "";
  /** The keys of the effects that the user has had in front of them, and the poll that they came from. */
  seen = {};

  render({ cluster, nodeName, existing, off }) {
    const request = { nodeName, maintenance: existing?.uid, options: this.options };
    const preview = poll("propose", request, { limit: 150_000 });
    const { data } = preview;
    const accept = () => (this.seen = { preview, keys: new Set(data.effects.map((it) => it.key)) });
    if (data && this.seen.preview !== preview) accept();
    const news = data?.effects.filter((it) => !this.seen.keys.has(it.key)) ?? [];
    const freshness = freshnessOfPoll(preview, OLD_AFTER + (data?.surveyTookMs ?? 0));
    const harms = data?.effects.filter(isHarm) ?? [];
    const starts = !existing || existing.spec.drain?.enabled === false;
    const refused = data?.pods.filter((pod) => pod.outcome === "Refuses").length;
    const options = this.options ?? data?.options ?? (existing ? undefined : {});
    const tick = (name) => (event) => ((this.options = { ...options, [name]: event.target.checked }), redraw());
    const option = ([name, text]) =>
      h("label", { key: name }, h("input", { type: "checkbox", name, checked: Boolean(options?.[name]), disabled: !options, onChange: tick(name) }), text);
    const action = {
      text: starts ? "Start the drain" : "Change the drain",
      path: "confirm",
      body: { ...request, options, reason: this.reason || null, confirmed: [...(this.seen.keys ?? [])] },
      off: off
        || (!data && "There is no preview yet.")
        || (freshness.old && "The preview is out of date.")
        || (news.length > 0 && "The node has changed. Read what is new first.")
        || (starts && refused > 0 && `No pod would leave: ${count(refused, "pod")} must be cleared first.`),
      note: harms.length > 0 && `You confirm: ${byKind(harms).map(([kind, own]) => `${EFFECTS[kind][1]} (${own.length})`).join(", ")}.`,
      danger: harms.length > 0,
      extraTime: 2 * (data?.surveyTookMs ?? 0),
      goTo: "maintenance",
      then: (filed) => started(filed, nodeName),
    };
    return h(Dialog, { cluster, title: starts ? `Drain ${nodeName}` : `Change the drain of ${nodeName}`, wide: true, action },
      news.length > 0 && h("div", { class: "pinned", role: "alert" }, notice("warn",
        h("strong", null, "New since you opened this preview:"),
        listed(news),
        button("I have read this", () => (accept(), redraw())))),
      h("div", { class: "options" }, Object.entries(OPTIONS).map(option),
        small("A tick allows a loss only for the pods listed here. A pod that arrives later is evicted only if it needs no option.")),
      reasonField(this.reason, (text) => (this.reason = text)),
      data ? aged("This preview is", freshness, forecast(data))
        : preview.error ? notice("bad", `No preview: ${preview.error.message}. The console keeps trying.`)
        : h("p", { class: "working" }, "Working out what would happen…"));
  }
}

/** One component for both, so that an action's outcome stays on show when the node's state changes under it. */
class Drain extends Plan {
  render({ cluster, nodeName }) {
    const [held] = holders(cluster, nodeName);
    const title = `Drain ${nodeName}`;
    if (held) {
      return h(Dialog, { cluster, title },
        notice("warn", `${nodeName} is in maintenance already: ${stage(held, cluster).text}.`),
        bar(changeOffer(held, cluster), link("See the maintenance", address("maintenance", undefined, { q: nodeName }))));
    }
    if (cluster.drainRefusal) return h(Dialog, { cluster, title }, notice("plain", cluster.drainRefusal));
    return super.render({ cluster, nodeName, off: cluster.whyOff("nodes", "maintenances") });
  }
}

export const drainDialog = (cluster, nodeName) => h(Drain, { key: `drain ${nodeName}`, cluster, nodeName });

export function changeDialog(cluster, uid) {
  const existing = cluster.maintenances.items.find((it) => it.uid === uid && !it.deleting);
  if (!existing || existing.changeRefusal) {
    const why = existing?.changeRefusal ?? cluster.whyOff("maintenances") ?? "This maintenance has ended.";
    return h(Dialog, { cluster, title: "Change the drain" }, notice("plain", why));
  }
  const off = cluster.whyOff("nodes", "maintenances");
  return h(Plan, { key: `change ${uid}`, cluster, nodeName: existing.spec.nodeName, existing, off });
}
