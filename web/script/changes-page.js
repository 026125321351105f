// The first page of a report that `calltime diff` wrote. Its other pages are of the new profile.
import { changesFlame } from "#changes-flame.js";
import { changesTable } from "#changes-table.js";
import { changeLines, hasIdleThreads, loadChanges } from "#changes.js";
import { h } from "#dom.js";
import { date, duration, plural } from "#format.js";
import { link } from "#router.js";
import { choiceLinks, facts, heading } from "#widgets.js";

/** @type {Record<string, string>} */
const TILE_TITLES = {
  wall_excl_ns: "Wall time, summed over threads",
  cpu_excl_ns: "CPU time",
  calls: "Calls",
  instructions: "Instructions",
};

/** @param {import("#changes.js").Side} side */
function describeSide({ path, command, host, started_unix_ns, runs }) {
  const about = [runs > 1 && plural(runs, "run"), host, started_unix_ns && date(started_unix_ns)];
  return [
    h("b", { class: "file" }, path),
    h("code", {}, command),
    h("span", { class: "muted" }, about.filter(Boolean).join(" · ")),
  ];
}

/** @param {import("#changes.js").Changes} changes */
function totalTiles({ columns, rows }) {
  const tiles = Object.entries(TILE_TITLES).map(([key, title]) => {
    const column = columns.find((each) => each.key === key);
    if (!column || column.old[rows.length] === null || column.new[rows.length] === null)
      return null;
    const [change, values] = changeLines(column, rows.length);
    return h(
      "div",
      {},
      h("dt", {}, title),
      h("dd", {}, change),
      h("dd", { class: "detail" }, values.textContent),
    );
  });
  return h("dl", { class: "tiles" }, tiles);
}

/** @param {import("#changes.js").Changes} changes */
function idleNote(changes) {
  const [before, after] = [changes.old, changes.new].map((side) => duration(side.idle_ns));
  return h(
    "p",
    { id: "idle", class: "muted" },
    `Set aside: threads that only idled, with ${before} → ${after} of wall time. `,
    h("a", { href: link("changes", { thread: "all" }) }, "Show all threads"),
  );
}

/**
 * @param {import("#router.js").Route} route
 * @returns {Promise<import("#router.js").Page | null>}
 */
export async function changesPage(route) {
  const [, tab = ""] = route.path;
  if (tab !== "" && tab !== "flame") return null;
  const allThreads = !tab && route.query.thread === "all";
  const changes = await loadChanges(allThreads);
  const view = tab
    ? await changesFlame(changes, route)
    : { ...changesTable(changes, route.query), keys: {} };
  const means = changes.per_run ? " Counts and times are means for one run." : "";
  return {
    title: "Changes",
    keys: view.keys,
    content: [
      heading("Changes", `The other pages are of the new profile.${means}`),
      h(
        "div",
        { class: "sides" },
        facts([
          ["Old", describeSide(changes.old)],
          ["New", describeSide(changes.new)],
        ]),
      ),
      totalTiles(changes),
      !allThreads && hasIdleThreads(changes) && idleNote(changes),
      choiceLinks("tabs", "Changes", [
        { text: "By function", href: link("changes"), current: !tab },
        { text: "Differential flame graph", href: link("changes/flame"), current: !!tab },
      ]),
      h("div", { class: "controls toolbar" }, view.controls),
      ...view.content,
    ],
  };
}
