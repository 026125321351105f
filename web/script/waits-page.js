import { readBlock, rowsOf } from "#blocks.js";
import { h } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { linkWith } from "#router.js";
import { waitsFlame } from "#waits-flame.js";
import { card, choiceLinks, empty, functionLine, heading, notice } from "#widgets.js";
import { numberCell, table, tiles, timeCell } from "#widgets.js";

/**
 * @typedef {object} Row
 * @property {number} function
 * @property {string} reason
 * @property {string} object
 * @property {string | null} holder
 * @property {string} sentence
 * @property {number} wait_ns
 * @property {number | null} waits
 * @property {number | null} p50_ns
 * @property {number | null} max_ns
 */

/**
 * @typedef {object} Table
 * @property {Row[]} rows The longest.
 * @property {number} count Of all rows.
 * @property {number} total_ns
 * @property {{name: string, wait_ns: number}[]} reasons
 */

/**
 * The block, as src/views/html/waits.c writes it.
 * @typedef {object} Waits
 * @property {boolean} recorded
 * @property {Table} busy Without idle waits and idle threads.
 * @property {Table} all
 * @property {import("#blocks.js").Columns<import("#waits-flame.js").Part>} parts
 * @property {string[][]} deadlocks A sentence for each thread of each cycle.
 */

const FIRST_ROWS = 15;
const HOLDERS = 3;
/** A reason or a holder with less than this share of the waiting gets no place of its own. */
const NOTABLE = 0.01;

/** @type {Record<string, string>} */
const MEANINGS = {
  lock: "for locks",
  io: "for input and output",
  sleep: "asleep",
  child: "for threads and processes",
  idle: "for work",
  fault: "for pages from disk",
  cpu: "for a processor",
};

/** @param {string | null} text */
function textLine(text) {
  return h("div", { class: "line" }, h("span", { class: "function", title: text }, text));
}

/**
 * @param {Table} waits
 * @param {boolean} whole Whether to show all the rows that the report has.
 */
function tableCard({ rows, count: all, total_ns }, whole) {
  const shown = rows.slice(0, whole ? undefined : FIRST_ROWS);
  const lines = shown.map((row) =>
    h(
      "tr",
      {},
      h(
        "td",
        { class: "name" },
        functionLine(row.function, ""),
        textLine(row.object ? `${row.reason}: ${row.object}` : row.reason),
      ),
      h("td", { class: "name" }, textLine(row.holder)),
      timeCell(row.wait_ns, total_ns),
      numberCell(count(row.waits)),
      numberCell(duration(row.p50_ns)),
      numberCell(duration(row.max_ns)),
    ),
  );
  const titles = ["Function and wait", "Holder?", ">Time", ">Waits?", ">P50?", ">Max?"];
  return card(
    "Longest waits",
    shown.length < rows.length && h("a", { href: linkWith({ rows: "all" }) }, "Show more"),
    lines.length ? table(titles, lines) : empty("No thread waited."),
    whole &&
      all > shown.length &&
      empty(`calltime waits lists ${plural(all - shown.length, "shorter one")} too.`),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page>}
 */
export async function waitsPage(route) {
  /** @type {Waits} */
  const waits = await readBlock("waits");
  const withIdle = route.query.thread === "all";
  const chosen = withIdle ? waits.all : waits.busy;
  const flame = await waitsFlame(rowsOf(waits.parts), withIdle, route);
  const isNotable = (/** @type {{wait_ns: number}} */ { wait_ns }) =>
    share(wait_ns, chosen.total_ns) >= NOTABLE;
  const reasons = chosen.reasons.filter(isNotable).sort((a, b) => b.wait_ns - a.wait_ns);
  const held = chosen.rows.filter((row) => row.holder && isNotable(row)).slice(0, HOLDERS);
  return {
    title: "Waits",
    keys: flame.keys,
    content: [
      heading(
        "Waits",
        "What threads did while they were off the processor, and who made them wait.",
        choiceLinks("switch", "Idle time", [
          { text: "Without idle", href: linkWith({ thread: null }), current: !withIdle },
          { text: "All", href: linkWith({ thread: "all" }), current: withIdle },
        ]),
      ),
      !waits.recorded && notice("This profile does not say why its threads waited, only where."),
      ...waits.deadlocks.map((steps) => notice(h("strong", {}, "Deadlock. "), steps.join(" "))),
      tiles(
        ["Waited", duration(chosen.total_ns), withIdle ? "in all threads" : "without idle time"],
        ...reasons.map(
          ({ name, wait_ns }) =>
            /** @type {[string, string, string]} */ ([
              name,
              duration(wait_ns),
              `${percent(share(wait_ns, chosen.total_ns))} ${MEANINGS[name] ?? ""}`,
            ]),
        ),
      ),
      held.length > 0 && notice(held.map((row) => row.sentence).join(" ")),
      tableCard(chosen, route.query.rows === "all"),
      flame.element,
    ],
  };
}
