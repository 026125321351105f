// The facts of each run: its command, its machine and what it used.
import { h } from "#dom.js";
import { bytes, count, date, duration, plural } from "#format.js";
import { summary } from "#profile.js";
import { card, facts } from "#widgets.js";

/** @typedef {import("#profile.js").Run} Run */

const OPEN_RUNS = 2;

const { runs } = summary;

/** @param {Run} run */
function runFacts(run) {
  /** @type {(a: number | null, aName: string, b: number | null, bName: string) => string | false} */
  const pair = (a, aName, b, bName) => a !== null && `${count(a)} ${aName}, ${count(b)} ${bName}`;
  const cores = run.cpu_count && plural(run.cpu_count, "core");
  return facts([
    ["Command", run.command && h("code", {}, run.command)],
    ["Directory", run.directory && h("code", {}, run.directory)],
    ["Started", run.started_unix_ns ? date(run.started_unix_ns) : null],
    ["Exit status", run.exit_status !== null && String(run.exit_status)],
    ["Host", run.host],
    ["Processor", [run.cpu_model, cores].filter(Boolean).join(", ")],
    ["Kernel", run.kernel],
    [
      "With overhead",
      run.user_ns !== null &&
        `${duration(run.elapsed_ns)} elapsed, ${duration(run.user_ns)} user, ` +
          `${duration(run.sys_ns)} system`,
    ],
    ["Peak memory", run.max_rss_bytes !== null && bytes(run.max_rss_bytes)],
    ["Page faults", pair(run.minor_faults, "minor", run.major_faults, "major")],
    ["Switches", pair(run.voluntary_switches, "voluntary", run.involuntary_switches, "forced")],
    ["Recorded by", `calltime ${run.calltime_version ?? ""} ${run.options ?? ""}`],
    ["This report holds", summary.contents],
  ]);
}

export function runCard() {
  if (runs.length === 1) return card("The run", null, runFacts(runs[0]));
  const each = runs.map((run, index) =>
    h(
      "details",
      { open: runs.length <= OPEN_RUNS && "open" },
      h("summary", {}, `Run ${index} on ${run.host}: ${duration(run.elapsed_ns)}`),
      runFacts(run),
    ),
  );
  return card("The runs", plural(runs.length, "run"), each);
}
