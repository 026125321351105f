import { callerCards } from "#callers.js";
import { loadDetails, loadSource, sourceFile } from "#details.js";
import { disassembly, disassemblyExcerpt, hotInstructionLinks } from "#disassembly.js";
import { h } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { histogramChart } from "#histogram.js";
import { functions, moduleOf, summary } from "#profile.js";
import { link, parseIndex } from "#router.js";
import { clockOf, clockSwitch } from "#scope.js";
import { hotLineLinks, sourceCards, sourceExcerpt } from "#source.js";
import { card, choiceLinks, empty, functionBadges, heading, meter } from "#widgets.js";
import { notice, numberCell, table, tiles } from "#widgets.js";

/** @typedef {import("#details.js").Details} Details */
/** @typedef {import("#details.js").Listing} Listing */
/** @typedef {import("#router.js").Route} Route */
/** @typedef {(id: number, details: Details, route: Route) => import("#dom.js").Child[]} Draw */

const SUMMARY_EDGES = 5;
const TAB_EDGES = 200;

/** @param {number} id */
function metricTiles(id) {
  const value = (/** @type {string} */ key) => functions.metrics[key][id];
  const ofTotal = (/** @type {string} */ key) =>
    `${percent(share(value(key), summary.total[key]))} of the total`;
  const split = (/** @type {string} */ part) =>
    `${duration(value(`user_${part}_ns`))} user · ${duration(value(`sys_${part}_ns`))} sys`;
  return tiles(
    ["Calls", count(value("calls")), ofTotal("calls")],
    ["Wall, exclusive", duration(value("wall_excl_ns")), ofTotal("wall_excl_ns")],
    ["Wall, inclusive", duration(value("wall_incl_ns")), ofTotal("wall_incl_ns")],
    ["CPU, exclusive", duration(value("cpu_excl_ns")), split("excl")],
    ["CPU, inclusive", duration(value("cpu_incl_ns")), split("incl")],
    value("instructions") !== null && [
      "Instructions",
      count(value("instructions")),
      ofTotal("instructions"),
    ],
  );
}

/**
 * @param {string} title
 * @param {import("#details.js").Histogram | null} histogram
 * @param {number | null} calls
 */
function latencyCard(title, histogram, calls) {
  if (!histogram) return card(title, null, empty("No call was timed."));
  const timed = histogram.count;
  const basis = calls && timed < calls ? `${count(timed)} of ${count(calls)} calls timed` : null;
  return card(title, basis ?? plural(timed, "call"), histogramChart(histogram));
}

/** @param {Listing} listing */
function mixCard({ mix, executed }) {
  const rows = mix.map((part) => {
    const fraction = share(part.executed, executed);
    const bar = h("span", { class: "time" }, meter(fraction), h("span", {}, percent(fraction)));
    const cells = [numberCell(count(part.executed)), h("td", { class: "number" }, bar)];
    return h("tr", {}, h("td", {}, part.kind), cells);
  });
  return rows.length > 0 && card("Instruction mix", null, table(["Kind", ">Executed", ""], rows));
}

/**
 * @param {number} id
 * @param {Listing} listing
 */
function excerptCard(id, listing) {
  const tabLink = (/** @type {string} */ tab, /** @type {string} */ text) =>
    h("a", { href: link(`function/${id}/${tab}`) }, text);
  const lines = sourceExcerpt(id, listing);
  if (lines) {
    return card(listing.managed ? "Source" : "Hot lines", tabLink("source", "All lines"), lines);
  }
  const instructions = disassemblyExcerpt(id, listing);
  return instructions && card("Hot instructions", tabLink("disasm", "Disassembly"), instructions);
}

/**
 * What a reader should know before trusting a listing.
 * @param {Listing} listing
 */
function listingNotes({ notes, compiler }) {
  return [
    notes.length > 0 && notice(notes.map((note) => h("span", {}, note))),
    compiler !== null && h("p", { class: "compiler" }, "Compiled by ", h("code", {}, compiler)),
  ];
}

/** @type {Draw} */
function drawSummary(id, details) {
  const calls = functions.metrics.calls[id];
  const refusal = functions.refusal[id];
  const [excerpt, mix] = [excerptCard(id, details.listing), mixCard(details.listing)];
  return [
    refusal !== null && notice(`Its calls could not be counted: ${refusal}`),
    !!details.partial_calls &&
      notice(`${plural(details.partial_calls, "call")} began or ended outside the recording.`),
    metricTiles(id),
    callerCards(id, details, { clock: "wall", limit: SUMMARY_EDGES, tab: "" }),
    h(
      "div",
      { class: "columns" },
      latencyCard("Inclusive latency", details.inclusive, calls),
      latencyCard("Exclusive latency", details.exclusive, calls),
    ),
    excerpt && mix ? h("div", { class: "columns uneven" }, excerpt, mix) : excerpt || mix,
  ];
}

/** @type {Draw} */
function drawCallers(id, details, route) {
  const limit = route.query.all ? Infinity : TAB_EDGES;
  return [callerCards(id, details, { clock: clockOf(route), limit, tab: "callers" })];
}

/** @type {Draw} */
function drawSource(id, { listing }, { query }) {
  return [
    listingNotes(listing),
    hotLineLinks(id, listing),
    listing.sections.length
      ? sourceCards(id, listing, listing.sections, `${query.file}:${query.line}`)
      : card("Source", null, empty("There is no source for this function.")),
  ];
}

/** @type {Draw} */
function drawFile(id, { listing }) {
  const [own] = listing.sections;
  const whole = { ...own, lines: sourceFile(own.file).lines };
  const start = own.lines.find((line) => line.function === id) ?? own.lines[0];
  return [sourceCards(id, listing, [whole], `${own.file}:${start?.number}`)];
}

/**
 * @param {boolean} full
 * @returns {Draw}
 */
function drawDisassembly(full) {
  return (id, { listing }, { query }) => {
    const { instructions, samples } = listing;
    const shown = instructions.filter((each) => full || !each.trimmed).length;
    const size = `${count(shown)} of ${plural(instructions.length, "instruction")}`;
    return [
      listingNotes(listing),
      hotInstructionLinks(id, listing, full),
      card(
        full ? "Full disassembly" : "Instructions with time or events",
        `${size} · ${plural(samples ?? 0, "sample")}`,
        disassembly(id, listing, full, query.at ?? ""),
      ),
    ];
  };
}

/**
 * @param {number} id
 * @param {Listing} listing
 */
function tabsOf(id, { managed }) {
  const [hasCode, hasSource] = [functions.has_code[id], functions.has_source[id]];
  return [
    { path: "", text: "Summary", draw: drawSummary },
    { path: "callers", text: "Callers and callees", draw: drawCallers },
    { path: "source", text: "Source", draw: drawSource },
    managed && hasSource && { path: "file", text: "Whole file", draw: drawFile },
    hasCode && { path: "disasm", text: "Disassembly", draw: drawDisassembly(false) },
    hasCode && { path: "full-disasm", text: "Full disassembly", draw: drawDisassembly(true) },
  ].filter((tab) => tab !== false);
}

/**
 * @param {number} id
 * @param {Details} details
 */
function origin(id, { source, line }) {
  const { path, index } = moduleOf(id);
  const place = source !== null && source !== path ? ` · ${source}` : "";
  return [
    h("a", { href: link("functions", { module: index }) }, path),
    source !== null && line > 0 ? `${place}:${line}` : place,
    ...functionBadges(id),
  ];
}

/**
 * @param {Route} route
 * @returns {Promise<import("#router.js").Page | null>}
 */
export async function functionPage(route) {
  const id = parseIndex(route.path[1], functions.name.length);
  if (id === null) return null;
  const details = await loadDetails(id);
  const tabs = tabsOf(id, details.listing);
  const current = tabs.find((tab) => tab.path === (route.path[2] ?? ""));
  if (!current) return null;
  if (current.draw !== drawCallers) await loadSource(details.listing);

  const name = functions.name[id];
  const inTree = (/** @type {string} */ path, /** @type {string} */ text) =>
    functions.ran[id] && h("a", { class: "button", href: link(path, { function: id }) }, text);
  const choices = tabs.map((tab) => ({
    text: tab.text,
    href: link(`function/${id}${tab.path && "/"}${tab.path}`),
    current: tab === current,
  }));
  return {
    title: current.path ? `${name}: ${current.text}` : name,
    content: [
      heading(
        name,
        origin(id, details),
        current.draw === drawCallers && clockSwitch(route),
        inTree("flame", "In the flame graph"),
        inTree("tree", "In the call tree"),
      ),
      choiceLinks("tabs", "Function", choices),
      ...current.draw(id, details, route),
    ],
  };
}
