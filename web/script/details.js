// What is known of one function, as src/views/html/details.c and listing.c write it.
import { readBlock, rowsOf } from "#blocks.js";
import { summary } from "#profile.js";

/**
 * @typedef {object} Histogram
 * @property {number[]} buckets Ascending. See `bucket_starts`.
 * @property {number[]} counts
 * @property {number} count
 * @property {number} sum_ns
 * @property {number} min_ns
 * @property {number} p50_ns
 * @property {number} p99_ns
 * @property {number} max_ns
 */

/**
 * A caller or a callee, with the time that is attributed to it.
 * @typedef {import("#profile.js").Times & {function: number | null, calls: number | null}} Edge
 */

/**
 * @typedef {object} Instruction
 * @property {number} address
 * @property {string} text
 * @property {number} target
 * @property {string | null} target_name
 * @property {number | null} target_function
 * @property {number | null} file
 * @property {number} line
 * @property {string | null} inlined
 * @property {number | null} cpu_ns
 * @property {number | null} executed
 * @property {number | null} taken
 * @property {number | null} not_taken
 * @property {boolean} starts_part
 * @property {boolean} starts_line
 * @property {boolean} hot
 * @property {boolean} trimmed
 */

/**
 * @typedef {object} Line
 * @property {number} number
 * @property {number} address Of its first instruction, or 0.
 * @property {number | null} cpu_ns
 * @property {number | null} executed
 * @property {number | null} function The method that starts here.
 * @property {{kind: string, pass: string | null, text: string}[] | null} remarks
 * @property {boolean} hot
 */

/**
 * @typedef {object} Section
 * @property {number} file
 * @property {string | null} inlined
 * @property {number | null} cpu_ns
 * @property {Line[]} lines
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
 * @property {Section[]} sections
 */

/**
 * @typedef {object} Details
 * @property {string | null} source
 * @property {number} line
 * @property {number | null} partial_calls
 * @property {Histogram | null} inclusive
 * @property {Histogram | null} exclusive
 * @property {Edge[]} callers
 * @property {Edge[]} callees
 * @property {Listing} listing
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string[]} text Empty if it is missing.
 * @property {Line[]} lines Of managed code: the whole file, with the time of each method.
 */

/**
 * @param {number} id
 * @returns {Promise<Details>}
 */
export async function loadDetails(id) {
  const size = summary.functions_per_block;
  const details = (await readBlock(`details-${Math.floor(id / size)}`))[id % size];
  const { listing } = details;
  details.callers = rowsOf(details.callers);
  details.callees = rowsOf(details.callees);
  listing.instructions = rowsOf(listing.instructions);
  for (const section of listing.sections) section.lines = rowsOf(section.lines);
  return details;
}

const files = /** @type {Map<number, SourceFile>} */ (new Map());

/**
 * Makes the files of a listing ready for `sourceFile`.
 * @param {Listing} listing
 */
export async function loadSource(listing) {
  const wanted = new Set([...listing.sections, ...listing.instructions].map(({ file }) => file));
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
  return files.get(index ?? -1) ?? { path: "", text: [], lines: [] };
}
