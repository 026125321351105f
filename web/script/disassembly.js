// Instructions between their source lines. A branch links to its target.
import { sourceFile } from "#details.js";
import { find, h } from "#dom.js";
import { baseName, count, plural } from "#format.js";
import { asideRow, EXCERPT_CONTEXT, hex, hotLinks, hottest } from "#listing.js";
import { instructionLink, lineLink, Margin, markTarget } from "#listing.js";
import { link } from "#router.js";

/** @typedef {import("#details.js").Listing} Listing */
/** @typedef {import("#details.js").Instruction} Instruction */

/**
 * @param {number} id
 * @param {Instruction} instruction
 */
function sourceRow(id, { file, line, inlined }) {
  const { path, text } = sourceFile(file);
  return asideRow(
    "from",
    h("a", { href: lineLink(id, file, line), title: path }, `${baseName(path)}:${line}`),
    h("span", {}, text[line - 1]?.trim()),
    inlined !== null && h("span", { class: "annotation" }, `inlined from ${inlined}`),
  );
}

/**
 * @param {number} id
 * @param {Listing} listing
 * @param {(instruction: Instruction) => boolean} shown
 * @param {boolean} full Whether links should stay in the full listing.
 */
function instructionListing(id, { instructions, cpu_ns }, shown, full) {
  const margin = new Margin(cpu_ns, instructions, "Executed");
  const byAddress = new Map(instructions.map((instruction) => [instruction.address, instruction]));

  /** @param {Instruction} to */
  function addressLink(to) {
    return instructionLink(id, to.address, full || to.trimmed);
  }

  /** @param {Instruction} instruction */
  function targetLink({ address, target, target_name, target_function }) {
    const other = target_function !== null && target_function !== id;
    const local = !other && byAddress.get(target);
    if (local) {
      const offset = target_name?.match(/\+0x[\da-f]+$/)?.[0];
      const text = `${target <= address ? "↑" : "↓"} ${offset ?? target_name ?? hex(target)}`;
      return h("a", { class: "annotation branch", href: addressLink(local) }, text);
    }
    const href = other && link(`function/${target_function}`);
    return target_name !== null && h("a", { class: "annotation call", href }, target_name);
  }

  /** @param {Instruction} instruction */
  function instructionRow(instruction) {
    const { address, text, file, line, taken, not_taken } = instruction;
    const href = line > 0 && file !== null && lineLink(id, file, line);
    const [mnemonic, operands] = text.split(/ +(.*)/);
    const outcome = `${count(taken)} taken · ${count(not_taken)} not taken`;
    return margin.row(
      instruction,
      { "data-address": hex(address) },
      h("a", { href, tabindex: -1, title: href && `Line ${line}` }, hex(address)),
      h("span", { class: "mnemonic" }, `${mnemonic} `),
      operands,
      targetLink(instruction),
      !!(taken || not_taken) && h("span", { class: "annotation" }, outcome),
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

  for (const instruction of instructions) {
    if (!shown(instruction)) {
      hidden.push(instruction);
      continue;
    }
    const resumes = hidden.length > 0;
    endGap();
    if (instruction.starts_part) rows.push(asideRow("caption", "Cold part"));
    if ((instruction.starts_line || resumes) && instruction.line > 0) {
      rows.push(sourceRow(id, instruction));
    }
    rows.push(instructionRow(instruction));
  }
  endGap();
  const highest = instructions.reduce((most, { address }) => Math.max(most, address), 0);
  return margin.listing("Address", hex(highest).length, rows);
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
  const key = `${id} ${full}`;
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
