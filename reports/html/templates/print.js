"use strict";
// Before printing, reduce each customer page's font size until it fits one A4 or Letter sheet.
// A page that is too long at the minimum size continues on a second sheet.
const SHEET_HEIGHT = 250 / 25.4 * 96, MAX_FONT_SIZE = 10, MIN_FONT_SIZE = 6;

addEventListener("beforeprint", () => {
  let overflowingPages = [...document.querySelectorAll(".case:not(.multi-sheet)")];
  overflowingPages.forEach(page => page.classList.add("paper"));
  for (let size = MAX_FONT_SIZE; size >= MIN_FONT_SIZE && overflowingPages.length; size -= 0.5) {
    overflowingPages.forEach(page => page.style.setProperty("--type", `${size}pt`));
    overflowingPages = overflowingPages.filter(page => page.offsetHeight > SHEET_HEIGHT);
  }
});
addEventListener("afterprint", () => {
  document.querySelectorAll(".paper").forEach(page => page.classList.remove("paper"));
});
