// The flame graph of time off the processor. Each stack ends in a frame for what was waited for.
import { busyThreads, CallTree, loadCallTree, mergeThreads, ROOT } from "#calltree.js";
import { h } from "#dom.js";
import { flameBody, flameKeys, zoomLink } from "#flame-controls.js";
import { flameGraph } from "#flamegraph.js";
import { timeAndShare } from "#format.js";
import { fit, formsOf } from "#names.js";
import { functions } from "#profile.js";
import { parseIndex } from "#router.js";
import { card, facts, functionName } from "#widgets.js";

/** @typedef {{context: number, reason: string, object: string, wait_ns: number}} Part */

/** @type {Record<string, number | undefined>} */
const HUES = { lock: 28, io: 245, sleep: 155, child: 300, idle: 200, fault: 340, cpu: 92 };

/**
 * The frames of what was waited for have the numbers that follow those of the functions.
 * @param {Part[]} parts
 * @param {boolean} withIdle
 */
async function loadTree(parts, withIdle) {
  const { shape } = await loadCallTree("wall", busyThreads);
  const up = [];
  const ids = [];
  for (let node = 1; node < shape.size; node++) {
    up.push(shape.parent[node] === ROOT ? 0 : node - shape.parent[node]);
    ids.push(shape.functionOf[node]);
  }
  const wall_ns = up.map(() => 0);
  const numbers = /** @type {Map<string, number>} */ (new Map());
  const causes = /** @type {Part[]} */ ([]);
  for (const part of parts) {
    const isIdle = part.reason === "idle" || !busyThreads[shape.contexts.thread[part.context]];
    const key = `${part.reason} ${part.object}`;
    const number = numbers.get(key) ?? causes.push(part) - 1;
    numbers.set(key, number);
    up.push(up.length + 1 - shape.nodeOf[part.context]);
    ids.push(functions.name.length + number);
    wall_ns.push(isIdle && !withIdle ? 0 : part.wait_ns);
  }
  const zeros = up.map(() => 0);
  const contexts = {
    up,
    function: ids,
    thread: zeros,
    calls: zeros,
    wall_ns,
    off_cpu_ns: zeros,
    suspended_ns: zeros,
  };
  return { tree: new CallTree(mergeThreads(contexts, null), "wall", [true]), causes };
}

/**
 * @param {Part[]} parts
 * @param {boolean} withIdle
 * @param {import("#router.js").Route} route
 */
export async function waitsFlame(parts, withIdle, route) {
  const { tree, causes } = await loadTree(parts, withIdle);
  const top = parseIndex(route.query.node, tree.size) ?? ROOT;

  /** @type {(node: number) => Part | undefined} */
  const causeOf = (node) => causes[tree.shape.functionOf[node] - functions.name.length];

  /** @param {number} node */
  function forms(node) {
    const [cause, id] = [causeOf(node), tree.functionOf(node)];
    if (cause?.object) return [`${cause.reason}: ${cause.object}`, cause.reason];
    return cause ? [cause.reason] : id === null ? [functionName(id)] : formsOf(id);
  }

  /** @type {import("#flamegraph.js").Look} */
  const look = {
    forms,
    paint(node) {
      const hue = HUES[causeOf(node)?.reason ?? ""];
      return hue === undefined ? "--tint:0;--shade:0.8" : `--hue:${hue};--tint:1.2;--shade:0.2`;
    },
    describe: (node) => [
      h("strong", { class: "function" }, fit(forms(node), Infinity)),
      facts([["Waited", timeAndShare(tree.inclusive[node], tree.total)]]),
    ],
  };
  const graph = flameGraph(tree, { look, top, zoomLink });
  return {
    keys: flameKeys(graph),
    element: card(
      "Where it waited",
      top !== ROOT && h("a", { href: zoomLink(ROOT) }, "Reset zoom"),
      flameBody(tree, graph, "waiting"),
    ),
  };
}
