// The threads' call trees laid over each other. A node keeps its number whichever thread or clock
// is shown, so an address can name it.
import { readBlock } from "#blocks.js";
import { functions, summary } from "#profile.js";
import { narrowed } from "#totals.js";

/**
 * Columns, with a row for each node of each thread. Each holds the smallest number that will do,
 * since a large profile has hundreds of thousands of rows.
 * @typedef {object} Contexts
 * @property {number[]} up How many rows above this one its parent is, or 0 for none.
 * @property {number[]} thread
 * @property {number[]} function
 * @property {number[]} calls 0 if they are not known.
 * @property {number[]} wall_ns
 * @property {number[]} off_cpu_ns The part of the wall time that is not CPU time.
 * @property {number[]} suspended_ns
 */

/** @typedef {"wall" | "cpu"} Clock */

/** The node of <Total>. As nobody's child or sibling, it also ends those lists. */
export const ROOT = 0;

/**
 * When narrowing, the rows of other code join their nearest caller that is kept, just as
 * src/profile/scope.c has it.
 * @param {Contexts} contexts
 * @param {import("#profile.js").Narrowing | null} narrowing
 */
export function mergeThreads(contexts, narrowing) {
  const rows = contexts.up.length;
  const nodeOf = new Int32Array(rows);
  const callerOf = new Int32Array(rows); // the node that a row's callees hang from
  const parent = new Int32Array(rows + 2);
  const functionOf = new Int32Array(rows + 2).fill(-1);
  const firstChild = new Int32Array(rows + 2);
  const nextSibling = new Int32Array(rows + 2);
  const functionLimit =
    contexts.function.reduce((most, id) => Math.max(most, id), functions.name.length) + 1;
  const known = /** @type {Map<number, number>} */ (new Map());

  /**
   * @param {number} caller
   * @param {number} id
   */
  function childOf(caller, id) {
    const key = caller * functionLimit + id;
    let node = known.get(key);
    if (node === undefined) {
      node = known.size + 1;
      known.set(key, node);
      parent[node] = caller;
      functionOf[node] = id;
      nextSibling[node] = firstChild[caller];
      firstChild[caller] = node;
    }
    return node;
  }

  for (let row = 0; row < rows; row++) {
    const caller = contexts.up[row] ? callerOf[row - contexts.up[row]] : ROOT;
    const id = contexts.function[row];
    callerOf[row] = !narrowing || functions.kept[id] ? childOf(caller, id) : caller;
    nodeOf[row] = callerOf[row] || childOf(ROOT, narrowing?.other_code ?? id);
  }
  return { contexts, size: known.size + 1, nodeOf, parent, functionOf, firstChild, nextSibling };
}

/** @typedef {ReturnType<typeof mergeThreads>} Shape */

/** The times of one clock, on some of the threads. */
export class CallTree {
  /**
   * @param {Shape} shape
   * @param {Clock} clock
   * @param {boolean[]} threads For each thread, whether it counts.
   */
  constructor(shape, clock, threads) {
    const { contexts, size, nodeOf, parent, functionOf } = shape;
    this.shape = shape;
    this.exclusive = new Float64Array(size);
    this.calls = new Float64Array(size);
    this.suspended = new Float64Array(size);
    this.present = new Uint8Array(size);
    this.present[ROOT] = 1;

    nodeOf.forEach((node, row) => {
      if (!threads[contexts.thread[row]]) return;
      if (functionOf[node] === contexts.function[row]) {
        this.calls[node] += contexts.calls[row];
        if (clock === "wall") this.suspended[node] += contexts.suspended_ns[row];
      }
      this.exclusive[node] += contexts.wall_ns[row];
      if (clock === "cpu") this.exclusive[node] -= contexts.off_cpu_ns[row];
      this.present[node] = 1;
    });
    this.inclusive = this.exclusive.slice();
    /** The longest suspended time at or below each node. */
    this.mostSuspended = this.suspended.slice();
    const most = this.mostSuspended;
    for (let node = size - 1; node > ROOT; node--) {
      most[parent[node]] = Math.max(most[parent[node]], most[node]);
      this.inclusive[parent[node]] += this.inclusive[node];
    }
  }

  get size() {
    return this.shape.size;
  }

  get total() {
    return this.inclusive[ROOT];
  }

  /**
   * Null for the root.
   * @param {number} node
   */
  functionOf(node) {
    return node === ROOT ? null : this.shape.functionOf[node];
  }

  /**
   * A node is there because its function ran. One with no counted call was only sampled, or was
   * entered before the recording began, so its calls are unknown and not 0.
   * @param {number} node
   */
  callsOf(node) {
    return this.calls[node] || null;
  }

  /**
   * The slowest first.
   * @param {number} node
   */
  children(node) {
    const { firstChild, nextSibling } = this.shape;
    const children = [];
    for (let child = firstChild[node]; child !== ROOT; child = nextSibling[child]) {
      if (this.present[child]) children.push(child);
    }
    return children.sort((a, b) => this.inclusive[b] - this.inclusive[a] || a - b);
  }

  /**
   * From the root down to the node.
   * @param {number} node
   */
  path(node) {
    const path = [node];
    while (node !== ROOT) path.push((node = this.shape.parent[node]));
    return path.reverse();
  }

  /**
   * The slowest node of a function, or the root if it has none.
   * @param {number} id
   */
  slowestNode(id) {
    let best = ROOT;
    for (let node = 1; node < this.size; node++) {
      if (this.shape.functionOf[node] !== id || !this.present[node]) continue;
      if (best === ROOT || this.inclusive[node] > this.inclusive[best]) best = node;
    }
    return best;
  }

  /**
   * The outermost nodes of the chosen functions, at or below `top`. None is under another, so their
   * inclusive times add up.
   * @param {number} top
   * @param {(id: number) => boolean} chosen
   */
  outermost(top, chosen) {
    const found = [];
    for (const pending = [top]; pending.length;) {
      const node = /** @type {number} */ (pending.pop());
      if (node !== ROOT && chosen(this.shape.functionOf[node])) found.push(node);
      else this.children(node).forEach((child) => pending.push(child));
    }
    return found;
  }
}

/** @type {Promise<Contexts> | undefined} */
let loaded;
const shapes = /** @type {Map<boolean, Shape>} */ (new Map());

/** For each thread, whether it does more than idle. */
export const busyThreads = summary.threads.map((thread) => !thread.idle);

/**
 * The tree of the scope that is shown.
 * @param {Clock} clock
 * @param {boolean[]} threads
 */
export async function loadCallTree(clock, threads) {
  const narrow = narrowed;
  const rows = await (loaded ??= readBlock("contexts"));
  const shape = shapes.get(narrow) ?? mergeThreads(rows, narrow ? summary.narrowing : null);
  shapes.set(narrow, shape);
  return new CallTree(shape, clock, threads);
}
