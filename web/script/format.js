// Numbers as people read them. An unknown value is a dash.

const UNKNOWN = "–";

/**
 * Three significant digits, in the first unit that needs no more.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  const digits = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(digits)} ${units[unit]}`;
}

/** @param {number | null} ns */
export function duration(ns) {
  if (ns === null) return UNKNOWN;
  return ns === 0 ? "0" : scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number | null} size */
export function bytes(size) {
  return size === null ? UNKNOWN : scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

const grouped = new Intl.NumberFormat("en-US");

/**
 * Counts are exact, so they are never rounded.
 * @param {number | null} value
 */
export function count(value) {
  return value === null ? UNKNOWN : grouped.format(value);
}

/**
 * @param {number} value
 * @param {string} one
 * @param {string} many
 */
export function plural(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/**
 * @param {number | null} part
 * @param {number | null} whole
 */
export function share(part, whole) {
  return part && whole ? part / whole : 0;
}

/** @param {number} fraction */
export function percent(fraction) {
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : `${(fraction * 100).toFixed(1)}%`;
}

/**
 * @param {number} ns
 * @param {number} whole
 */
export function timeAndShare(ns, whole) {
  return `${duration(ns)} · ${percent(share(ns, whole))}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {number | null} unixNs */
export function date(unixNs) {
  if (!unixNs) return UNKNOWN;
  return new Date(unixNs / 1e6).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
