// The frames of a profile's flame graph: a hue for each module, and a steady shade of that for each
// function.
import { h } from "#dom.js";
import { count, timeAndShare } from "#format.js";
import { fit, formsOf } from "#names.js";
import { functions, moduleOf } from "#profile.js";
import { modulesByTime, wholeTotals } from "#totals.js";
import { facts, functionName } from "#widgets.js";

/** The slowest module gets the first hue. */
const HUES = [58, 245, 155, 300, 92, 15, 200, 125];

const hues = new Map(
  modulesByTime(wholeTotals.busy, "wall").map(([module], rank) => [
    module,
    HUES[rank % HUES.length],
  ]),
);

/**
 * @param {import("#calltree.js").CallTree} tree
 * @returns {import("#flamegraph.js").Look}
 */
export function lookByModule(tree) {
  /** @param {number} node */
  function forms(node) {
    const id = tree.functionOf(node);
    return id === null ? [functionName(id)] : formsOf(id);
  }

  return {
    forms,
    paint(node) {
      const id = tree.functionOf(node);
      if (id === null) return "--tint:0";
      const shade = (Math.imul(id + 1, 0x9e3779b1) >>> 24) / 255;
      const hue = (hues.get(moduleOf(id)) ?? 0) + Math.round(shade * 24 - 12);
      const tint = functions.type[id] === "func" ? 1 : 0.2;
      return `--hue:${hue};--shade:${shade.toFixed(2)};--tint:${tint}`;
    },
    describe(node) {
      const id = tree.functionOf(node);
      return [
        h("strong", { class: "function" }, fit(forms(node), Infinity)),
        facts([
          ["Module", id !== null && moduleOf(id).label],
          ["Inclusive", timeAndShare(tree.inclusive[node], tree.total)],
          ["Exclusive", id !== null && timeAndShare(tree.exclusive[node], tree.total)],
          ["Calls", id !== null && count(tree.callsOf(node))],
        ]),
      ];
    },
  };
}
