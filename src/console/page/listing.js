// A store as a list: loading, forbidden, empty, filtered and in pages.

import { someOf } from "./format.js";
import { redraw, refreshAll } from "./polling.js";
import { amended, replace, route } from "./route.js";
import { h } from "./vendor/preact.js";
import { bar, button, empty, faint, notice } from "./widgets.js";

const PAGE_ROWS = 50;

/** The filter reads what is drawn, so it finds every word that is on show. */
function textOf(part) {
  if (Array.isArray(part)) return part.map(textOf).join(" ");
  if (typeof part === "object" && part) return textOf(part.cells ?? part.props.children);
  return part === true || part === false ? "" : `${part ?? ""}`;
}

/** The text as it stands if that is found anywhere, and otherwise its words in any order. */
function matching(items, drawn, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return items;
  const texts = items.map((item) => textOf(drawn(item)).toLowerCase().replace(/\s+/g, " "));
  const exact = items.filter((_, index) => texts[index].includes(words.join(" ")));
  return exact.length ? exact : items.filter((_, index) => words.every((word) => texts[index].includes(word)));
}

export const addedNamespaces = () => sessionStorage.namespaces?.split(" ") ?? [];

function addNamespace(event) {
  event.preventDefault();
  const form = event.currentTarget;
  sessionStorage.namespaces = [...new Set([form.namespace.value, ...addedNamespaces()])].join(" ");
  form.reset();
  redraw();
  refreshAll();
}

/** Kubernetes does not say in which namespaces someone has rights, so the user can name more. */
function scope({ namespaces, forbidden }, what, most) {
  if (!namespaces && !forbidden) return;
  const missing = addedNamespaces().filter((it) => !namespaces?.includes(it));
  return notice("plain", h("form", { class: "bar", onSubmit: addNamespace },
    h("span", null,
      namespaces ? `You see the ${what} of ${someOf(namespaces)} only.` : `You may have rights in a namespace that the console does not know of.`,
      namespaces?.length >= most && ` The console follows at most ${most} namespaces, and those that you add come first.`,
      missing.length > 0 && ` Not readable: ${missing.join(", ")}.`),
    h("input", { name: "namespace", required: true, pattern: "[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?", placeholder: "namespace", "aria-label": "Another namespace", title: "The name of a namespace" }),
    h("button", null, "Look there too")));
}

/** What stands in for a store that has nothing to show yet, or never will. */
export function absence(store, what, needs) {
  if (store.forbidden) return empty(`You may not see the ${what}`, `That needs ${needs}.`);
  if (store.loaded) return;
  return store.error ? empty(`Cannot read the ${what}`, `The console keeps trying: ${store.error}`) : empty("Loading…", `Listing the ${what}.`);
}

/** `drawn` draws one item. `join` gets those of the page, drawn and as they are. */
export function listing(cluster, { store, what, needs, namespaced, items, drawn, join, none }) {
  const { q = "", page: asked } = route().params;
  const scoped = namespaced && scope(store, what, cluster.mostNamespaces);
  const absent = absence(store, what, needs);
  if (absent) return [scoped, absent];
  if (!items.length) return [scoped, cluster.freshness(store).old ? empty(`No ${what} were known`, "There may be some by now.") : empty(...none)];
  const found = matching(items, drawn, q);
  if (!found.length) return [scoped, empty("Nothing matches", "Change or clear the filter.")];
  const pages = Math.ceil(found.length / PAGE_ROWS);
  const page = Math.min(Math.max(Math.floor(asked) || 1, 1), pages);
  const first = (page - 1) * PAGE_ROWS;
  const shown = found.slice(first, first + PAGE_ROWS);
  const turn = (text, to) => button(text, () => replace(amended({ page: to })), { disabled: to < 1 || to > pages });
  const older = store.total - store.items.length;
  return [
    scoped,
    pages > 1 && bar(turn("Previous", page - 1), turn("Next", page + 1), `${first + 1} to ${first + shown.length} of ${found.length}`,
      older > 0 && !q && faint(`The filter also searches ${older} older ones.`)),
    join(shown.map(drawn), shown),
  ];
}
