// The threads' call trees laid over each other. A node keeps its number whichever thread or clock
// is shown, so an address can name it.
import { readBlock } from "#blocks.js";

/**
 * Columns, with a row for each node of each thread. A parent precedes its children.
 * @typedef {object} Contexts
 * @property {(number | null)[]} parent
 * @property {number[]} thread
 * @property {number[]} function
 * @property {(number | null)[]} calls
 * @property {number[]} wall_ns
 * @property {number[]} cpu_ns
 */

/** @typedef {"wall" | "cpu"} Clock */

/** The node of <Total>. As nobody's child or sibling, it also ends those lists. */
export const ROOT = 0;

/** @param {Contexts} contexts */
function mergeThreads(contexts) {
  const rows = contexts.parent.length;
  const nodeOf = new Int32Array(rows);
  const parent = new Int32Array(rows + 1);
  const functionOf = new Int32Array(rows + 1).fill(-1);
  const firstChild = new Int32Array(rows + 1);
  const nextSibling = new Int32Array(rows + 1);
  const functionLimit = contexts.function.reduce((most, id) => Math.max(most, id), 0) + 1;
  const known = /** @type {Map<number, number>} */ (new Map());

  for (let row = 0; row < rows; row++) {
    const callerRow = contexts.parent[row];
    const caller = callerRow === null ? ROOT : nodeOf[callerRow];
    const key = caller * functionLimit + contexts.function[row];
    let node = known.get(key);
    if (node === undefined) {
      node = known.size + 1;
      known.set(key, node);
      parent[node] = caller;
      functionOf[node] = contexts.function[row];
      nextSibling[node] = firstChild[caller];
      firstChild[caller] = node;
    }
    nodeOf[row] = node;
  }
  return { contexts, size: known.size + 1, nodeOf, parent, functionOf, firstChild, nextSibling };
}

/** @typedef {ReturnType<typeof mergeThreads>} Shape */

/** The times of one clock, on one thread or on all. */
export class CallTree {
  /**
   * @param {Shape} shape
   * @param {Clock} clock
   * @param {number | null} thread
   */
  constructor(shape, clock, thread) {
    const { contexts, size, nodeOf, parent } = shape;
    const times = clock === "cpu" ? contexts.cpu_ns : contexts.wall_ns;
    this.shape = shape;
    this.exclusive = new Float64Array(size);
    /** NaN where the code was only sampled. */
    this.calls = new Float64Array(size).fill(NaN);
    this.present = new Uint8Array(size);
    this.present[ROOT] = 1;

    nodeOf.forEach((node, row) => {
      if (thread !== null && contexts.thread[row] !== thread) return;
      const calls = contexts.calls[row];
      if (calls !== null) this.calls[node] = (this.calls[node] || 0) + calls;
      this.exclusive[node] += times[row];
      this.present[node] = 1;
    });
    this.inclusive = this.exclusive.slice();
    for (let node = size - 1; node > ROOT; node--) {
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

  /** @param {number} node */
  callsOf(node) {
    return Number.isNaN(this.calls[node]) ? null : this.calls[node];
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
   * The time below `top` that is spent in or under the chosen functions, counted once.
   * @param {number} top
   * @param {(id: number) => boolean} chosen
   */
  timeUnder(top, chosen) {
    let time = 0;
    for (const pending = [top]; pending.length;) {
      const node = /** @type {number} */ (pending.pop());
      if (node !== ROOT && chosen(this.shape.functionOf[node])) time += this.inclusive[node];
      else this.children(node).forEach((child) => pending.push(child));
    }
    return time;
  }
}

/** @type {Promise<Shape> | undefined} */
let merged;

/**
 * @param {Clock} clock
 * @param {number | null} thread
 */
export async function loadCallTree(clock, thread) {
  merged ??= readBlock("contexts").then(mergeThreads);
  return new CallTree(await merged, clock, thread);
}
