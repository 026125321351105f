// The data is in blocks of deflated JSON in base64, each decoded only when a view needs it.

const POLL_MS = 15;

export const opensInlined = document.querySelector("meta[name=opens-inlined]") !== null;

/** Whether the address asks for inlined functions as rows and frames of their own. */
export function wantsInlined() {
  const choice = new URLSearchParams(location.hash.split("?")[1]).get("inline");
  return choice ? choice === "on" : opensInlined;
}

/** That takes another set of blocks, so the page is loaded again when it changes. */
export const inlined = wantsInlined();

/** @param {string} name */
function findBlock(name) {
  const template = document.getElementById("inlined");
  const isShared = /^(listings|file)-/.test(name);
  if (!inlined || isShared || (!template && document.readyState !== "loading"))
    return document.getElementById(`block-${name}`);
  return /** @type {HTMLTemplateElement | null} */ (template)?.content.getElementById(
    `block-${name}`,
  );
}

/**
 * The script starts before the browser has read the whole file. A newline ends a block.
 * @param {string} name
 */
async function blockText(name) {
  for (;;) {
    const block = findBlock(name);
    if (block?.lastChild?.nodeValue?.endsWith("\n")) return block.textContent ?? "";
    if (document.readyState !== "loading") throw new Error("The report's file is incomplete.");
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

/**
 * @param {string} name
 * @returns {Promise<any>}
 */
export async function readBlock(name) {
  const binary = atob(await blockText(name));
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
  return new Response(
    new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

/**
 * A list as it is stored: an array for each field.
 * @template Row
 * @typedef {{[Field in keyof Row]: Row[Field][]}} Columns
 */

/**
 * @template Row
 * @param {Columns<Row>} columns
 * @returns {Row[]}
 */
export function rowsOf(columns) {
  const fields = /** @type {[string, unknown[]][]} */ (Object.entries(columns));
  return (fields[0]?.[1] ?? []).map((_, index) => {
    const row = /** @type {Record<string, unknown>} */ ({});
    for (const [field, values] of fields) row[field] = values[index];
    return /** @type {Row} */ (row);
  });
}
