// Light or dark: the system's choice, until the user makes one.

const STORAGE_KEY = "calltime-theme";
const root = document.documentElement;

/**
 * A browser may refuse storage to a local file. The choice then lasts as long as the page.
 * @param {(storage: Storage) => void} use
 */
function withStorage(use) {
  try {
    use(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

withStorage((storage) => (root.style.colorScheme = storage.getItem(STORAGE_KEY) ?? ""));

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  root.style.colorScheme = theme;
  withStorage((storage) => storage.setItem(STORAGE_KEY, theme === system ? "" : theme));
}
