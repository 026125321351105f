// A chart of how long single calls took, on a logarithmic axis.
import { classes, h } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { summary } from "#profile.js";
import { addTooltips } from "#tooltip.js";
import { facts } from "#widgets.js";

/** @typedef {import("#details.js").Histogram} Histogram */

const MIN_BARS = 16;
const TICKS = 6;

/**
 * A narrow distribution gets empty bars on both sides, so that its own are not drawn too wide.
 * @param {Histogram} histogram
 */
function barsOf({ shift, first, counts }) {
  const starts = summary.bucket_starts;
  const margin = Math.max(0, MIN_BARS + 1 - counts.length) >> 1;
  const from = Math.max(0, first - margin);
  const to = Math.min(first + counts.length - 1 + margin, (starts.length - 2) >> shift);
  return Array.from({ length: to - from + 1 }, (_, i) => ({
    from: starts[(from + i) << shift],
    to: starts[(from + i + 1) << shift],
    calls: counts[from + i - first] ?? 0,
  }));
}

/**
 * @param {Histogram} histogram
 * @param {(from: number, to: number) => string | false} linkTo The page of a bar's calls, if any.
 */
export function histogramChart(histogram, linkTo) {
  const bars = barsOf(histogram);
  const tallest = Math.max(...bars.map((bar) => bar.calls));
  const tickEvery = Math.ceil(bars.length / TICKS);
  const range = (/** @type {number} */ i) => `${duration(bars[i].from)} to ${duration(bars[i].to)}`;

  const chart = h(
    "div",
    { class: "histogram", role: "list" },
    bars.map(({ from, to, calls }, i) => {
      const href = calls > 0 && linkTo(from, to);
      const bar = h("span", { class: "bar", style: `height:${share(calls, tallest) * 100}%` });
      return h(
        "div",
        {
          class: classes("bin", from > histogram.p99_ns && "tail"),
          role: "listitem",
          "aria-label": `${range(i)}: ${plural(calls, "call")}`,
          "data-bar": i,
        },
        calls > 0 && bar,
        href && h("a", { class: "to-calls", href, "aria-label": `The calls of ${range(i)}` }),
        i % tickEvery === 0 && h("span", { class: "tick" }, duration(from)),
      );
    }),
    h("span", { class: "peak", "aria-hidden": "true" }, plural(tallest, "call")),
  );
  addTooltips(chart, ".bin", (part) => {
    const i = Number(part.dataset.bar);
    const { calls } = bars[i];
    const amount = `${count(calls)} · ${percent(share(calls, histogram.count))}`;
    return [h("strong", {}, range(i)), facts([["Calls", amount]])];
  });

  /** @type {[string, number][]} */
  const figures = [
    ["min", histogram.min_ns],
    ["p50", histogram.p50_ns],
    ["mean", histogram.sum_ns / histogram.count],
    ["p99", histogram.p99_ns],
    ["p99.9", histogram.p999_ns],
    ["max", histogram.max_ns],
  ];
  const legend = figures.map(([label, ns]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, duration(ns))),
  );
  return h("figure", { class: "latency" }, chart, h("dl", { class: "figures" }, legend));
}
