// The newest records. Each leads to its incident.

import { decision, podName, sentence } from "./format.js";
import { listing } from "./listing.js";
import { address } from "./route.js";
import { h } from "./vendor/preact.js";
import { link, nodeLink, small, table, tag, when } from "./widgets.js";

const ACTIONS = {
  WouldEvict: ["Dry run", ""],
  Suggested: ["Suggested", "warn"],
  Evicted: ["Evicted", "near"],
  KubeletEvicted: ["Evicted by the kubelet", "bad"],
  OOMKilled: ["OOM-killed", "bad"],
  Failed: ["Failed", "bad"],
};
const COLUMNS = [["When", "short"], ["What", "what"], ["Pod", "quarter"], ["Node", "narrow"], "Why"];

export const title = "Victims";
export const stores = ["records"];
export const count = (cluster) => cluster.records.total;
export const actionTag = (action) => tag(...(ACTIONS[action] ?? [action]));
export const recordsNeed = (cluster) => `list on evictionrecords in ${cluster.namespace}, or the role view in a pod's namespace`;

/** A record of 0.1.0 does not name its suggestion, which is then the pod's that was filed nearest in time. */
function suggestionOf(record, cluster) {
  const distance = (it) => Math.abs(Date.parse(it.created) - Date.parse(record.time));
  const isIts = (it) => (record.suggestion ? it.uid === record.suggestion.uid : it.spec.pod.uid === record.pod.uid);
  return cluster.suggestions.items.filter(isIts).sort((a, b) => distance(a) - distance(b))[0];
}

function row(it, cluster) {
  const live = it.action === "Suggested" ? suggestionOf(it, cluster) : undefined;
  const action = it.action !== "Suggested" ? it.action : live && !live.open ? live.status.phase : (it.outcome ?? it.action);
  const answer = live?.status ?? it.suggestion;
  const decided = decision(answer);
  const end = ["Expired", "Withdrawn", "Failed"].includes(action) && answer?.message;
  return {
    key: it.name,
    cells: [
      when(it.time),
      [actionTag(action), it.disruptionBudget === "Blocks" && small("its PDB would block"), live?.undecided && small(link("waits for a decision", address("suggestions", undefined, { q: podName(it.pod) })))],
      [h("strong", null, link(podName(it.pod), address("incidents", it.name))), it.pod.workload && small(it.pod.workload)],
      nodeLink(it.nodeName),
      [decided && h("p", null, h("strong", null, decided)), end && h("p", null, h("strong", null, sentence(end))), it.reason, small(it.source)],
    ],
  };
}

export const victimTable = (records, cluster) => table(COLUMNS, records.map((it) => row(it, cluster)), "fixed");

export const draw = (cluster) =>
  listing(cluster, {
    store: cluster.records,
    what: "records",
    needs: recordsNeed(cluster),
    namespaced: true,
    items: cluster.records.items,
    drawn: (it) => row(it, cluster),
    join: (rows) => table(COLUMNS, rows, "fixed"),
    none: ["No victims yet", "A pod shows here once bailiff evicts it or would have, or once the kubelet or the kernel ends it."],
  });
