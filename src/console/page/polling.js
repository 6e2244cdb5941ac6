// The page's requests to the console. Each answer is kept with the time at which it was requested.

/** By both clocks: one stands still while a laptop sleeps, and the other can be set back. */
const stamp = () => [performance.now(), Date.now()];
const since = ([steady, wall]) => Math.max(performance.now() - steady, Date.now() - wall);

let paint;
const polls = new Map();

/** An error with no `status` means that no answer came. */
export async function call(path, body, limit, signal) {
  const headers = { Authorization: `Bearer ${localStorage.token}`, "Content-Type": "application/json" };
  const signals = [AbortSignal.timeout(limit), signal].filter(Boolean);
  let response, text;
  try {
    response = await fetch(`/api/${path}`, { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.any(signals) });
    text = await response.text();
  } catch {
    throw new Error("bailiff console does not answer");
  }
  if (response.ok) return JSON.parse(text);
  throw Object.assign(new Error(text || response.statusText), { status: response.status });
}

class Poll {
  data;
  error;
  #asked;
  #wake;
  #ended = new AbortController();

  constructor(path, body, timing) {
    this.body = body;
    this.#run(path, timing);
  }

  /** Of `data`, in milliseconds. */
  get age() {
    return this.#asked ? since(this.#asked) : undefined;
  }

  refresh() {
    this.#wake?.();
  }

  end() {
    this.#ended.abort();
    this.refresh();
  }

  async #run(path, { every = 2000, limit = 25_000 }) {
    const { signal } = this.#ended;
    while (!signal.aborted) {
      if (!document.hidden) {
        const asked = stamp();
        try {
          [this.data, this.#asked, this.error] = [await call(path, this.body, limit, signal), asked, undefined];
        } catch (error) {
          this.error = error;
        }
        if (signal.aborted) return;
        setTimeout(redraw);
      }
      await new Promise((wake) => setTimeout((this.#wake = wake), this.error ? Math.min(every, 2000) : every));
    }
  }
}

/** Repeats a request for as long as each redraw calls this. Then it is forgotten, so nothing old can come back. */
export function poll(path, body, { key = JSON.stringify(body), ...timing } = {}) {
  const name = `${path} ${key}`;
  if (!polls.has(name)) polls.set(name, new Poll(path, body, timing));
  return Object.assign(polls.get(name), { body, wanted: true });
}

export const refreshAll = () => polls.forEach((it) => it.refresh());

export function redraw() {
  polls.forEach((it) => (it.wanted = false));
  paint();
  for (const [name, it] of polls) {
    if (it.wanted) continue;
    it.end();
    polls.delete(name);
  }
}

/** Ages grow whether or not anything arrives, so the page is drawn by the clock too. */
export function keepDrawing(painter) {
  paint = painter;
  setInterval(() => document.hidden || redraw(), 500);
  document.addEventListener("visibilitychange", () => (redraw(), refreshAll()));
  redraw();
}
