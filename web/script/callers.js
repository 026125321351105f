// A function's callers and callees. Each list adds up to its inclusive time.
import { h } from "#dom.js";
import { count, duration, plural } from "#format.js";
import { link } from "#router.js";
import { totals } from "#totals.js";
import { card, empty, functionCell, nameCell, numberCell, table, timeCell } from "#widgets.js";

/** @typedef {import("#details.js").Edge} Edge */

/**
 * @param {number} id
 * @param {import("#details.js").Details} details
 * @param {object} options
 * @param {import("#calltree.js").Clock} options.clock
 * @param {number} options.limit How many of each to show. The others share a row.
 * @param {string} options.tab Where the links lead.
 */
export function callerCards(id, { callers, callees }, { clock, limit, tab }) {
  const key = /** @type {const} */ (`${clock}_ns`);
  const inclusive = totals.metrics[`${clock}_incl_ns`][id];
  const exclusive = totals.metrics[`${clock}_excl_ns`][id];

  /**
   * @param {HTMLElement} name
   * @param {number | null} ns
   * @param {string} calls
   */
  function row(name, ns, calls) {
    return h("tr", {}, name, timeCell(ns, inclusive), numberCell(calls));
  }

  /** @param {Edge[]} edges */
  function edgeRows(edges) {
    const sorted = edges.toSorted((a, b) => b[key] - a[key] || (b.calls ?? 0) - (a.calls ?? 0));
    const rest = sorted.length > limit + 1 ? sorted.splice(limit) : [];
    const rows = sorted.map((edge) => {
      const name = functionCell(edge.function, tab);
      return row(name, edge[key], count(edge.calls || null));
    });
    if (!rest.length) return rows;
    const href = link(`function/${id}/callers`, { all: tab && "yes" });
    const more = nameCell(h("a", { href }, `${count(rest.length)} more…`));
    const ns = rest.reduce((sum, edge) => sum + edge[key], 0);
    const calls = rest.reduce((sum, edge) => sum + (edge.calls ?? 0), 0);
    return [...rows, row(more, ns, count(calls || null))];
  }

  const itself = row(nameCell(h("span", { class: "muted" }, "In itself")), exclusive, "");
  const titles = ["Function", ">Attributed", ">Calls?"];
  return h(
    "div",
    { class: "columns" },
    card(
      "Callers",
      `${plural(callers.length, "caller")} · ${duration(inclusive)}`,
      callers.length ? table(titles, edgeRows(callers)) : empty("It was not seen to run."),
    ),
    card(
      "Callees",
      plural(callees.length, "callee"),
      table(titles, [itself, ...edgeRows(callees)]),
    ),
  );
}
