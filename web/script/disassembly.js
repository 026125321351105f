// Instructions under the function's own source lines. Inlined code says beside its first instruction
// where it came from, so that it takes no rows of its own. A branch links to its target.
import { sourceFile } from "#details.js";
import { find, h } from "#dom.js";
import { baseName, count, plural } from "#format.js";
import { asideRow, EXCERPT_CONTEXT, hex, hotLinks, hottest } from "#listing.js";
import { instructionLink, lineLink, Margin, markTarget } from "#listing.js";
import { link } from "#router.js";

/** @typedef {import("#details.js").Listing} Listing */
/** @typedef {import("#details.js").Instruction} Instruction */
/** @typedef {import("#details.js").Origin} Origin */

/**
 * The function's own line that an instruction belongs to, which for inlined code is the call.
 * @param {Origin} origin
 */
function ownLine({ file, line, inlined, call_file, call_line }) {
  return inlined !== null && call_line ? { file: call_file, line: call_line } : { file, line };
}

/**
 * @param {number} id
 * @param {{file: number | null, line: number}} place
 */
function sourceRow(id, { file, line }) {
  const { path, text } = sourceFile(file);
  return asideRow(
    "from",
    h("a", { href: lineLink(id, file, line), title: path }, `${baseName(path)}:${line}`),
    h("span", {}, text[line - 1]?.trim()),
  );
}

/**
 * @param {number} id
 * @param {Origin} origin
 */
function inlinedNote(id, { file, line, inlined }) {
  const { path, text } = sourceFile(file);
  const title = [text[line - 1]?.trim(), `Inlined from ${inlined}`].filter(Boolean).join("\n");
  const place = line > 0 && h("a", { href: lineLink(id, file, line) }, `${baseName(path)}:${line}`);
  return h("span", { class: "inlined", title }, place, ` ${inlined}`);
}

/**
 * @param {number} id
 * @param {Listing} listing
 * @param {(instruction: Instruction) => boolean} shown
 * @param {boolean} full Whether links should stay in the full listing.
 */
function instructionListing(id, { instructions, cpu_ns }, shown, full) {
  const margin = new Margin(cpu_ns, instructions, "Executed");

  /** @param {Instruction} to */
  function addressLink(to) {
    return instructionLink(id, to.address, full || to.trimmed);
  }

  /**
   * @param {number} index
   * @param {string} operands
   */
  function operandsOf(index, operands) {
    const { jump } = instructions[index];
    if (jump === null) return operands;
    const href = addressLink(instructions[index + jump]);
    return h("a", { class: "branch", href }, `${operands} ${jump <= 0 ? "↑" : "↓"}`);
  }

  /** @param {number} index */
  function targetLink(index) {
    const { target_name, target_function } = instructions[index];
    const href = target_function !== null && link(`function/${target_function}`);
    return (
      target_name !== null &&
      h("a", { class: "annotation call", href, title: target_name }, target_name)
    );
  }

  /**
   * @param {number} index
   * @param {boolean} startsRun Whether it is the first shown of those from its line.
   */
  function instructionRow(index, startsRun) {
    const instruction = instructions[index];
    const { address, text, origin, executed, taken } = instruction;
    const href = origin.line > 0 && origin.file !== null && lineLink(id, origin.file, origin.line);
    const [mnemonic, operands] = text.split(/ +(.*)/);
    const outcome =
      taken !== null &&
      !!executed &&
      `${count(taken)} taken · ${count(executed - taken)} not taken`;
    return margin.row(
      instruction,
      { "data-address": hex(address) },
      h("a", { href, tabindex: -1, title: href && `Line ${origin.line}` }, hex(address)),
      h(
        "span",
        { class: "text" },
        h("span", { class: "mnemonic" }, `${mnemonic} `),
        operandsOf(index, operands),
        targetLink(index),
        outcome && h("span", { class: "annotation" }, outcome),
      ),
      startsRun && origin.inlined !== null && inlinedNote(id, origin),
    );
  }

  /** @type {HTMLElement[]} */
  const rows = [];
  /** @type {Instruction[]} */
  let hidden = [];
  function endGap() {
    if (!hidden.length) return;
    const text = `⋯ ${plural(hidden.length, "instruction")}`;
    rows.push(asideRow("gap", h("a", { href: addressLink(hidden[0]) }, text)));
    hidden = [];
  }

  let lastLine = "";
  for (const [index, instruction] of instructions.entries()) {
    if (!shown(instruction)) {
      hidden.push(instruction);
      continue;
    }
    const resumes = hidden.length > 0 || instruction.starts_part;
    endGap();
    if (instruction.starts_part) rows.push(asideRow("caption", "Cold part"));
    const own = ownLine(instruction.origin);
    if (own.line > 0 && (resumes || lastLine !== `${own.file}:${own.line}`)) {
      rows.push(sourceRow(id, own));
      lastLine = `${own.file}:${own.line}`;
    }
    rows.push(
      instructionRow(index, resumes || instruction.origin !== instructions[index - 1]?.origin),
    );
  }
  endGap();
  const highest = instructions.reduce((most, { address }) => Math.max(most, address), 0);
  return margin.listing("instructions", hex(highest).length, rows);
}

/** Following a branch stays in one listing, which can be long, so the last one is kept. */
let last = { key: "", element: h("div") };

/**
 * @param {number} id
 * @param {Listing} listing
 * @param {boolean} full
 * @param {string} target The address to show, in hexadecimal.
 */
export function disassembly(id, listing, full, target) {
  // Its links depend on the clock and the scope, as every link does.
  const key = instructionLink(id, 0, full);
  if (last.key !== key) {
    last = { key, element: instructionListing(id, listing, (each) => full || !each.trimmed, full) };
  }
  find(last.element, ".target")?.classList.remove("target");
  markTarget(find(last.element, `[data-address="${CSS.escape(target)}"]`));
  return last.element;
}

/**
 * @param {number} id
 * @param {Listing} listing
 * @param {boolean} full
 */
export function hotInstructionLinks(id, listing, full) {
  const spots = hottest(listing.instructions).map(({ address, cpu_ns }) => ({
    text: hex(address),
    href: instructionLink(id, address, full),
    cpu_ns,
  }));
  return hotLinks(spots, listing.cpu_ns);
}

/**
 * The slowest instructions with their neighbours. Null if none is hot.
 * @param {number} id
 * @param {Listing} listing
 */
export function disassemblyExcerpt(id, listing) {
  const { instructions } = listing;
  const near = hottest(instructions)
    .map((instruction) => instructions.indexOf(instruction))
    .flatMap((i) => instructions.slice(Math.max(0, i - EXCERPT_CONTEXT), i + EXCERPT_CONTEXT + 1));
  return near.length ? instructionListing(id, listing, (each) => near.includes(each), false) : null;
}
