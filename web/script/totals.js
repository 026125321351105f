// The totals of the scope that is shown: all the code, or the part that the report can be narrowed
// to. In the narrow scope, the time of other code counts for its nearest caller in that part.
import { readBlock } from "#blocks.js";
import { functionIds, moduleOf, summary } from "#profile.js";

/**
 * As src/views/html/totals.c writes them. Arrays have an item for each function.
 * @typedef {object} Numbers
 * @property {boolean[]} ran
 * @property {boolean[]} estimated
 * @property {Record<string, (number | null)[]>} metrics By the key of a column.
 * @property {Record<string, number | null>} total Likewise.
 */

/** @typedef {Numbers & {ranIds: number[]}} Totals */

/**
 * @param {Numbers} numbers
 * @returns {Totals}
 */
function withIds(numbers) {
  return { ...numbers, ranIds: functionIds.filter((id) => numbers.ran[id]) };
}

/**
 * @param {Numbers} all
 * @param {Numbers & {functions: number[]}} changes Its arrays hold only those functions.
 * @returns {Numbers}
 */
function patched(all, changes) {
  /** @type {<Value>(values: Value[], changed: Value[]) => Value[]} */
  const patch = (values, changed) => {
    const copy = [...values];
    changes.functions.forEach((id, index) => (copy[id] = changed[index]));
    return copy;
  };
  const columns = Object.entries(all.metrics);
  return {
    ran: patch(all.ran, changes.ran),
    estimated: patch(all.estimated, changes.estimated),
    metrics: Object.fromEntries(
      columns.map(([key, values]) => [key, patch(values, changes.metrics[key])]),
    ),
    total: changes.total,
  };
}

/**
 * The totals of all threads, and as `busy` those without the threads that only idled.
 * @param {string} block
 */
async function load(block) {
  const stored = await readBlock(block);
  const all = withIds(stored);
  return { ...all, busy: stored.busy ? withIds(patched(stored, stored.busy)) : all };
}

export const wholeTotals = await load("totals");

/** @type {ReturnType<typeof load> | undefined} */
let narrowTotals;

/** These follow the address: see `enterScope`. */
export let totals = wholeTotals;
export let narrowed = false;

/**
 * Makes `totals` and `narrowed` those that an address asks for.
 * @param {import("#router.js").Route} route
 */
export async function enterScope({ query: { scope } }) {
  const { narrowing } = summary;
  const narrow = narrowing !== null && (scope ? scope === "narrow" : narrowing.first);
  totals = narrow ? await (narrowTotals ??= load("narrow-totals")) : wholeTotals;
  narrowed = narrow;
}

/**
 * Functions by their values, the largest first and the unknown last.
 * @param {number[]} ids
 * @param {(number | null)[]} values
 * @param {boolean} rising
 */
export function sortByValue(ids, values, rising = false) {
  const ranks = Float64Array.from(values, (value) =>
    value === null ? Number.MAX_VALUE : rising ? value : -value,
  );
  return ids.toSorted((a, b) => ranks[a] - ranks[b]);
}

/**
 * The modules that have time, the slowest first.
 * @param {Totals} numbers
 * @param {import("#calltree.js").Clock} clock
 */
export function modulesByTime({ ranIds, metrics }, clock) {
  const times = /** @type {Map<import("#profile.js").Module, number>} */ (new Map());
  for (const id of ranIds) {
    const ns = metrics[`${clock}_excl_ns`][id];
    if (ns) times.set(moduleOf(id), (times.get(moduleOf(id)) ?? 0) + ns);
  }
  return [...times].sort((a, b) => b[1] - a[1]);
}
