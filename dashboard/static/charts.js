// uPlot, dressed in the page's colours and fitted to its box.

import { clock, count, day, moment } from "./format.js";

const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const shown = (format) => (_, value) => (value == null ? "–" : format(value));
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

const axis = (options) => ({
  stroke: colour("muted"),
  grid: { stroke: colour("line"), width: 1 },
  ticks: { show: false },
  font: `12px ${getComputedStyle(document.body).fontFamily}`,
  ...options,
});

// Returns a function that draws data. The chart is made on first use, when its box has a size.
function chart(box, options) {
  let plot;
  let drawn;
  const size = () => ({ width: box.clientWidth, height: box.clientWidth < 600 ? 190 : 230 });
  new ResizeObserver(() => box.clientWidth && plot?.setSize(size())).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot?.redraw());
  return (data, force = false) => {
    if (!force && drawn === JSON.stringify(data)) return;
    drawn = JSON.stringify(data);
    const cursor = { y: false, drag: { x: false, y: false } };
    if (plot) plot.setData(data);
    else plot = new uPlot({ ...size(), cursor, padding: [10, 24, 0, 0], ...options }, data, box);
  };
}

export function lossChart(box) {
  let bounds = {};
  const loss = shown((value) => value.toFixed(3));
  const draw = chart(box, {
    scales: {
      x: { time: false, range: (_, low, high) => [0, Math.max(bounds.steps ?? 0, high, 1)] },
      y: { range: (_, low, high) => uPlot.rangeNum(bounds.low ?? low, bounds.high ?? high, 0.1, true) },
    },
    axes: [axis({ incrs: WHOLE_STEPS, size: 30, space: 70, grid: { show: false } }), axis({ size: 44 })],
    series: [
      { label: "Step", value: shown(count) },
      { label: "Raw", stroke: colour("faint"), width: 1, points: { show: false }, value: loss },
      { label: "Smoothed", stroke: colour("accent"), width: 2, points: { show: false }, value: loss },
    ],
  });
  return (curve, limits = {}) => {
    const moved = JSON.stringify(limits) !== JSON.stringify(bounds);
    bounds = limits;
    draw([curve.loss_steps, curve.loss_history, curve.loss_smoothed], moved);
  };
}

// Runs stand side by side at equal distances: several in one hour are as common as one a night.
export function scoreChart(box) {
  let times = [];
  const name = (index) => {
    if (!(index in times)) return "";
    const sameDay = times.filter((time) => day(time) === day(times[index]));
    return `${day(times[index])}${sameDay.length > 1 ? `\n${clock(times[index])}` : ""}`;
  };
  const line = (label, name, dash) => ({
    label,
    dash,
    stroke: colour(name),
    width: 2,
    spanGaps: true,
    points: { size: 6, fill: colour(name) },
    value: shown((value) => `${Math.round(value)}%`),
  });
  const draw = chart(box, {
    scales: {
      x: { time: false, range: () => [-0.5, times.length - 0.5] },
      y: { range: [0, 100] },
    },
    axes: [
      axis({
        size: 44,
        space: 70,
        grid: { show: false },
        incrs: WHOLE_STEPS,
        values: (_, ticks) => ticks.map((tick) => name(Math.abs(tick))),
      }),
      axis({ size: 48, values: (_, ticks) => ticks.map((tick) => `${tick}%`) }),
    ],
    series: [
      { label: "Run", value: shown((index) => moment(times[index])) },
      line("New model", "accent"),
      line("Your questions", "good"),
      line("Base model", "muted", [4, 4]),
    ],
  });
  return (started, lines) => {
    const moved = String(started) !== String(times);
    times = started;
    draw([[...times.keys()], ...lines], moved);
  };
}
