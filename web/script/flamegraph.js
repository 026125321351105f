// A flame graph, hanging from its root. Each frame is a link that zooms to it.
import { classes, closest, h, onKeys } from "#dom.js";
import { share } from "#format.js";
import { CHARACTER_PIXELS, fit } from "#names.js";
import { addTooltips } from "#tooltip.js";

/** @typedef {import("#calltree.js").CallTree} CallTree */

/**
 * @typedef {object} Frame
 * @property {number} node
 * @property {number} depth
 * @property {number} left As a fraction of the graph's width.
 * @property {number} width
 * @property {Frame | null} caller
 */

/**
 * How a graph's frames look.
 * @typedef {object} Look
 * @property {(node: number) => string[]} forms Its name, and ever shorter forms of that.
 * @property {(node: number) => string} paint The CSS variables that give its colour.
 * @property {(node: number) => HTMLElement[]} describe Its tooltip.
 */

/** Narrower frames, about two pixels, appear on zooming in. */
const MIN_WIDTH = 0.0015;
const MIN_LABEL = 4;
/** The page grows no wider than this. */
const MAX_PIXELS = 1560;
/** Bounds the time to draw, whatever the shape of the tree. */
const MAX_FRAMES = 8000;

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
 * @param {CallTree} tree
 * @param {object} options
 * @param {Look} options.look
 * @param {number} options.top The node that fills the width.
 * @param {(node: number) => string} options.zoomLink
 * @param {number} [options.maxDepth]
 * @param {number} [options.maxCallers] How many to show between the root and `top`.
 */
export function flameGraph(tree, { look, top, zoomLink, maxDepth = Infinity, maxCallers = 12 }) {
  const { rows, callers, cut } = layOut(tree, top, maxDepth, maxCallers);
  const skips = tree.path(top).length - 1 > callers;
  const frames = new Map(rows.flat().map((frame) => [frame.node, frame]));
  const elements = new Map(rows.flat().map((frame) => [frame.node, draw(frame)]));
  const graph = h("div", { class: "flame", style: `--rows:${rows.length}` }, [
    ...elements.values(),
  ]);

  /** @param {Frame} frame */
  function draw({ node, depth, left, width }) {
    const forms = look.forms(node).map((form) => form.replace(/^\.\.\./, ""));
    const room = (width * Math.min(innerWidth, MAX_PIXELS)) / CHARACTER_PIXELS;
    const attributes = {
      id: `node-${node}`,
      class: classes("frame", depth < callers && "caller", skips && depth === 1 && "skips"),
      href: zoomLink(node),
      tabindex: node === top ? 0 : -1,
      "aria-label": forms[0],
      "data-node": node,
      style: `left:${left * 100}%;width:${width * 100}%;--depth:${depth};${look.paint(node)}`,
    };
    return h("a", attributes, room >= MIN_LABEL && fit(forms, room));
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
  addTooltips(graph, ".frame", (part) => look.describe(Number(part.dataset.node)));

  return {
    element: graph,
    /** Whether deeper frames were left out. */
    cut,
    frameAt,
    focus: () => elements.get(top)?.focus(),
    /**
     * Greys the frames of other functions. A match that is too narrow to be drawn marks the nearest
     * frame above it instead.
     * @param {((id: number) => boolean) | null} chosen
     * @returns The outermost matches, and those of them that are not drawn.
     */
    highlight(chosen) {
      const matches = chosen ? tree.outermost(top, chosen) : [];
      const hidden = matches.filter((node) => !elements.has(node));
      const holders = new Set(
        hidden.map((node) => {
          while (!elements.has(node)) node = tree.shape.parent[node];
          return node;
        }),
      );
      for (const [node, element] of elements) {
        const id = tree.functionOf(node);
        const matched = !matches.length || (id !== null && !!chosen?.(id));
        element.classList.toggle("unmatched", !matched);
        element.classList.toggle("holds", holders.has(node));
      }
      return { matches, hidden };
    },
  };
}

/** @typedef {ReturnType<typeof flameGraph>} FlameGraph */
