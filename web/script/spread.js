// How a function's inclusive wall time varies over the runs of a merged profile, so that an
// unbalanced rank or a slow host stands out.
import { h } from "#dom.js";
import { duration, plural, share } from "#format.js";
import { functions, summary } from "#profile.js";
import { link } from "#router.js";
import { sortByValue, totals } from "#totals.js";
import { card, functionCell, numberCell, table } from "#widgets.js";

/** @typedef {import("#totals.js").Totals} Totals */

const ROWS = 6;
/** A smaller difference, as a share of a whole run, is not worth a row of the overview. */
const MIN_SHARE = 0.005;
const TITLES = ["Function", ">Least?", ">Mean", ">Greatest", "Range?", "Slowest run?"];

/**
 * @param {Totals} numbers
 * @param {number} id
 * @param {number | null} scale The time that fills the width of the bar.
 */
function spreadRow({ metrics }, id, scale) {
  const [least, mean, greatest] = ["min", "mean", "max"].map(
    (each) => metrics[`run_${each}_ns`][id],
  );
  const run = metrics.slowest_run[id] ?? 0;
  const style = Object.entries({ least, mean, greatest })
    .map(([name, ns]) => `--${name}:${share(ns, scale) * 100}%`)
    .join(";");
  return h(
    "tr",
    {},
    functionCell(id),
    [least, mean, greatest].map((ns) => numberCell(duration(ns))),
    h("td", {}, h("span", { class: "range", style })),
    h("td", {}, `${run}`, h("span", { class: "muted" }, ` on ${summary.runs[run].host ?? "?"}`)),
  );
}

/**
 * @param {string} title
 * @param {import("#dom.js").Child} aside
 * @param {Totals} numbers
 * @param {number[]} ids
 */
function spreadCard(title, aside, numbers, ids) {
  const scale = Math.max(...ids.map((id) => numbers.metrics.run_max_ns[id] ?? 0));
  const rows = ids.map((id) => spreadRow(numbers, id, scale));
  return rows.length > 0 && card(title, aside, table(TITLES, rows));
}

const about = `Inclusive wall time in each of ${plural(summary.runs.length, "run")}`;

/**
 * False unless the profile is merged.
 * @param {number} id
 */
export function functionSpread(id) {
  return (
    summary.runs.length > 1 && totals.ran[id] && spreadCard("Over the runs", about, totals, [id])
  );
}

/** The functions whose slowest run is furthest above their mean. False unless it is merged. */
export function unevenFunctions() {
  if (summary.runs.length < 2) return false;
  const { ranIds, metrics, total } = totals.busy;
  const excess = metrics.run_max_ns.map((ns, id) => (ns ?? 0) - (metrics.run_mean_ns[id] ?? 0));
  const own = ranIds.filter((id) => functions.kept[id]);
  const uneven = sortByValue(own.length ? own : ranIds, excess).filter(
    (id) => share(excess[id], total.run_mean_ns) >= MIN_SHARE,
  );
  const all = h("a", { href: link("functions", { sort: "run_max_ns" }) }, "All functions");
  return spreadCard(
    "Least even over the runs",
    [h("span", {}, about), all],
    totals.busy,
    uneven.slice(0, ROWS),
  );
}
