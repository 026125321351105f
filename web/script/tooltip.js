// One floating box that describes what the pointer or the focus is on.
import { closest, h } from "#dom.js";

const GAP = 14;
const box = h("div", { class: "tooltip", role: "tooltip", hidden: "hidden" });

function hide() {
  box.hidden = true;
}

document.body.append(box);
addEventListener("hashchange", hide);

/**
 * @param {HTMLElement} area
 * @param {string} selector The parts of the area that have a description.
 * @param {(part: HTMLElement) => HTMLElement[]} describe
 */
export function addTooltips(area, selector, describe) {
  /** @param {Event} event */
  function show(event) {
    const part = closest(event, selector);
    if (!part) return hide();
    box.replaceChildren(...describe(part));
    box.hidden = false;
    const { left, bottom } = part.getBoundingClientRect();
    const [x, y] = event instanceof MouseEvent ? [event.clientX, event.clientY] : [left, bottom];
    const fitsBelow = y + GAP + box.offsetHeight < innerHeight;
    box.style.left = `${Math.max(0, Math.min(x + GAP, innerWidth - box.offsetWidth - 2 * GAP))}px`;
    box.style.top = `${fitsBelow ? y + GAP : y - 2 * GAP - box.offsetHeight}px`;
  }

  area.addEventListener("pointermove", show);
  area.addEventListener("keyup", show);
  area.addEventListener("pointerleave", hide);
  area.addEventListener("focusout", hide);
}
