// A chart of amounts over time, drawn by uPlot. Times are in UTC, as in the records.

import { amount, utc } from "./format.js";
import { redraw } from "./polling.js";
import { Component, h } from "./vendor/preact.js";

const HEIGHT = 210;
const BINARY_STEPS = Array.from({ length: 51 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((it) => it * 10 ** power)).flat();
const dark = matchMedia("(prefers-color-scheme: dark)");
dark.addEventListener("change", redraw);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const podColour = (index) => `pod-${index % 5}`;
export const threshold = (level, values) =>
  ({ label: `${level} threshold`, values, colour: level === "Hard" ? "bad" : "warn", dash: level === "Hard" ? [8, 4] : [3, 4], steps: true });

function tick(seconds, step) {
  const text = new Date(seconds * 1000).toISOString();
  return step >= 86_400 ? text.slice(5, 10) : text.slice(11, step >= 60 ? 16 : step >= 1 ? 19 : 22);
}

/** A label is left out where it would run into the one before. */
function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  const scale = devicePixelRatio;
  let taken = -Infinity;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour("text"), fillStyle: colour("text"), lineWidth: scale, font: `${11 * scale}px system-ui, sans-serif`, textAlign: "left", textBaseline: "bottom" });
  ctx.setLineDash([2 * scale, 2 * scale]);
  for (const { time, label } of marks) {
    const x = Math.round(plot.valToPos(time, "x", true));
    if (x < bbox.left - 1 || x > bbox.left + bbox.width + 1) continue;
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    const { width } = ctx.measureText(label);
    const left = Math.max(Math.min(x - width / 2, bbox.left + bbox.width - width), 0);
    if (left < taken) continue;
    ctx.fillText(label, left, bbox.top - 2 * scale);
    taken = left + width + 8 * scale;
  }
  ctx.restore();
}

/** `curves` are `{ label, values, colour, dash, fill, steps }`. It is drawn anew only when `version` changes. */
class Chart extends Component {
  componentDidMount() {
    this.observer = new ResizeObserver(() => this.plot?.setSize({ width: this.box.clientWidth, height: HEIGHT }));
    this.observer.observe(this.box);
    this.componentDidUpdate({});
  }

  componentDidUpdate(before) {
    const { times, curves, unit, version } = this.props;
    const data = [times, ...curves.map((it) => it.values)];
    const shape = JSON.stringify([dark.matches, unit, curves.map((it) => it.label)]);
    if (shape !== this.shape) {
      this.plot?.destroy();
      [this.shape, this.plot] = [shape, new uPlot(this.options(), data, this.box)];
    } else if (version !== before.version) {
      const { min, max } = this.plot.scales.x;
      const isZoomed = min > this.plot.data[0][0] || max < this.plot.data[0].at(-1);
      this.plot.setData(data);
      if (isZoomed) this.plot.setScale("x", { min, max });
    }
  }

  componentWillUnmount() {
    this.observer.disconnect();
    this.plot?.destroy();
  }

  options() {
    const { curves, unit } = this.props;
    const axis = { stroke: colour("faint"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "12px system-ui, sans-serif" };
    // With the pointer elsewhere, the legend gives the values at the index `rest`, or the last.
    const value = (show) => (plot, it, series, index) => show(index == null ? plot.data[series].at(this.props.rest ?? -1) : it);
    const series = (it) => ({
      label: it.label,
      stroke: colour(it.colour),
      fill: it.fill ? `${colour(it.colour)}22` : undefined,
      width: it.dash ? 1.5 : 2,
      dash: it.dash,
      points: { show: it.values.filter((value) => value != null).length === 1 },
      paths: it.steps ? uPlot.paths.stepped({ align: 1 }) : undefined,
      value: value((figure) => amount(figure, unit)),
    });
    return {
      width: this.box.clientWidth,
      height: HEIGHT,
      padding: [20, 24, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: { y: false, sync: { key: "page" } },
      scales: { y: { range: (_, least, most) => [Math.min(least ?? 0, 0), (most || 1) * 1.08] } },
      axes: [
        { ...axis, size: 28, space: 90, values: (_, ticks, __, ___, step) => ticks.map((it) => tick(it, step)) },
        { ...axis, size: 64, incrs: unit === "bytes" ? BINARY_STEPS : WHOLE_STEPS, values: (_, ticks) => ticks.map((it) => (unit === "bytes" ? amount(it) : it)) },
      ],
      series: [{ label: "At", value: value((seconds) => (seconds == null ? "–" : utc(seconds * 1000))) }, ...curves.map(series)],
      hooks: { draw: [(plot) => drawMarks(plot, this.props.marks)] },
    };
  }

  render({ title }) {
    return h("figure", { "aria-label": title }, h("figcaption", null, title), h("div", { ref: (it) => (this.box = it ?? this.box) }));
  }
}

export const chart = (title, props) => h(Chart, { key: title, title, ...props });
