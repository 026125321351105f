// A flame graph, hanging from its root. Each frame is a link that zooms to it.
import { classes, closest, h, onKeys } from "#dom.js";
import { count, duration, percent, share } from "#format.js";
import { fittedName } from "#names.js";
import { functions, moduleOf } from "#profile.js";
import { addTooltips } from "#tooltip.js";
import { facts, functionName } from "#widgets.js";

/** @typedef {import("#calltree.js").CallTree} CallTree */

/**
 * @typedef {object} Frame
 * @property {number} node
 * @property {number} depth
 * @property {number} left As a fraction of the graph's width.
 * @property {number} width
 * @property {Frame | null} caller
 */

/** Narrower frames, about two pixels, appear on zooming in. */
const MIN_WIDTH = 0.0015;
const CHARACTER_PIXELS = 7.5;
const MIN_LABEL = 4;
/** Bounds the time to draw, whatever the shape of the tree. */
const MAX_FRAMES = 8000;
/** The slowest module gets the first hue. */
const HUES = [58, 245, 155, 300, 92, 15, 200, 125];

/**
 * The rows of frames: the nearest callers of `top`, itself, and what it calls.
 * @param {CallTree} tree
 * @param {number} top
 * @param {number} maxDepth
 * @param {number} maxCallers
 */
function layOut(tree, top, maxDepth, maxCallers) {
  const path = tree.path(top).filter((_, i, all) => i === 0 || i >= all.length - 1 - maxCallers);
  /** @type {Frame[][]} */
  const rows = [];
  for (const [depth, node] of path.entries()) {
    rows.push([{ node, depth, left: 0, width: 1, caller: rows.at(-1)?.[0] ?? null }]);
  }
  for (let frames = 0; ; frames += rows[rows.length - 1].length) {
    /** @type {Frame[]} */
    const row = [];
    for (const caller of rows[rows.length - 1]) {
      let left = caller.left;
      for (const node of tree.children(caller.node)) {
        const width = share(tree.inclusive[node], tree.inclusive[top]);
        if (width < MIN_WIDTH) break;
        row.push({ node, depth: rows.length, left, width, caller });
        left += width;
      }
    }
    if (!row.length || rows.length >= maxDepth || frames >= MAX_FRAMES) {
      return { rows, callers: path.length - 1, cut: row.length > 0 };
    }
    rows.push(row);
  }
}

/**
 * A hue for each module, and a steady shade of it for each function.
 * @param {number | null} id
 */
function colour(id) {
  if (id === null) return "--tint:0";
  const shade = (Math.imul(id + 1, 0x9e3779b1) >>> 24) / 255;
  const hue = HUES[moduleOf(id).rank % HUES.length] + Math.round(shade * 24 - 12);
  return `--hue:${hue};--shade:${shade.toFixed(2)};--tint:${functions.type[id] === "func" ? 1 : 0.2}`;
}

/**
 * @param {CallTree} tree
 * @param {number} node
 */
function describe(tree, node) {
  const id = tree.functionOf(node);
  const time = (/** @type {number} */ ns) => `${duration(ns)} · ${percent(share(ns, tree.total))}`;
  return [
    h("strong", { class: "function" }, functionName(id)),
    facts([
      ["Module", id !== null && moduleOf(id).label],
      ["Inclusive", time(tree.inclusive[node])],
      ["Exclusive", id !== null && time(tree.exclusive[node])],
      ["Calls", id !== null && count(tree.callsOf(node))],
    ]),
  ];
}

/**
 * @param {CallTree} tree
 * @param {object} options
 * @param {number} options.top The node that fills the width.
 * @param {(node: number) => string} options.zoomLink
 * @param {number} [options.maxDepth]
 * @param {number} [options.maxCallers] How many to show between the root and `top`.
 */
export function flameGraph(tree, { top, zoomLink, maxDepth = Infinity, maxCallers = 12 }) {
  const { rows, callers, cut } = layOut(tree, top, maxDepth, maxCallers);
  const skips = tree.path(top).length - 1 > callers;
  const frames = new Map(rows.flat().map((frame) => [frame.node, frame]));
  const elements = new Map(rows.flat().map((frame) => [frame.node, draw(frame)]));
  const graph = h("div", { class: "flame", style: `--rows:${rows.length}` }, [
    ...elements.values(),
  ]);

  /** @param {Frame} frame */
  function draw({ node, depth, left, width }) {
    const id = tree.functionOf(node);
    const room = (width * innerWidth) / CHARACTER_PIXELS;
    const attributes = {
      id: `node-${node}`,
      class: classes("frame", depth < callers && "caller", skips && depth === 1 && "skips"),
      href: zoomLink(node),
      tabindex: node === top ? 0 : -1,
      "aria-label": functionName(id),
      "data-node": node,
      style: `left:${left * 100}%;width:${width * 100}%;--depth:${depth};${colour(id)}`,
    };
    return h("a", attributes, room >= MIN_LABEL && fittedName(functionName(id), room));
  }

  /** @param {Event} event */
  function frameAt(event) {
    return frames.get(Number(closest(event, ".frame")?.dataset.node));
  }

  /** @param {(from: Frame) => Frame | null | undefined} step */
  function move(step) {
    return (/** @type {Event} */ event) => {
      const from = frameAt(event);
      const to = from && step(from);
      if (to) elements.get(to.node)?.focus();
    };
  }

  /** @param {number} offset */
  function sideways(offset) {
    return move((from) => rows[from.depth][rows[from.depth].indexOf(from) + offset]);
  }

  onKeys(graph, {
    ArrowUp: move((from) => from.caller),
    ArrowDown: move((from) => rows[from.depth + 1]?.find((frame) => frame.caller === from)),
    ArrowLeft: sideways(-1),
    ArrowRight: sideways(1),
  });
  addTooltips(graph, ".frame", (part) => describe(tree, Number(part.dataset.node)));

  return {
    element: graph,
    /** Whether deeper frames were left out. */
    cut,
    frameAt,
    /** @param {((id: number) => boolean) | null} chosen */
    highlight(chosen) {
      for (const [node, element] of elements) {
        const id = tree.functionOf(node);
        element.classList.toggle("unmatched", chosen !== null && (id === null || !chosen(id)));
      }
    },
  };
}
