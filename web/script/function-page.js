import { callerCards } from "#callers.js";
import { clockOf, clockSwitch } from "#controls.js";
import { loadDetails, loadListing, sourceFile } from "#details.js";
import { disassembly, disassemblyExcerpt, hotInstructionLinks } from "#disassembly.js";
import { h } from "#dom.js";
import { count, duration, percent, plural, share } from "#format.js";
import { histogramChart } from "#histogram.js";
import { fit, formsOf } from "#names.js";
import { functions, moduleOf, summary } from "#profile.js";
import { link, linkWith, parseIndex } from "#router.js";
import { slowCards, slowLink } from "#slow-calls.js";
import { hotLineLinks, sourceCards, sourceExcerpt } from "#source.js";
import { functionSpread } from "#spread.js";
import { narrowed, totals, wholeTotals } from "#totals.js";
import { card, choiceLinks, empty, functionBadges, heading, meter } from "#widgets.js";
import { notice, numberCell, table, tiles } from "#widgets.js";

/** @typedef {import("#details.js").Details} Details */
/** @typedef {import("#details.js").Listing} Listing */
/** @typedef {import("#router.js").Route} Route */
/** @typedef {{id: number, details: Details, listing: Listing | null, route: Route}} Subject */
/** @typedef {(subject: Subject) => import("#dom.js").Child[]} Draw */

const SUMMARY_EDGES = 5;
const TAB_EDGES = 200;
const NOT_NARROWED = "Single calls were not timed together with the other code that they called.";

/** @param {number} id */
function isOutOfScope(id) {
  return wholeTotals.ran[id] && !totals.ran[id];
}

/** @param {number} id */
function metricTiles(id) {
  const value = (/** @type {string} */ key) => totals.metrics[key][id];
  const ofTotal = (/** @type {string} */ key) =>
    `${percent(share(value(key), totals.total[key]))} of the total`;
  const split = (/** @type {string} */ part) =>
    `${duration(value(`user_${part}_ns`))} user · ${duration(value(`sys_${part}_ns`))} sys`;
  return tiles(
    ["Calls", count(value("calls")), ofTotal("calls")],
    ["Wall, exclusive", duration(value("wall_excl_ns")), ofTotal("wall_excl_ns")],
    ["Wall, inclusive", duration(value("wall_incl_ns")), ofTotal("wall_incl_ns")],
    ["CPU, exclusive", duration(value("cpu_excl_ns")), split("excl")],
    ["CPU, inclusive", duration(value("cpu_incl_ns")), split("incl")],
    !!value("suspended_ns") && ["Suspended", duration(value("suspended_ns")), "summed over calls"],
    value("instructions") !== null && [
      "Instructions",
      count(value("instructions")),
      ofTotal("instructions"),
    ],
  );
}

/**
 * @param {number} id
 * @param {Details} details
 * @param {"inclusive" | "exclusive"} kind
 */
function latencyCard(id, details, kind) {
  const title = kind === "inclusive" ? "Inclusive latency" : "Exclusive latency";
  const histogram = details[kind];
  const whyNone = narrowed && details.inclusive ? NOT_NARROWED : "No call was timed.";
  if (!histogram) return card(title, null, empty(whyNone));
  const [calls, timed] = [totals.metrics.calls[id] ?? 0, details.timed_calls];
  const basis =
    timed < calls
      ? `≈ from ${count(timed)} timed calls of ${count(calls)}`
      : plural(histogram.count, "call");
  /** @type {(from: number, to: number) => string | false} */
  const linkTo = (from, to) =>
    kind === "inclusive" &&
    details.slow.some((call) => from <= call.wall_ns && call.wall_ns < to) &&
    slowLink(id, { from, to });
  return card(title, basis, histogramChart(histogram, linkTo));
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
 * @param {{notes: string[], compiler: string | null}} listing
 */
function listingNotes({ notes, compiler }) {
  return [
    notes.length > 0 && notice(notes.map((note) => h("span", {}, note))),
    compiler !== null && h("p", { class: "compiler" }, "Compiled by ", h("code", {}, compiler)),
  ];
}

/** @type {Draw} */
function drawSummary({ id, details, listing, route }) {
  const refusal = functions.refusal[id];
  const [excerpt, mix] = listing ? [excerptCard(id, listing), mixCard(listing)] : [];
  if (isOutOfScope(id)) return [excerpt];
  return [
    refusal !== null && notice(`Its calls could not be counted: ${refusal}`),
    !!details.partial_calls &&
      notice(
        `${plural(details.partial_calls, "call")} began or ended outside the recording, or went on in a forked child.`,
      ),
    metricTiles(id),
    functionSpread(id),
    callerCards(id, details, { clock: clockOf(route), limit: SUMMARY_EDGES, tab: "" }),
    h(
      "div",
      { class: "columns" },
      latencyCard(id, details, "inclusive"),
      latencyCard(id, details, "exclusive"),
    ),
    details.lifetimes &&
      card(
        "From entry to return, of the calls that were suspended",
        plural(details.lifetimes.count, "call"),
        histogramChart(details.lifetimes, () => false),
      ),
    excerpt && mix ? h("div", { class: "columns uneven" }, excerpt, mix) : excerpt || mix,
  ];
}

/** @type {Draw} */
function drawCallers({ id, details, route }) {
  if (isOutOfScope(id)) return [];
  const limit = route.query.all ? Infinity : TAB_EDGES;
  return [callerCards(id, details, { clock: clockOf(route), limit, tab: "callers" })];
}

/** @type {Draw} */
function drawSlow({ id, details, route }) {
  return slowCards(id, details.slow, route);
}

/** @type {Draw} */
function drawSource({ id, listing, route: { query } }) {
  if (!listing) {
    const text =
      "This function took too little time for a report of this size to hold its listing. ";
    const commands = [h("code", {}, "calltime source"), " and ", h("code", {}, "calltime disasm")];
    return [card("Source", null, empty(text, commands, " show it from the profile."))];
  }
  return [
    listingNotes(listing),
    hotLineLinks(id, listing),
    listing.sections.length
      ? sourceCards(id, listing, listing.sections, `${query.file}:${query.line}`, !!query.all)
      : card("Source", null, empty("There is no source for this function.")),
  ];
}

/** @type {Draw} */
function drawFile({ id, listing }) {
  if (!listing) return [];
  const [own] = listing.sections;
  const { lines, notes } = sourceFile(own.file);
  const start = own.lines.find((line) => line.function === id) ?? own.lines[0];
  return [
    listingNotes({ ...listing, notes: [...new Set([...listing.notes, ...notes])] }),
    sourceCards(id, listing, [{ ...own, lines }], `${own.file}:${start?.number}`, true),
  ];
}

/**
 * @param {boolean} full
 * @returns {Draw}
 */
function drawDisassembly(full) {
  return ({ id, listing, route: { query } }) => {
    if (!listing) return [];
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

/** @param {Subject} subject */
function tabsOf({ id, details, listing }) {
  const [hasCode, hasSource] = [functions.has_code[id], functions.has_source[id]];
  const isCode =
    summary.has_listings &&
    id !== summary.narrowing?.other_code &&
    id < (summary.first_inlined ?? Infinity);
  return [
    { path: "", text: "Summary", draw: drawSummary },
    { path: "callers", text: "Callers and callees", draw: drawCallers },
    details.slow.length > 0 && { path: "slow", text: "Slowest calls", draw: drawSlow },
    isCode && { path: "source", text: "Source", draw: drawSource },
    !!listing?.managed && hasSource && { path: "file", text: "Whole file", draw: drawFile },
    hasCode && { path: "disasm", text: "Disassembly", draw: drawDisassembly(false) },
    hasCode && { path: "full-disasm", text: "Full disassembly", draw: drawDisassembly(true) },
  ].filter((tab) => tab !== false);
}

/**
 * Says why a function has no numbers in this scope.
 * @param {number} id
 */
function scopeNotice(id) {
  const everything = h("a", { href: linkWith({ scope: "all" }) }, "Show all code");
  return (
    isOutOfScope(id) &&
    notice(
      h(
        "span",
        {},
        "This function is outside the code that is shown, so its time counts for its callers. ",
        everything,
      ),
    )
  );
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
  const [details, listing] = await Promise.all([loadDetails(id), loadListing(id)]);
  const subject = { id, details, listing, route };
  const tabs = tabsOf(subject);
  const current = tabs.find((tab) => tab.path === (route.path[2] ?? ""));
  if (!current) return null;

  const name = fit(formsOf(id), Infinity);
  const wholeName =
    name !== functions.name[id] &&
    h(
      "details",
      { class: "whole-name" },
      h("summary", {}, "Whole name"),
      h("code", {}, functions.name[id]),
    );
  const inTree = (/** @type {string} */ path, /** @type {string} */ text) =>
    totals.ran[id] && h("a", { class: "button", href: link(path, { function: id }) }, text);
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
        [drawSummary, drawCallers].includes(current.draw) && clockSwitch(route),
        inTree("flame", "In the flame graph"),
        inTree("tree", "In the call tree"),
      ),
      wholeName,
      choiceLinks("tabs", "Function", choices),
      scopeNotice(id),
      ...current.draw(subject),
    ],
  };
}
