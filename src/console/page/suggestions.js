// Open suggestions with their evidence, and what became of the others.

import { Dialog, reasonField } from "./dialog.js";
import { amount, byName, decision, sentence, utc } from "./format.js";
import { freshnessOfPoll } from "./freshness.js";
import { listing } from "./listing.js";
import { silentController } from "./maintenance.js";
import { poll } from "./polling.js";
import { address } from "./route.js";
import { Component, h } from "./vendor/preact.js";
import { actionTag } from "./victims.js";
import { actions, bar, facts, faint, link, nodeLink, notice, offer, refusals, small, table, tag, when } from "./widgets.js";

const NONE = ["Nothing is waiting", "Under a policy with mode: Suggest, agents ask here before a pod is evicted."];
const ENDS = ["Evicted", "KubeletEvicted", "OOMKilled"];
const ENDED = [["Ended", "short"], ["Outcome", "short"], ["Pod", "quarter"], "Decision", "What came of it"];

export const title = "Suggestions";
export const stores = ["suggestions"];
export const count = (cluster) => cluster.suggestions.items.filter((it) => it.undecided).length;

const podOf = (it) => `${it.namespace}/${it.spec.pod.name}`;
const outcome = ({ status }) => (status.phase === "Denied" ? "The pod was not evicted for it." : sentence(status.message ?? status.phase));
const whyOff = (it, cluster) => cluster.whyOff(...stores) ?? it.refusal;

/** A link only if there is a record for it to lead to. */
function podLink(it, cluster) {
  const own = cluster.records.items.filter((record) => record.pod.uid === it.spec.pod.uid);
  const record = own.find((record) => record.suggestion?.uid === it.uid) ?? own[0];
  return record ? link(podOf(it), address("incidents", record.name)) : podOf(it);
}

class Decide extends Component {
  reason = "";

  render({ cluster, uid, approves }) {
    const it = cluster.suggestions.items.find((it) => it.uid === uid);
    const [verb, decided] = approves ? ["Approve", "Approved"] : ["Deny", "Denied"];
    if (!it) return h(Dialog, { cluster, title: `${verb} an eviction` }, notice("plain", cluster.whyOff(...stores) ?? "There is no such suggestion any more."));
    const title = `${verb} the eviction of ${podOf(it)}?`;
    if (!it.undecided) {
      const end = decision(it.status) ?? (it.open ? "It was withdrawn" : outcome(it));
      return h(Dialog, { cluster, title }, notice("warn", `This suggestion waits for no decision any more. ${sentence(end)}`));
    }
    const { namespace, name, spec } = it;
    const check = approves && !it.refusal && poll("weigh", { namespace, name, uid });
    const line = ({ suggestions }) => {
      const now = suggestions.items.find((other) => other.uid === uid);
      return `${decided}: ${podOf(it)}. ${now && !now.undecided && now.status.phase !== "Pending" ? outcome(now) : ""}`;
    };
    const action = {
      text: verb,
      path: "decide",
      body: { namespace, name, uid, decision: decided, reason: this.reason || null },
      off: whyOff(it, cluster) || (check && (!check.data || freshnessOfPoll(check).old) && "The pod and its disruption budgets are being checked."),
      danger: approves,
      then: () => line,
    };
    return h(Dialog, { cluster, title, action },
      h("p", null, approves
        ? `The controller will ${spec.method.toLowerCase()} this pod on ${spec.nodeName}, within the approval limits.`
        : "The pod stays, unless the pressure reaches a level that acts, or the kubelet's."),
      check && check.data?.warnings.map((text) => notice("warn", text)),
      check && check.error && notice("bad", `The check has failed: ${check.error.message}. The console keeps trying.`),
      reasonField(this.reason, (text) => (this.reason = text), { "data-focus": true, "data-confirms": true }));
  }
}

export const decideDialog = (approves) => (cluster, uid) => h(Decide, { key: `${approves} ${uid}`, cluster, uid, approves });

function card(it, cluster) {
  const { spec, status = {}, unit } = it;
  const figure = (name) => unit && spec.evidence && amount(spec.evidence[name], unit);
  const ofLimit = spec.source === "containerLimits";
  const choice = (verb, style) => offer(`${verb}…`, `${verb} ${podOf(it)}`, [verb.toLowerCase(), it.uid], whyOff(it, cluster), style);
  return h("article", { key: it.uid, class: "card" },
    bar(h("h2", null, podLink(it, cluster)), tag(spec.urgency, spec.urgency === "Hard" ? "bad" : "warn"), tag(status.phase),
      it.undecided && actions(choice("Deny"), choice("Approve", "primary"))),
    spec.reason && h("p", null, spec.reason),
    facts([
      ["Node", nodeLink(spec.nodeName)],
      ["Source", spec.source],
      ["Method", spec.method],
      ["Left on the node", !ofLimit && figure("observed")],
      ["Threshold", !ofLimit && figure("threshold")],
      ["The pod held", figure("usage")],
      ["Its request", figure("request")],
      ["Asked", when(it.created)],
      ["Due at its limit", spec.dueAt && utc(spec.dueAt)],
    ]),
    status.decision && h("p", null, h("strong", null, decision(status))),
    status.message && h("p", { class: "faint" }, sentence(status.message)));
}

/** A pod that was spared here may have been taken later. */
function aftermath({ spec, status, created }, cluster) {
  const isEnd = (it) => it.pod.uid === spec.pod.uid && ENDS.includes(it.action) && Date.parse(it.time) >= Date.parse(created);
  const end = status.phase !== "Evicted" && cluster.records.items.findLast(isEnd);
  return end && h("div", null, "Afterwards: ", actionTag(end.action), when(end.time));
}

const row = (it, cluster) => ({
  key: it.uid,
  cells: [
    when(it.status.finishedAt ?? it.created),
    actionTag(it.status.phase),
    [h("strong", null, podLink(it, cluster)), small(`${it.spec.source} on ${it.spec.nodeName}`)],
    decision(it.status) ?? faint("Nobody decided."),
    [outcome(it), aftermath(it, cluster)],
  ],
});

function join(drawn, items, isAnyOpen) {
  const rows = drawn.filter((_, index) => !items[index].open);
  return [
    refusals(items.map((it) => it.refusal)).slice(0, 3),
    !isAnyOpen && notice("plain", NONE.join(". ")),
    drawn.filter((_, index) => items[index].open),
    rows.length > 0 && [h("h3", null, "Decided or ended"), table(ENDED, rows, "fixed")],
  ];
}

export function draw(cluster) {
  const { items } = cluster.suggestions;
  const rank = (it) => `${+!it.undecided} ${it.spec.urgency} ${it.created} ${it.uid}`;
  const open = items.filter((it) => it.open).sort((a, b) => byName(rank(a), rank(b)));
  return [
    silentController(cluster),
    listing(cluster, {
      store: cluster.suggestions,
      what: "suggestions",
      needs: "the role bailiff-approver, or another with list on evictionsuggestions",
      namespaced: true,
      items: [...open, ...items.filter((it) => !it.open)],
      drawn: (it) => (it.open ? card(it, cluster) : row(it, cluster)),
      join: (drawn, shown) => join(drawn, shown, open.length > 0 || cluster.freshness(cluster.suggestions).old),
      none: NONE,
    }),
  ];
}
