// What source and disassembly share: rows of code with time and counts in the margin.
import { classes, h } from "#dom.js";
import { count, duration, percent, share } from "#format.js";
import { link } from "#router.js";

/** @typedef {import("#dom.js").Child} Child */

/**
 * The browser lays out only the groups of instructions that are in view, and works out the height of
 * the others from their number of rows. So each of those rows must be exactly one line high, or a
 * jump would miss its target.
 */
const GROUP_ROWS = 200;
const HOTTEST = 5;
/** How many rows on each side of a hot one an excerpt shows. */
export const EXCERPT_CONTEXT = 2;

export class Margin {
  /**
   * @param {number | null} whole The time that shares are of.
   * @param {{cpu_ns: number | null, executed: number | null}[]} rows
   * @param {string} countTitle
   */
  constructor(whole, rows, countTitle) {
    const most = rows.reduce((largest, row) => Math.max(largest, row.executed ?? -1), -1);
    this.whole = whole;
    this.peak = rows.reduce((largest, row) => Math.max(largest, row.cpu_ns ?? 0), 0);
    this.countTitle = most >= 0 && countTitle;
    this.countWidth = most >= 0 ? Math.max(count(most).length, countTitle.length) + 2 : 0;
  }

  /**
   * @param {{cpu_ns: number | null, executed: number | null, hot: boolean}} measured
   * @param {import("#dom.js").Attributes} attributes
   * @param {Child} place Its line number or address.
   * @param {...Child} code
   */
  row({ cpu_ns, executed, hot }, attributes, place, ...code) {
    const heat = !!cpu_ns && `--heat:${share(cpu_ns, this.peak).toFixed(3)}`;
    return h(
      "div",
      { ...attributes, class: classes("row", hot && "hot"), style: heat, tabindex: hot && -1 },
      h("span", { class: "cost" }, !!cpu_ns && duration(cpu_ns)),
      h("span", { class: "part" }, !!cpu_ns && percent(share(cpu_ns, this.whole))),
      h("span", { class: "runs" }, executed !== null && count(executed)),
      h("span", { class: "place" }, place),
      h("span", { class: "code" }, ...code),
    );
  }

  /**
   * @param {"source" | "instructions"} kind
   * @param {number} placeWidth In characters.
   * @param {HTMLElement[]} rows
   */
  listing(kind, placeWidth, rows) {
    const placeTitle = kind === "source" ? "Line" : "Address";
    const titles = h(
      "div",
      { class: "row titles" },
      Object.entries({ cost: "CPU", part: "Share", runs: this.countTitle, place: placeTitle }).map(
        ([column, title]) => h("span", { class: column }, h("small", {}, title)),
      ),
    );
    const groups = [];
    for (let start = 0; kind === "instructions" && start < rows.length; start += GROUP_ROWS) {
      const group = rows.slice(start, start + GROUP_ROWS);
      groups.push(h("div", { class: "group", style: `--rows:${group.length}` }, group));
    }
    const place = Math.max(placeWidth, placeTitle.length + 1) + 2;
    const widths = `--runs:${this.countWidth}ch;--place:${place}ch`;
    return h(
      "div",
      { class: `listing ${kind}`, style: widths },
      h("div", {}, titles, groups.length ? groups : rows),
    );
  }
}

/**
 * A row with nothing in the margin.
 * @param {string} kind
 * @param {...Child} content
 */
export function asideRow(kind, ...content) {
  return h("div", { class: `row ${kind}` }, h("span", { class: "code" }, ...content));
}

/**
 * The slowest of the hot lines or instructions.
 * @template {{cpu_ns: number | null, hot: boolean}} Row
 * @param {Row[]} rows
 */
export function hottest(rows) {
  return rows
    .filter((row) => row.hot)
    .sort((a, b) => (b.cpu_ns ?? 0) - (a.cpu_ns ?? 0))
    .slice(0, HOTTEST);
}

/**
 * Shortcuts into a listing, which may start with pages of cold code.
 * @param {{text: string, href: string, cpu_ns: number | null}[]} spots
 * @param {number | null} whole
 */
export function hotLinks(spots, whole) {
  const links = spots.map(({ text, href, cpu_ns }) =>
    h("a", { href }, text, " ", h("b", {}, percent(share(cpu_ns, whole)))),
  );
  return links.length > 0 && h("nav", { class: "hottest" }, "Hottest", links);
}

/**
 * Marks the row that an address names.
 * @param {Element | null | undefined} row
 */
export function markTarget(row) {
  row?.classList.add("target");
  row?.setAttribute("tabindex", "-1");
}

/** @param {number} address */
export function hex(address) {
  return address.toString(16);
}

/**
 * @param {number} id
 * @param {number | null} file
 * @param {number} line
 */
export function lineLink(id, file, line) {
  return link(`function/${id}/source`, { file, line });
}

/**
 * @param {number} id
 * @param {number} address
 * @param {boolean} full
 */
export function instructionLink(id, address, full) {
  return link(`function/${id}/${full ? "full-disasm" : "disasm"}`, { at: hex(address) });
}
