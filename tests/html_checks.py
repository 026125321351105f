"""Checks of how a page looks, which run in the browser."""

# The text whose contrast with the colours behind it is under WCAG's 4.5:1, with its ratio.
FAINT_TEXT = """
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    function luminance(layers) {
        for (const colour of layers) {
            canvas.fillStyle = colour;
            canvas.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
            .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    }
    const faint = [], seen = new Set();
    for (const element of document.body.querySelectorAll(":not(script)")) {
        const hasText = [...element.childNodes].some((node) => node.nodeValue?.trim());
        if (!hasText || !element.checkVisibility()) continue;
        const behind = [];
        for (let at = element; at; at = at.parentElement)
            behind.unshift(getComputedStyle(at).backgroundColor);
        const layers = [...behind, getComputedStyle(element).color];
        if (seen.has(String(layers))) continue;
        seen.add(String(layers));
        const [low, high] = [luminance(behind), luminance(layers)].sort((a, b) => a - b);
        const ratio = (high + 0.05) / (low + 0.05);
        if (ratio < 4.5) faint.push(`${element.className}: ${element.textContent} ${ratio}`);
    }
    return faint;
"""

# What sticks out sideways: the page itself, or a table that would have to be scrolled.
TOO_WIDE = """
    return [document.documentElement, ...document.querySelectorAll(".scrolls")]
        .filter((each) => each.scrollWidth > each.clientWidth + 1)
        .map((each) => `${each.textContent.slice(0, 40)}: ${each.scrollWidth}`);
"""


def faint_text(browser):
    found = []
    for scheme in "light", "dark", "":
        browser.script("document.documentElement.style.colorScheme = arguments[0]", scheme)
        found += [f"{scheme} {each}" for each in browser.script(FAINT_TEXT)] if scheme else []
    return found


def too_wide(browser):
    return browser.script(TOO_WIDE)
