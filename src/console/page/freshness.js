// Whether what is on show is current. Every page and dialog gets its verdict from here.

import { span } from "./format.js";

/** The console confirms its data about every three seconds. Data of this age is shown as out of date. */
export const OLD_AFTER = 8000;

/** The console's state, in which every `ageMs` goes on growing while no newer state comes. */
export class ClusterState {
  constructor(poll) {
    Object.assign(this, poll.data);
    this.poll = poll;
    this.lag = poll.age;
  }

  /** By the console's clock. */
  get clock() {
    return this.now + this.poll.age;
  }

  /** The freshness of a store, or of an agent's report. `fault` says why it is not confirmed, if that is known. */
  freshness({ ageMs, error }) {
    const age = ageMs == null ? undefined : ageMs + this.lag;
    const silence = this.lag > 3000 ? "bailiff console does not answer" : undefined;
    const fault = this.poll.error?.message ?? error ?? undefined;
    return { age, fault: fault ?? silence, old: age !== undefined && (age > OLD_AFTER || fault !== undefined) };
  }

  /** The freshness of the oldest of the stores with these names. */
  freshnessOf(...names) {
    return worst(names.map((name) => this.freshness(this[name])));
  }

  /** Why an action that rests on these stores is off, if it is. */
  whyOff(...names) {
    const { old, age } = this.freshnessOf(...names);
    if (old) return `The data is ${span(age)} old, so this is off.`;
    return names.every((name) => this[name].loaded || this[name].forbidden) ? undefined : "The data is not there yet.";
  }
}

export const freshnessOfPoll = ({ age, error }, limit = OLD_AFTER) =>
  ({ age, fault: error?.message, old: age !== undefined && (age > limit || error !== undefined) });

function worst(all) {
  const old = all.filter((it) => it.old);
  const counted = old.length ? old : all;
  const ages = counted.map((it) => it.age).filter((age) => age !== undefined);
  return { old: old.length > 0, age: ages.length ? Math.max(...ages) : undefined, fault: counted.find((it) => it.fault)?.fault };
}
