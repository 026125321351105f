// Source listings. A line links to its instructions, or to the method that starts on it.
import { sourceFile } from "#details.js";
import { find, h } from "#dom.js";
import { baseName, duration, percent, plural, share } from "#format.js";
import { highlight } from "#highlight.js";
import { asideRow, EXCERPT_CONTEXT, hotLinks, hottest } from "#listing.js";
import { instructionLink, lineLink, Margin, markTarget } from "#listing.js";
import { fit, formsOf } from "#names.js";
import { link, linkWith } from "#router.js";
import { wholeTotals } from "#totals.js";
import { card } from "#widgets.js";

/** @typedef {import("#details.js").Listing} Listing */
/** @typedef {import("#details.js").Line} Line */
/** @typedef {import("#details.js").Section} Section */

const OPEN_REMARKS = 3;
const EXCERPT_METHOD_LINES = 24;
const EXCERPT_SECTIONS = 3;
const METHOD_CHARACTERS = 40;

/**
 * That calls were inlined is routine, so it takes no row until it is asked for.
 * @param {Line} line
 */
function inliningNote({ remarks }) {
  const items = (remarks ?? [])
    .filter((each) => each.inlined)
    .map(({ text }) => h("div", {}, text));
  const label = h("summary", {}, `${items.length} inlined`);
  return items.length > 0 && h("details", { class: "inlinings" }, label, items);
}

/** @param {Line} line */
function remarkRows({ remarks }) {
  const listed = (remarks ?? []).filter((each) => !each.inlined);
  const rows = listed.map(({ kind, pass, text }) =>
    asideRow(`remark ${kind}`, h("b", {}, pass ? `${kind} · ${pass}` : kind), h("span", {}, text)),
  );
  // What GCC's early inliner passes over, its main one often inlines, so those remarks start folded.
  const early = listed.findIndex(({ pass }) => pass === "einline");
  const open = Math.min(
    early < 0 ? rows.length : early,
    rows.length <= OPEN_REMARKS + 1 ? rows.length : OPEN_REMARKS,
  );
  const rest = rows.splice(open);
  if (!rest.length) return rows;
  const label = h(
    "summary",
    {},
    asideRow("remark", h("a", {}, plural(rest.length, open ? "more remark" : "remark"))),
  );
  return [...rows, h("details", {}, label, rest)];
}

/**
 * @param {number} id
 * @param {Section} section
 * @param {Margin} margin
 * @param {(line: Line) => string | false} leadsTo
 */
function sectionRows(id, { file, lines }, margin, leadsTo) {
  const { path, text } = sourceFile(file);
  const code = highlight(
    path,
    lines.map((line) => text[line.number - 1] ?? ""),
  );
  return lines.flatMap((line, index) => {
    const href = leadsTo(line);
    const skipped = index > 0 && line.number > lines[index - 1].number + 1;
    const place = h("a", { href, tabindex: !line.hot && -1 }, String(line.number));
    const other = line.function === id ? null : line.function;
    return [
      ...(skipped ? [asideRow("gap", "⋯")] : []),
      margin.row(
        line,
        { "data-line": `${file}:${line.number}`, "data-has-code": !!line.address && "yes" },
        place,
        h("span", { class: "text" }, code[index]),
        other !== null && h("a", { class: "method", href }, fit(formsOf(other), METHOD_CHARACTERS)),
        inliningNote(line),
      ),
      ...remarkRows(line),
    ];
  });
}

/**
 * @param {Listing} listing
 * @param {Section[]} sections
 */
function marginOf(listing, sections) {
  const lines = sections.flatMap((section) => section.lines);
  return listing.managed
    ? new Margin(wholeTotals.total.cpu_excl_ns, lines, "Calls")
    : new Margin(listing.cpu_ns, lines, "Executed");
}

/** @param {Section[]} sections */
function numberWidth(sections) {
  return String(Math.max(...sections.map((section) => section.lines.at(-1)?.number ?? 0))).length;
}

/**
 * Leaves out the inlined code that has no time or counts, unless the target is there.
 * @param {Section[]} sections
 * @param {string} target
 */
function trimSections(sections, target) {
  return sections.flatMap((section) => {
    const isTarget = (/** @type {Line} */ line) => `${section.file}:${line.number}` === target;
    if (
      section.inlined === null ||
      section.lines.some((line) => line.trimmed && line.address && isTarget(line))
    )
      return [section];
    return section.trimmed
      ? []
      : [{ ...section, lines: section.lines.filter((line) => !line.trimmed) }];
  });
}

/**
 * @param {number} id
 * @param {Listing} listing
 * @param {Section[]} sections The listing's own, or its whole file.
 * @param {string} target The line to show, as "file:line".
 * @param {boolean} full Whether to show the inlined code that has no time too.
 */
export function sourceCards(id, listing, sections, target, full) {
  const shown = full ? sections : trimSections(sections, target);
  const margin = marginOf(listing, sections);
  const trimmed = new Set(listing.instructions.filter((i) => i.trimmed).map((i) => i.address));

  /** @param {Line} line */
  function leadsTo({ address, function: method }) {
    if (method !== null) return link(`function/${method}`);
    return address > 0 && instructionLink(id, address, trimmed.has(address));
  }

  const cards = shown.map((section) => {
    const { path } = sourceFile(section.file);
    const time =
      !listing.managed &&
      !!section.cpu_ns &&
      ` · ${duration(section.cpu_ns)} · ${percent(share(section.cpu_ns, listing.cpu_ns))}`;
    return card(
      section.inlined === null ? baseName(path) : `${section.inlined}, inlined`,
      h("span", {}, path, time),
      margin.listing("source", numberWidth(sections), sectionRows(id, section, margin, leadsTo)),
    );
  });
  const left = sections.length - shown.length;
  const href = linkWith({ all: "yes", file: null, line: null });
  const more =
    left > 0 &&
    h(
      "p",
      {},
      h(
        "a",
        { id: "more-inlined", href },
        `Show ${plural(left, "more inlined function")}, with no time`,
      ),
    );
  const all = h("div", { class: "stack" }, cards, more);
  const row = `[data-line="${CSS.escape(target)}"]`;
  markTarget(find(all, `${row}[data-has-code]`) ?? find(all, row));
  return all;
}

/**
 * @param {number} id
 * @param {Listing} listing
 */
export function hotLineLinks(id, { sections, cpu_ns, managed }) {
  const lines = sections.flatMap(({ file, lines: own }) =>
    own
      .filter((line) => line.hot)
      .map((line) => ({
        ...line,
        text: `${baseName(sourceFile(file).path)}:${line.number}`,
        href: lineLink(id, file, line.number),
      })),
  );
  return hotLinks(hottest(lines), managed ? wholeTotals.total.cpu_excl_ns : cpu_ns);
}

/**
 * The slowest lines with their neighbours, and the start of a managed method. Null if there are none.
 * @param {number} id
 * @param {Listing} listing
 */
export function sourceExcerpt(id, listing) {
  const slowest = hottest(listing.sections.flatMap((section) => section.lines));
  const sections = listing.sections
    .filter((section) => sourceFile(section.file).text.length)
    .map((section) => {
      const centres = slowest.filter((line) => section.lines.includes(line));
      const lines = section.lines.filter(
        (line, index) =>
          (listing.managed && index < EXCERPT_METHOD_LINES) ||
          centres.some((centre) => Math.abs(centre.number - line.number) <= EXCERPT_CONTEXT),
      );
      return { ...section, lines: lines.map((line) => ({ ...line, remarks: null })) };
    })
    .filter((section) => section.lines.length)
    .slice(0, EXCERPT_SECTIONS);
  if (!sections.length) return null;

  const margin = marginOf(listing, sections);
  const rows = sections.flatMap((section) => [
    ...(section.inlined === null ? [] : [asideRow("caption", `${section.inlined}, inlined`)]),
    ...sectionRows(id, section, margin, (line) => lineLink(id, section.file, line.number)),
  ]);
  return margin.listing("source", numberWidth(sections), rows);
}
