// The address is `#page/name?query`. It holds the page, the filter and the open dialog, so Back undoes the last step.

import { redraw } from "./polling.js";

const DIALOGS = ["drain", "change", "end", "approve", "deny"];

/** Set while an action is under way. The page then stays where it is. */
let held;
let said;

export function route() {
  const [path, query] = (held ?? location.hash).slice(1).split("?");
  const [page, name] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query));
  const kind = DIALOGS.find((it) => it in params);
  return { page: page || "nodes", name: decode(name), params, dialog: kind && { kind, id: params[kind] } };
}

function decode(text) {
  try {
    return text && decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function address(page, name, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#${page}${name ? `/${encodeURIComponent(name)}` : ""}${query && `?${query}`}`;
}

/** The present address with some parameters changed. */
export function amended(changes) {
  const { page, name, params } = route();
  return address(page, name, { ...params, ...changes });
}

/** Without a step in the history. */
export function replace(to) {
  history.replaceState(null, "", to);
  redraw();
}

const NO_DIALOG = Object.fromEntries(DIALOGS.map((kind) => [kind, undefined]));

export function openDialog(kind, id) {
  const step = route().dialog ? "replaceState" : "pushState";
  history[step]({ opened: step === "pushState" || history.state?.opened }, "", amended({ ...NO_DIALOG, [kind]: id }));
  redraw();
}

export function closeDialog() {
  const wasOpenedHere = history.state?.opened;
  replace(amended(NO_DIALOG));
  if (wasOpenedHere) history.back();
}

export async function holding(work) {
  held = location.hash;
  try {
    return await work();
  } finally {
    if (location.hash !== held) history.replaceState(null, "", held);
    held = undefined;
  }
}

/** Sets the status line, for as long as this page is on show. `line` makes it from the present state. */
export function say(line) {
  const { page, name } = route();
  said = { line, at: address(page, name) };
}

export function statusLine(cluster) {
  const { page, name } = route();
  if (said?.at !== address(page, name)) said = undefined;
  return said?.line(cluster);
}

/** The token goes where every tab finds it, and leaves the address. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  localStorage.token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "#nodes");
}
