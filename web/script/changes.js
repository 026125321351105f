// What changed since an older profile, as src/views/html/changes.c writes it.
import { readBlock, rowsOf } from "#blocks.js";
import { classes, h } from "#dom.js";
import { count, duration } from "#format.js";
import { searchText, textMatcher } from "#search.js";
import { narrowed } from "#totals.js";

/**
 * @typedef {object} Side
 * @property {string} path
 * @property {string | null} command
 * @property {string | null} host
 * @property {number | null} started_unix_ns
 * @property {number} runs
 * @property {number} idle_ns
 */

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string[]} short_names
 * @property {string} module
 * @property {string} type
 * @property {"added" | "removed" | "changed" | "same"} status
 * @property {boolean} estimated
 * @property {boolean} chosen
 * @property {number | null} function In the new profile, which the other pages show.
 */

/**
 * It has a value for each row, and last one for <Total>.
 * @typedef {import("#profile.js").Column & Record<"old" | "new", (number | null)[]>} Column
 */

/**
 * @typedef {object} Changes
 * @property {Side} old
 * @property {Side} new
 * @property {Row[]} rows
 * @property {Column[]} columns
 * @property {boolean} per_run Whether counts and times are means for one run.
 * @property {string} sort The key of the column that was asked for.
 * @property {number} top How many rows were asked for, or 0 for all.
 */

/** A smaller change is shown without colour, since it is likely to be noise. */
export const NOTABLE = 0.05;

/**
 * A block of the scope that is shown.
 * @param {string} name
 */
export function readScoped(name) {
  return readBlock(narrowed ? `narrow-${name}` : name);
}

/**
 * @param {boolean} allThreads Whether the threads that only idled count too.
 * @returns {Promise<Changes>}
 */
export async function loadChanges(allThreads) {
  const busy = await readScoped("changes");
  const changes = allThreads && hasIdleThreads(busy) ? await readScoped("changes-all") : busy;
  return { ...changes, rows: rowsOf(changes.rows) };
}

/** @param {Changes} changes */
export function hasIdleThreads(changes) {
  return changes.old.idle_ns > 0 || changes.new.idle_ns > 0;
}

/** @param {Row} row */
export function formsOfRow(row) {
  return [row.name, ...row.short_names];
}

/**
 * Finds rows as the function table finds functions, and also by "added" and "removed".
 * @param {Row[]} rows
 * @returns {(query: string) => (index: number) => boolean}
 */
export function rowMatcher(rows) {
  /** @type {string[] | undefined} */
  let texts;
  return (query) => {
    if (!query.trim()) return () => true;
    const matches = textMatcher(query);
    const all = (texts ??= rows.map((row) => {
      const status = row.status === "added" || row.status === "removed" ? row.status : "";
      return `${searchText(formsOfRow(row), row.module, row.type)} ${status}`;
    }));
    return (index) => matches(all[index]);
  };
}

/**
 * The words for a change, and the class that colours them.
 * @param {number | null} before
 * @param {number | null} after
 * @param {string} kind
 */
export function describeChange(before, after, kind) {
  const show = kind === "time" ? duration : count;
  const values = before === null && after === null ? "" : `${show(before)} → ${show(after)}`;
  if (before === null || after === null) return { amount: "–", ratio: "", values, look: "faint" };
  if (before === after) return { amount: "0", ratio: "", values, look: "faint" };
  const [size, sign] = [Math.abs(after - before), after > before ? "+" : "−"];
  const fraction = size / before;
  const times = `${(after / before).toLocaleString("en-US", { maximumSignificantDigits: 3 })}×`;
  const percent = `${sign}${(fraction * 100).toFixed(fraction < 0.9995 ? 1 : 0)}%`;
  return {
    amount: `${sign}${show(size)}`,
    ratio: !before ? "new" : fraction >= 9 ? times : percent,
    values,
    look: fraction < NOTABLE ? "" : after > before ? "grew" : "shrank",
  };
}

/**
 * A change on two lines: its size, and the values that it is between.
 * @param {Column} column
 * @param {number} index
 */
export function changeLines(column, index) {
  const { amount, ratio, values, look } = describeChange(
    column.old[index],
    column.new[index],
    column.kind,
  );
  return [
    h("span", { class: classes("change", look) }, h("b", {}, amount), ratio && ` ${ratio}`),
    h("small", {}, values),
  ];
}
