// What is known of one function, as src/views/html/details.c and listing.c write it.
import { readBlock, rowsOf } from "#blocks.js";
import { summary } from "#profile.js";
import { narrowed } from "#totals.js";

/**
 * @typedef {object} Histogram
 * @property {number} shift Each bar joins 2 to this power of the buckets in `bucket_starts`.
 * @property {number} first The number of the first bar that has calls.
 * @property {number[]} counts For that bar and those that follow.
 * @property {number} count
 * @property {number} sum_ns
 * @property {number} min_ns
 * @property {number} p50_ns
 * @property {number} p99_ns
 * @property {number} p999_ns
 * @property {number} max_ns
 */

/**
 * @typedef {object} SlowCall
 * @property {number} run
 * @property {number} thread
 * @property {number} start_ns
 * @property {number} wall_ns
 * @property {number | null} cpu_ns
 * @property {number | null} gc_ns
 * @property {number} stopped_ns By a collector on another thread; no part of `wall_ns`.
 * @property {boolean} estimated
 * @property {number | null} cause
 * @property {number[]} callers The nearest few, nearest first.
 * @property {{function: number, depth: number, wall_ns: number}[]} frames Depth first.
 * @property {{brief: string, sentence: string}[]} waits Longest first.
 */

/**
 * A caller or a callee, with the time that is attributed to it.
 * @typedef {import("#profile.js").Times & {function: number | null, calls: number | null}} Edge
 */

/**
 * Where a run of instructions came from.
 * @typedef {object} Origin
 * @property {number | null} file
 * @property {number} line
 * @property {string | null} inlined The functions that it was inlined from, innermost first.
 * @property {number | null} call_file With `call_line`, the function's own line that inlined it.
 * @property {number} call_line
 */

/**
 * @typedef {object} Instruction
 * @property {number} address
 * @property {string} text
 * @property {number | null} jump How many instructions further on its target is.
 * @property {string | null} target_name Of any other target.
 * @property {number | null} target_function
 * @property {Origin} origin
 * @property {number | null} cpu_ns
 * @property {number | null} executed
 * @property {number | null} taken
 * @property {boolean} starts_part
 * @property {boolean} hot
 * @property {boolean} trimmed
 */

/** @typedef {{kind: string, pass: string | null, text: string, inlined: boolean}} Remark */

/**
 * @typedef {object} Line
 * @property {number} number
 * @property {number} address Of its hottest instruction, or 0.
 * @property {number | null} cpu_ns
 * @property {number | null} executed
 * @property {number | null} function The method that starts here.
 * @property {Remark[] | null} remarks What was missed comes first.
 * @property {boolean} hot
 * @property {boolean} trimmed
 */

/**
 * @typedef {object} Section
 * @property {number} file
 * @property {string | null} inlined
 * @property {number | null} cpu_ns
 * @property {Line[]} lines
 * @property {boolean} trimmed
 */

/**
 * @typedef {object} Listing
 * @property {boolean} managed
 * @property {number | null} cpu_ns
 * @property {number | null} samples
 * @property {number | null} executed
 * @property {string | null} compiler
 * @property {string[]} notes
 * @property {{kind: string, executed: number}[]} mix
 * @property {Instruction[]} instructions
 * @property {Origin[]} origins
 * @property {Section[]} sections
 */

/**
 * @typedef {object} Details
 * @property {string | null} source
 * @property {number} line
 * @property {number | null} partial_calls
 * @property {number} timed_calls
 * @property {SlowCall[]} slow Slowest first.
 * @property {Histogram | null} inclusive
 * @property {Histogram | null} exclusive
 * @property {Histogram | null} lifetimes From entry to return, of the calls that were suspended.
 * @property {Edge[]} callers
 * @property {Edge[]} callees
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string[]} text Empty if it is missing.
 * @property {Line[]} lines Of managed code: the whole file, with the time of each method.
 * @property {string[]} notes About those lines.
 */

/**
 * @param {string} kind
 * @param {number} id
 */
async function readEntry(kind, id) {
  const size = summary.functions_per_block;
  return (await readBlock(`${kind}-${Math.floor(id / size)}`))[id % size];
}

/**
 * Those of the scope that is shown.
 * @param {number} id
 * @returns {Promise<Details>}
 */
export async function loadDetails(id) {
  const entry = await readEntry("details", id);
  const details = { ...entry, ...(narrowed && entry.narrow) };
  for (const side of ["callers", "callees"]) {
    details[side] = rowsOf(details[side]);
    for (const edge of details[side]) edge.cpu_ns = edge.wall_ns - edge.off_cpu_ns;
  }
  details.slow = details.slow.map((/** @type {any} */ call) => ({
    ...call,
    frames: rowsOf(call.frames),
  }));
  return details;
}

/**
 * Null if the report had no room for it.
 * @param {number} id
 * @returns {Promise<Listing | null>}
 */
export async function loadListing(id) {
  const isInlined = id >= (summary.first_inlined ?? Infinity);
  const listing = !isInlined && (await readEntry("listings", id));
  if (!listing) return null;
  for (const section of listing.sections) section.lines = rowsOf(section.lines);
  listing.origins = rowsOf(listing.origins);
  listing.instructions = rowsOf(listing.instructions);
  // An origin says how far after the last one it starts, and an instruction's address likewise.
  let [index, address, origin] = [0, 0, null];
  for (const each of listing.origins) listing.instructions[(index += each.after)].origin = each;
  for (const each of listing.instructions) {
    each.address = address += each.step;
    origin = each.origin ??= origin;
  }
  await loadSource(listing);
  return listing;
}

const files = /** @type {Map<number, SourceFile>} */ (new Map());

/**
 * Makes the files of a listing ready for `sourceFile`.
 * @param {Listing} listing
 */
async function loadSource(listing) {
  const wanted = new Set([
    ...listing.sections.map(({ file }) => file),
    ...listing.origins.flatMap(({ file, call_file }) => [file, call_file]),
  ]);
  for (const index of wanted) {
    if (index === null || files.has(index)) continue;
    const file = await readBlock(`file-${index}`);
    files.set(index, { ...file, lines: rowsOf(file.lines) });
  }
}

/**
 * @param {number | null} index
 * @returns {SourceFile}
 */
export function sourceFile(index) {
  return files.get(index ?? -1) ?? { path: "", text: [], lines: [], notes: [] };
}
