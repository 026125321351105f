import { ROOT } from "#calltree.js";
import { chosenTree, CLOCK_NAMES } from "#controls.js";
import { classes, closest, find, h, onKeys } from "#dom.js";
import { count, duration, share } from "#format.js";
import { amend } from "#router.js";
import { functionCell, heading, nameCell, numberCell, table, timeCell } from "#widgets.js";

/** @typedef {import("#calltree.js").CallTree} CallTree */

/** Callees are shown this many at a time. */
const BATCH = 50;
/** A node with this share of the total starts open, as long as the first rows are few. */
const OPEN_SHARE = 0.1;
const MAX_OPEN = 40;
/** The indent starts again after this many levels, so that a deep row's name stays in view. */
const INDENT_LEVELS = 20;

/** How many callees of a node the user chose to see. Kept while the report is open. */
const chosen = /** @type {Map<number, number>} */ (new Map());

/**
 * Whether some call at or below a node was suspended for long.
 * @param {CallTree} tree
 * @param {number} node
 */
function awaits(tree, node = ROOT) {
  return share(tree.mostSuspended[node], tree.total) >= OPEN_SHARE;
}

/**
 * How many callees of each node to show: the slow paths, the user's choices, the way to `selected`.
 * @param {CallTree} tree
 * @param {number} selected
 */
function initialLimits(tree, selected) {
  const slow = [ROOT];
  for (let i = 0; i < slow.length && slow.length < MAX_OPEN; i++) {
    const children = tree.children(slow[i]);
    const isSlow = (/** @type {number} */ node) =>
      share(tree.inclusive[node], tree.total) >= OPEN_SHARE || awaits(tree, node);
    slow.push(...children.filter(isSlow));
  }
  const limits = new Map(slow.map((node) => [node, BATCH]));
  chosen.forEach((limit, node) => limits.set(node, limit));
  tree.path(selected).reduce((caller, node) => {
    const needed = Math.max(BATCH, tree.children(caller).indexOf(node) + 1);
    limits.set(caller, Math.max(limits.get(caller) ?? 0, needed));
    return node;
  });
  return limits;
}

/**
 * @param {CallTree} tree
 * @param {number} node
 * @param {number} depth
 * @param {boolean | null} open Null if it calls nothing.
 */
function nodeRow(tree, node, depth, open) {
  const name = functionCell(tree.functionOf(node));
  const skipped = depth - (depth % INDENT_LEVELS);
  name.firstElementChild?.prepend(
    skipped ? h("span", { class: "badge", title: `At depth ${depth}` }, `+${skipped}`) : "",
    h("span", { class: classes("twist", open === null && "leaf") }),
  );
  find(name, "a")?.setAttribute("tabindex", "-1");
  const attributes = {
    id: `node-${node}`,
    tabindex: -1,
    style: `--depth:${depth % INDENT_LEVELS}`,
    "data-node": node,
    "aria-level": depth + 1,
    "aria-expanded": open !== null && String(open),
  };
  return h(
    "tr",
    attributes,
    timeCell(tree.inclusive[node], tree.total),
    numberCell(duration(tree.exclusive[node])),
    awaits(tree) && numberCell(duration(tree.suspended[node] || null)),
    numberCell(count(tree.callsOf(node))),
    name,
  );
}

/**
 * @param {CallTree} tree
 * @param {number} node
 * @param {number} depth
 * @param {number} hidden
 */
function moreRow(tree, node, depth, hidden) {
  return h(
    "tr",
    {
      id: `more-${node}`,
      class: "more",
      tabindex: -1,
      style: `--depth:${depth % INDENT_LEVELS}`,
      "data-node": node,
    },
    [h("td"), h("td"), h("td"), awaits(tree) && h("td")],
    nameCell(h("span", { class: "twist leaf" }), `${count(hidden)} more…`),
  );
}

/**
 * A loop, since a stack may be deeper than the script's.
 * @param {CallTree} tree
 * @param {Map<number, number>} limits
 */
function visibleRows(tree, limits) {
  const rows = [];
  const pending = [{ node: ROOT, depth: 0, hidden: 0 }];
  for (let next; (next = pending.pop());) {
    const { node, depth, hidden } = next;
    if (hidden) {
      rows.push(moreRow(tree, node, depth, hidden));
      continue;
    }
    const children = tree.children(node);
    const limit = limits.get(node) ?? 0;
    rows.push(nodeRow(tree, node, depth, children.length ? limit > 0 : null));
    if (limit && children.length > limit) {
      pending.push({ node, depth: depth + 1, hidden: children.length - limit });
    }
    for (const child of children.slice(0, limit).reverse()) {
      pending.push({ node: child, depth: depth + 1, hidden: 0 });
    }
  }
  return rows;
}

/**
 * @param {CallTree} tree
 * @param {number} selected
 */
function treeGrid(tree, selected) {
  const limits = initialLimits(tree, selected);
  const grid = table(
    [">Inclusive", ">Exclusive?", ...(awaits(tree) ? [">Suspended"] : []), ">Calls?", "Function"],
    visibleRows(tree, limits),
  );
  const body = /** @type {HTMLElement} */ (find(grid, "tbody"));
  body.parentElement?.setAttribute("role", "treegrid");
  const rowOf = (/** @type {number} */ node) => find(body, `#node-${node}`);
  rowOf(selected)?.setAttribute("tabindex", "0");
  rowOf(selected)?.classList.toggle("target", selected !== ROOT);

  /** @param {Element | null | undefined} row */
  function select(row) {
    if (!(row instanceof HTMLElement)) return;
    find(body, ".target")?.classList.remove("target");
    find(body, '[tabindex="0"]')?.setAttribute("tabindex", "-1");
    row.classList.add("target");
    row.tabIndex = 0;
    row.focus();
    amend({ node: Number(row.dataset.node) || null, function: null });
  }

  /**
   * Opens or closes a node, or shows more of its callees.
   * @param {HTMLElement} row
   */
  function toggle(row) {
    const node = Number(row.dataset.node);
    const limit = limits.get(node) ?? 0;
    const more = row.classList.contains("more");
    const wanted = more || !limit ? limit + BATCH : 0;
    limits.set(node, wanted);
    chosen.set(node, wanted);
    body.replaceChildren(...visibleRows(tree, limits));
    select(rowOf(more ? tree.children(node)[limit] : node));
  }

  /** @param {(row: HTMLElement) => void} action */
  function onRow(action) {
    return (/** @type {Event} */ event) => {
      const row = closest(event, "tr");
      if (row && !closest(event, "a")) action(row);
    };
  }

  const down = onRow((row) => select(row.nextElementSibling));
  const up = onRow((row) => select(row.previousElementSibling));
  const open = onRow((row) => (row.matches(".more") ? toggle(row) : find(row, "a")?.click()));
  body.addEventListener("click", onRow(toggle));
  onKeys(body, {
    ArrowDown: down,
    j: down,
    ArrowUp: up,
    k: up,
    Enter: open,
    o: open,
    ArrowRight: onRow((row) => {
      if (row.ariaExpanded === "true") select(row.nextElementSibling);
      else toggle(row);
    }),
    ArrowLeft: onRow((row) => {
      const path = tree.path(Number(row.dataset.node));
      if (row.ariaExpanded === "true") toggle(row);
      else select(rowOf(path.at(row.matches(".more") ? -1 : -2) ?? ROOT));
    }),
  });
  const enter = () => select(find(body, '[tabindex="0"]'));
  return { grid, enter };
}

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page>}
 */
export async function treePage(route) {
  const { tree, clock, node, controls, note } = await chosenTree(route);
  const { grid, enter } = treeGrid(tree, node);
  return {
    title: "Call tree",
    keys: { ArrowUp: enter, ArrowDown: enter, ArrowLeft: enter, ArrowRight: enter },
    content: [
      heading("Call tree", `Who called whom, by ${CLOCK_NAMES[clock]}.`, controls),
      note,
      h("section", { class: "card tree" }, grid),
    ],
  };
}
