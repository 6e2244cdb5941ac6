// Figures in words.

/** Rounds down, exactly as the agents do in their reasons, so that one figure never reads two ways. */
export function amount(value, unit = "bytes") {
  if (value == null) return "–";
  if (value < 0) return `-${amount(-value, unit)}`;
  if (unit !== "bytes") return `${Math.floor(value)} ${unit}`;
  const power = [4, 3, 2, 1].find((it) => value >= 1024 ** it) ?? 0;
  const scale = power > 2 ? 100 : 1;
  return Math.floor((value / 1024 ** power) * scale) / scale + ["", "Ki", "Mi", "Gi", "Ti"][power];
}

export function span(millis) {
  const seconds = Math.max(Math.floor(millis / 1000), 0);
  const [size, unit] = [[86_400, "d"], [3600, "h"], [60, "min"]].find(([it]) => seconds >= 2 * it) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function ago(time) {
  const millis = Date.now() - Date.parse(time);
  return millis >= 120_000 ? `${span(millis)} ago` : millis >= 60_000 ? "1 min ago" : "just now";
}

export const utc = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
export const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;
export const podName = ({ namespace, name }) => `${namespace}/${name}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
export const someOf = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Who decided a suggestion, and why: "Denied by alice: the batch ends at noon". */
export function decision({ decision, decidedBy, rule, decisionReason } = {}) {
  const by = rule ? `the rule ${rule}` : (decidedBy ?? "a user who gave no name");
  return decision && `${decision} by ${by}${decisionReason ? `: ${decisionReason}` : ""}`;
}
