// What every page needs, as src/views/html/data.c writes it. Null is unknown, or none.
import { readBlock } from "#blocks.js";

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

/** @typedef {{key: string, title: string, kind: "time" | "count" | "id", help: string}} Column */

/**
 * @typedef {Times & {
 *   process: number, tid: number, name: string | null, count: number, idle: boolean
 * }} Thread
 */

/**
 * The part of the code that the report can be narrowed to.
 * @typedef {object} Narrowing
 * @property {string | null} modules The globs of --module, or null for the program's own code.
 * @property {boolean} first Whether the report opens narrowed.
 * @property {number} other_code The function that takes the time that has no caller in that part.
 */

/**
 * @typedef {object} Summary
 * @property {Run[]} runs
 * @property {string} contents What the report holds that may be private.
 * @property {string[]} notes
 * @property {{pid: number, name: string | null, runtime: string | null}[]} processes
 * @property {Thread[]} threads
 * @property {{path: string, label: string}[]} modules
 * @property {Narrowing | null} narrowing
 * @property {boolean} has_listings
 * @property {boolean} has_changes
 * @property {number | null} first_inlined The first function that exists only as inlined code. Null
 *   if the report has no switch for those.
 * @property {Startup} startup
 * @property {Column[]} columns
 * @property {number[]} bucket_starts
 * @property {number} functions_per_block
 */

/**
 * A function's number is its index in each of these.
 * @typedef {object} Functions
 * @property {string[]} name
 * @property {string[][]} short_names Ever shorter forms of the name.
 * @property {string[]} type
 * @property {number[]} module
 * @property {boolean[]} kept Whether it is in the part that the report can be narrowed to.
 * @property {(string | null)[]} refusal
 * @property {boolean[]} has_code
 * @property {boolean[]} has_source
 */

/** @type {[Summary, Functions]} */
export const [summary, functions] = await Promise.all([
  readBlock("summary"),
  readBlock("functions"),
]);

export const functionIds = functions.name.map((_, id) => id);
export const refusedIds = functionIds.filter((id) => functions.refusal[id] !== null);

/** @typedef {{path: string, label: string, index: number}} Module */

/** Builds of one file count as one module, so several indexes may give the same object. */
function joinModules() {
  const byPath = /** @type {Map<string, Module>} */ (new Map());
  return summary.modules.map(({ path, label }, index) => {
    const module = byPath.get(path) ?? { path, label, index };
    byPath.set(path, module);
    return module;
  });
}

export const modules = joinModules();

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
