// The differential flame graph: the stacks of both profiles, laid over each other. A frame is as wide
// as the larger of its two times, so that added and removed functions both appear.
import { CallTree, mergeThreads, ROOT } from "#calltree.js";
import { describeChange, formsOfRow, NOTABLE, readScoped, rowMatcher } from "#changes.js";
import { CLOCK_NAMES, clockOf, clockSwitch } from "#controls.js";
import { h } from "#dom.js";
import { flameBody, flameKeys, flameSearch, zoomLink } from "#flame-controls.js";
import { flameGraph } from "#flamegraph.js";
import { duration } from "#format.js";
import { fit } from "#names.js";
import { link, parseIndex } from "#router.js";
import { facts, functionName } from "#widgets.js";

/** Red and blue, which stay apart for the colour-blind. */
const [GREW_HUE, SHRANK_HUE] = [28, 245];

/**
 * Three trees with the same nodes, whose functions are the rows of the changes.
 * @param {import("#calltree.js").Clock} clock
 */
async function loadTrees(clock) {
  /** @type {Record<"up" | "row" | "old" | "new", number[]>} Times are exclusive. */
  const stored = await readScoped(`changes-${clock}`);
  const zeros = stored.up.map(() => 0);
  const contexts = {
    up: stored.up,
    function: stored.row,
    thread: zeros,
    calls: zeros,
    wall_ns: zeros,
    off_cpu_ns: zeros,
    suspended_ns: zeros,
  };
  const shape = mergeThreads(contexts, null);
  const treeOf = (/** @type {number[]} */ wall_ns) =>
    new CallTree({ ...shape, contexts: { ...contexts, wall_ns } }, "wall", [true]);
  return {
    before: treeOf(stored.old),
    after: treeOf(stored.new),
    tree: treeOf(stored.old.map((ns, row) => Math.max(ns, stored.new[row]))),
  };
}

/**
 * @param {number} before
 * @param {number} after
 */
function changeText(before, after) {
  const { amount, ratio, values } = describeChange(before, after, "time");
  return before === after ? `${duration(after)} in both` : `${amount} · ${ratio} · ${values}`;
}

/**
 * @param {number} before
 * @param {number} after
 */
function paintChange(before, after) {
  const change = (after - before) / Math.max(before, after, 1);
  if (Math.abs(change) < NOTABLE) return "--tint:0;--shade:0.8";
  const strength = 0.1 + 0.9 * Math.abs(change);
  return `--hue:${change > 0 ? GREW_HUE : SHRANK_HUE};--tint:${(1.5 * strength).toFixed(2)};--shade:${(0.9 - 1.2 * strength).toFixed(2)}`;
}

function legend() {
  /** @type {[string, number, number][]} */
  const keys = [
    ["Removed", 1, 0],
    ["Faster", 5, 3],
    ["Much the same", 1, 1],
    ["Slower", 3, 5],
    ["Added", 0, 1],
  ];
  return h(
    "span",
    { class: "legend" },
    keys.map(([text, before, after]) => h("span", { style: paintChange(before, after) }, text)),
  );
}

/**
 * @param {import("#changes.js").Changes} changes
 * @param {import("#router.js").Route} route
 */
export async function changesFlame(changes, route) {
  const clock = clockOf(route);
  const { before, after, tree } = await loadTrees(clock);
  const top = parseIndex(route.query.node, tree.size) ?? ROOT;
  const rowOf = (/** @type {number} */ node) =>
    node === ROOT ? null : changes.rows[tree.shape.functionOf[node]];

  /** @param {number} node */
  function forms(node) {
    const row = rowOf(node);
    return row ? formsOfRow(row) : [functionName(null)];
  }

  /** @param {number[]} nodes */
  function sum(nodes) {
    const timeIn = (/** @type {CallTree} */ side) =>
      nodes.reduce((ns, node) => ns + side.inclusive[node], 0);
    return changeText(timeIn(before), timeIn(after));
  }

  /** @type {import("#flamegraph.js").Look} */
  const look = {
    forms,
    paint: (node) => paintChange(before.inclusive[node], after.inclusive[node]),
    describe: (node) => [
      h("strong", { class: "function" }, fit(forms(node), Infinity)),
      facts([
        ["Module", rowOf(node)?.module],
        ["Inclusive", sum([node])],
        ["Exclusive", node !== ROOT && changeText(before.exclusive[node], after.exclusive[node])],
      ]),
    ],
  };
  const graph = flameGraph(tree, { look, top, zoomLink });
  const search = flameSearch(tree, graph, {
    query: route.query.q ?? "",
    matcher: rowMatcher(changes.rows),
    sum,
  });

  /** @param {Event} event */
  function openFunction(event) {
    const id = rowOf(graph.frameAt(event)?.node ?? top)?.function ?? null;
    if (id !== null) location.hash = link(`function/${id}`);
  }

  const header = h(
    "header",
    {},
    h(
      "div",
      { class: "line" },
      h("span", { class: "function" }, fit(forms(top), Infinity)),
      h("span", { id: "zoomed", class: "muted" }, sum([top])),
    ),
    h(
      "div",
      { class: "aside" },
      legend(),
      top !== ROOT && h("a", { href: zoomLink(ROOT) }, "Reset zoom"),
    ),
  );
  const about = `Width is the larger of the old and the new ${CLOCK_NAMES[clock]}. Click a frame to zoom.`;
  return {
    controls: [h("span", { class: "muted" }, about), search.field, clockSwitch(route)],
    keys: { ...flameKeys(graph), o: openFunction },
    content: [
      h(
        "section",
        { class: "card" },
        header,
        search.status,
        flameBody(tree, graph, CLOCK_NAMES[clock]),
      ),
    ],
  };
}
