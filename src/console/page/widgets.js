// What every page is made of. Text only ever enters it as text nodes.

import { ago, amount, span, utc } from "./format.js";
import { address, openDialog } from "./route.js";
import { h } from "./vendor/preact.js";

export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);
export const small = (...content) => h("small", null, content);
export const faint = (...content) => h("span", { class: "faint" }, content);
export const whole = (text) => h("span", { class: "whole" }, text);
export const bar = (...content) => h("div", { class: "bar" }, content);
export const actions = (...content) => h("div", { class: "actions" }, content);
export const link = (text, href, attributes) => h("a", { href, ...attributes }, text);
export const nodeLink = (name) => link(name, address("nodes", name));
export const when = (time) => h("time", { class: "whole", title: utc(time) }, ago(time));
export const button = (text, onClick, attributes) => h("button", { type: "button", onClick, ...attributes }, text);
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h3", null, title), content);
export const bullets = (lines) => h("ul", null, lines.map((line) => h("li", null, line)));
export const empty = (title, hint) => h("div", { class: "empty" }, h("h2", null, title), h("p", { class: "faint" }, hint));

/** The one way to offer an action. `off` says why it cannot be taken now. */
export const offer = (text, label, [kind, id], off, style) =>
  button(text, () => openDialog(kind, id), { class: style, "aria-label": label, disabled: Boolean(off), title: off ?? undefined });

/** Says once why the user may not take the actions on show. */
export const refusals = (all) =>
  [...new Set(all.filter((it) => it?.startsWith("You may not")))].map((text) => notice("plain", text));

/** Content that is fetched by itself. When it is old, it loses its colours and says how old it is. */
export const aged = (what, { old, age, fault }, ...content) => [
  old && notice("warn", `${what} ${span(age)} old${fault ? `: ${fault}` : ""}.`),
  h("div", { class: old ? "stack old" : "stack" }, content),
];

export const facts = (pairs) =>
  h("dl", null, pairs.map(([name, value]) => value && h("div", { key: name }, h("dt", null, name), h("dd", null, value))));

/** `columns` are headings, each with an optional class. A row is `{ key, cells, style }`. */
export function table(columns, rows, style = "") {
  const heads = columns.map((it) => [it].flat());
  const cell = (content, index) => h("td", { "data-label": heads[index][0], class: heads[index][1] }, h("div", null, content));
  return h("div", { class: `sheet ${style}` },
    h("table", null,
      h("thead", null, h("tr", null, heads.map(([text, style]) => h("th", { scope: "col", class: style }, text)))),
      h("tbody", null, rows.map(({ key, cells, style }) => h("tr", { key, class: style }, cells.map(cell))))));
}

export function track(share, mark) {
  const percent = (part) => `${Math.round(Math.min(Math.max(part, 0), 1) * 100)}%`;
  return h("div", { class: "track", "aria-hidden": "true" },
    h("div", { class: "fill", style: { width: percent(share) } }),
    mark !== undefined && h("div", { class: "mark", style: { left: percent(mark) } }));
}

const GAUGE_TONES = { PastHard: "bad", Thrashing: "bad", PastSoft: "warn", Near: "near" };

/** The bar shows what is in use, and the mark where the threshold lies. */
export function gauge(it) {
  if (!it) return faint("–");
  const level = it.level.toLowerCase();
  const mark = 1 - it.threshold / it.capacity;
  return h("div", { class: `gauge ${GAUGE_TONES[it.severity] ?? ""}`, title: `${it.signal}: ${level} threshold ${amount(it.threshold, it.unit)}` },
    it.state === "Thrashing" && "thrashing, ",
    `${amount(Math.abs(it.headroom), it.unit)} ${it.headroom < 0 ? "past" : "to"} ${level}`,
    track(mark - it.headroom / it.capacity, mark));
}

const MODE_TONES = { Enforce: "good", Suggest: "near" };
export const modeTag = (mode, paused) => (paused ? tag("Paused", "warn") : tag(mode, MODE_TONES[mode]));
