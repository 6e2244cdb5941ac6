// The frame of every page. It alone says how old the page is, so no page can forget to.

import { changeDialog, drainDialog } from "./drain.js";
import { span, utc } from "./format.js";
import { ClusterState } from "./freshness.js";
import * as incident from "./incident.js";
import * as leaks from "./leaks.js";
import { addedNamespaces } from "./listing.js";
import * as maintenance from "./maintenance.js";
import * as node from "./node.js";
import * as nodes from "./nodes.js";
import { poll, keepDrawing, redraw, refreshAll } from "./polling.js";
import { address, amended, replace, route, statusLine, takeToken } from "./route.js";
import * as suggestions from "./suggestions.js";
import { h, render } from "./vendor/preact.js";
import * as victims from "./victims.js";
import { empty, link, notice } from "./widgets.js";

const SECTIONS = new Map(Object.entries({ nodes, victims, suggestions, leaks, maintenance }));
const DETAILS = new Map(Object.entries({ nodes: node, incidents: incident }));
const DIALOGS = {
  drain: drainDialog,
  change: changeDialog,
  end: maintenance.endDialog,
  approve: suggestions.decideDialog(true),
  deny: suggestions.decideDialog(false),
};
const NO_PAGE = { stores: [], draw: () => empty("There is no such page", "Choose one above.") };

function pauses(cluster) {
  const { items, error, forbidden } = cluster.pauses;
  const { old, age } = cluster.freshness(cluster.pauses);
  const pause = ({ name, spec }) => {
    const where = spec?.policy ? `under the policy ${spec.policy}` : spec?.nodeSelector ? "on some nodes" : "everywhere";
    const tense = old ? `were paused ${span(age)} ago` : "are paused";
    return notice("warn", `Evictions ${tense} ${where}${spec?.reason ? ` (${spec.reason})` : ""}. To go on: `, h("code", null, `bailiff resume ${name}`));
  };
  // If the nodes cannot be read either, that says enough.
  const isUnknown = (error || old || forbidden) && cluster.nodes.loaded && !cluster.freshness(cluster.nodes).old;
  const why = forbidden ? "that needs list on evictionpauses" : (error ?? "the API server does not answer");
  return [items.map(pause), isUnknown && notice("plain", `It is not known whether evictions are paused: ${why}.`)];
}

function header(cluster, current, freshness) {
  const tab = ([name, section]) => {
    const number = cluster && section.count(cluster);
    const shown = cluster?.freshnessOf(section.stores[0]).old ? "?" : number;
    return link([section.title, " ", Boolean(shown) && h("span", { class: "count" }, shown)], address(name), { "aria-current": name === current ? "page" : "false" });
  };
  const [text, tone] = freshness.old ? [`${span(freshness.age)} old`, "bad"] : freshness.age !== undefined ? ["Live", "good"] : freshness.fault ? ["No connection", "bad"] : [];
  return h("header", null,
    h("h1", null, "bailiff"),
    h("nav", { "aria-label": "Sections" }, [...SECTIONS].map(tab)),
    h("p", { id: "who" }, cluster && [cluster.user && `${cluster.user} at `, cluster.server]),
    h("p", { id: "age", class: tone }, text));
}

function filter(text) {
  const onInput = (event) => (replace(amended({ q: event.target.value, page: undefined })), refreshAll());
  return h("input", { id: "filter", type: "search", placeholder: "Filter (press /)", "aria-label": "Filter", value: text, onInput });
}

function paint() {
  const { page: pageName, name, params, dialog } = route();
  const page = (name ? DETAILS : SECTIONS).get(pageName) ?? NO_PAGE;
  const source = poll("state", { find: params.q ?? "", namespaces: addedNamespaces() }, { key: "", every: 1000, limit: 6000 });
  const needsLink = source.error?.status === 401;
  const cluster = source.data && !needsLink ? new ClusterState(source) : undefined;
  const freshness = cluster?.freshnessOf(...page.stores) ?? { fault: source.error?.message };
  const content = cluster ? page.draw(cluster, name)
    : needsLink ? empty("This page needs its link", "Open the one that bailiff console printed when it started.")
    : empty(source.error ? "No connection" : "Loading…", source.error?.message ?? "");
  const line = cluster && statusLine(cluster);
  document.title = [freshness.old && "Out of date", page.title ?? (cluster && page.heading?.(cluster, name)) ?? name, "bailiff"].filter(Boolean).join(" · ");
  render([
    h("div", { class: "top" },
      header(cluster, page.section ?? pageName, freshness),
      h("div", { role: "alert" }, freshness.old && h("p", { id: "old" },
        h("strong", null, "This page is out of date."),
        ` It shows ${utc(Date.now() - freshness.age)}, `, h("span", { "aria-live": "off" }, span(freshness.age)), " ago, and its actions are off: ",
        freshness.fault ?? "the API server does not answer", "."))),
    h("main", null,
      cluster && pauses(cluster),
      h("div", { class: "bar tools" }, page.title && filter(params.q ?? ""), h("p", { role: "status" }, line)),
      h("div", { id: "view", key: address(pageName, name), class: freshness.old ? "stack old" : "stack" }, content)),
    cluster && dialog && DIALOGS[dialog.kind](cluster, dialog.id),
  ], document.getElementById("page"));
}

addEventListener("keydown", (event) => {
  const field = document.getElementById("filter");
  if (event.key !== "/" || !field || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  field.focus();
});
addEventListener("hashchange", ({ oldURL, newURL }) => {
  takeToken();
  redraw();
  refreshAll();
  if (oldURL.split("?")[0] !== newURL.split("?")[0]) scrollTo(0, 0);
});
takeToken();
keepDrawing(() => {
  try {
    paint();
  } catch (error) {
    // Otherwise the last drawing would stay, and go on saying that it is live.
    render(h("main", null, empty("This page cannot be drawn", `${error}`)), document.getElementById("page"));
    reportError(error);
  }
});
