// What every page needs, as src/views/html/data.c writes it. Null is unknown, or none.
import { readBlock } from "#blocks.js";
import { baseName } from "#format.js";

/**
 * @typedef {object} Run
 * @property {string | null} command
 * @property {string | null} directory
 * @property {string | null} host
 * @property {string | null} kernel
 * @property {string | null} cpu_model
 * @property {string | null} calltime_version
 * @property {string | null} options
 * @property {number | null} cpu_count
 * @property {number | null} started_unix_ns
 * @property {number | null} elapsed_ns
 * @property {number | null} user_ns
 * @property {number | null} sys_ns
 * @property {number | null} max_rss_bytes
 * @property {number | null} minor_faults
 * @property {number | null} major_faults
 * @property {number | null} voluntary_switches
 * @property {number | null} involuntary_switches
 * @property {number | null} overhead_ns
 * @property {number | null} exit_status
 */

/** @typedef {{wall_ns: number, cpu_ns: number}} Times */
/** @typedef {Times & {function: number, calls: number | null}} Initializer */

/**
 * @typedef {object} Startup
 * @property {(Initializer & {constructors: Initializer[]})[]} libraries
 * @property {Times} total
 * @property {number | null} before_main_ns
 * @property {number} process_count
 */

/** @typedef {{key: string, title: string, kind: "time" | "count", help: string}} Column */

/**
 * @typedef {object} Summary
 * @property {Run[]} runs
 * @property {string} contents What the report holds that may be private.
 * @property {string[]} notes
 * @property {{pid: number, name: string | null, runtime: string | null}[]} processes
 * @property {(Times & {process: number, tid: number, name: string | null, count: number})[]} threads
 * @property {(Times & {path: string})[]} modules
 * @property {Startup} startup
 * @property {Column[]} columns
 * @property {Record<string, number | null>} total By the key of a column.
 * @property {number[]} bucket_starts
 * @property {number} functions_per_block
 */

/**
 * A function's number is its index in each of these.
 * @typedef {object} Functions
 * @property {string[]} name
 * @property {string[]} type
 * @property {number[]} module
 * @property {boolean[]} ran
 * @property {boolean[]} estimated
 * @property {(string | null)[]} refusal
 * @property {boolean[]} has_code
 * @property {boolean[]} has_source
 * @property {Record<string, (number | null)[]>} metrics By the key of a column.
 */

/** @type {[Summary, Functions]} */
export const [summary, functions] = await Promise.all([
  readBlock("summary"),
  readBlock("functions"),
]);

export const functionIds = functions.name.map((_, id) => id);
export const ranIds = functionIds.filter((id) => functions.ran[id]);
export const refusedIds = functionIds.filter((id) => functions.refusal[id] !== null);

/** @typedef {Times & {path: string, label: string, index: number, rank: number}} Module */

/**
 * Builds of one file count as one module. Its label is the file's name, with its folder where that
 * name is not unique.
 */
function joinModules() {
  const byPath = /** @type {Map<string, Module>} */ (new Map());
  const uses = /** @type {Map<string, number>} */ (new Map());
  const joined = summary.modules.map(({ path, wall_ns, cpu_ns }, index) => {
    let module = byPath.get(path);
    if (!module) {
      module = { path, label: baseName(path), index, rank: 0, wall_ns: 0, cpu_ns: 0 };
      byPath.set(path, module);
      uses.set(module.label, (uses.get(module.label) ?? 0) + 1);
    }
    module.wall_ns += wall_ns;
    module.cpu_ns += cpu_ns;
    return module;
  });
  for (const module of byPath.values()) {
    if (uses.get(module.label) !== 1) module.label = module.path.split("/").slice(-2).join("/");
  }
  return joined;
}

export const modules = joinModules();
export const modulesByTime = [...new Set(modules)].sort((a, b) => b.wall_ns - a.wall_ns);
modulesByTime.forEach((module, rank) => (module.rank = rank));

/** @param {number} id */
export function moduleOf(id) {
  return modules[functions.module[id]];
}

/** @param {number} index */
export function threadLabel(index) {
  const { name, tid, count, process } = summary.threads[index];
  const owner = summary.processes[process];
  const label = `${name || owner.name || "thread"} ${count > 1 ? `× ${count}` : tid}`;
  return summary.processes.length > 1 && tid !== owner.pid ? `${label} in ${owner.pid}` : label;
}

/**
 * Functions by a column, the largest first and the unknown last.
 * @param {number[]} ids
 * @param {string} key
 * @param {boolean} rising
 */
export function sortByMetric(ids, key, rising = false) {
  const values = functions.metrics[key];
  const ranks = Float64Array.from(values, (value) =>
    value === null ? Number.MAX_VALUE : rising ? value : -value,
  );
  return ids.toSorted((a, b) => ranks[a] - ranks[b]);
}
