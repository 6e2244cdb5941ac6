// What happened to one pod and why: the story of `bailiff incident`, with its curves.

import { chart, podColour, threshold } from "./chart.js";
import { podName, utc } from "./format.js";
import { freshnessOfPoll } from "./freshness.js";
import { absence } from "./listing.js";
import { poll } from "./polling.js";
import { address } from "./route.js";
import { h } from "./vendor/preact.js";
import { actionTag, recordsNeed } from "./victims.js";
import { actions, aged, bar, card, empty, link, nodeLink, notice, table, whole } from "./widgets.js";

export const section = "victims";
export const stores = ["records"];

/** Every curve of a picture ends at its time, and the room afterwards goes on from there. */
function charts({ picture, after, record }, unit) {
  const pods = [picture.victim, ...(picture.candidates ?? [])];
  const length = Math.max(picture.room.length, ...pods.map((it) => it.usage.length));
  const end = Date.parse(picture.time) / 1000;
  const more = after ? Date.parse(after.time) / 1000 - end : 0;
  const later = more > 0 ? after.room : [];
  const times = [
    ...Array.from({ length }, (_, index) => end - ((length - 1 - index) * picture.stepMillis) / 1000),
    ...later.map((_, index) => end + (more * (index + 1)) / later.length),
  ];
  if (times.length < 2) return;
  const placed = (values, tail = []) => times.map((_, index) => (index < length ? values[index - length + values.length] : tail[index - length]) ?? null);
  const level = (value) => times.map(() => value);
  const shared = { times, unit, rest: length - 1, marks: [{ time: end, label: picture.victim.name }], version: `${record} ${times.length}` };
  const { limit, request } = picture.victim;
  const room = [
    { label: "Room", values: placed(picture.room, later), colour: "accent", fill: true },
    ...(picture.policy.levels ?? []).map((it) => threshold(it.level, level(it.threshold))),
  ];
  const usage = [
    ...pods.map((pod, index) => ({ label: podName(pod), values: placed(pod.usage), colour: podColour(index), fill: index === 0 })),
    limit != null && { label: "Its limit", values: level(limit), colour: "bad", dash: [8, 4] },
    request > 0 && { label: "Its request", values: level(request), colour: "faint", dash: [3, 4] },
  ];
  return h("div", { class: "pair" },
    picture.room.length > 0 && card(null, chart(`Room left on the node (${picture.signal})`, { ...shared, curves: room })),
    card(null, chart(pods.length > 1 ? "The pod and the next candidates" : "The pod", { ...shared, curves: usage.filter(Boolean) })));
}

function story({ incident, unit }, cluster) {
  const { pod, action, node, summary, sections, timeline, picture } = incident;
  const waits = cluster.suggestions.items.some((it) => it.undecided && it.spec.pod.uid === pod.uid);
  return [
    bar(h("h2", { class: "title" }, podName(pod)), actionTag(action), actions(h("span", null, "Node ", nodeLink(node)))),
    h("p", { class: "lead" }, summary),
    waits && notice("warn", "A suggestion for this pod ", link("waits for a decision", address("suggestions", undefined, { q: podName(pod) })), "."),
    picture && charts(incident, unit),
    h("div", { class: "card story" }, sections.map(({ heading, lines }) => [h("h3", null, heading), h("div", null, lines.map((line) => h("p", null, line)))])),
    h("h3", null, "Timeline"),
    table([["When", "time"], "What"], timeline.map((it, key) => ({ key, cells: [whole(utc(it.time)), it.text] })), "fixed"),
    h("p", { class: "faint" }, "As text for a post-mortem: ", h("code", null, `bailiff incident ${podName(pod)}`)),
  ];
}

export const heading = (cluster, name) => cluster.records.items.find((it) => it.name === name || it.pod.uid === name)?.pod.name ?? "Incident";

export function draw(cluster, name) {
  const absent = absence(cluster.records, "records", recordsNeed(cluster));
  if (absent) return absent;
  const source = poll("incident", { name });
  if (source.data?.incident) return aged("This story is", freshnessOfPoll(source), story(source.data, cluster));
  if (source.data?.loaded) return empty("There is no such record", "It may not be written yet, or it has been deleted for its age. The console keeps looking.");
  return source.error ? empty("Cannot read the record", source.error.message) : empty("Loading…", "Reading the record.");
}
