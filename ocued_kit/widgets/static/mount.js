// A widget's outermost element, which decides who gets each key.

import { h } from "./dom.js";

const isTyping = (target) => target.matches("textarea, input:not([type=range])");

export const isChord = (event) => event.ctrlKey || event.metaKey || event.altKey;

// Running the cell, saving the notebook and the like work here as they do everywhere.
function isForNotebook(event, target) {
  if (event.key === "Enter") return event.shiftKey || isChord(event);
  if (isChord(event) && isTyping(target)) return event.key.toLowerCase() === "s";
  return isChord(event) || /^F\d+$/.test(event.key);
}

// A button or drop-down that was clicked has done its job. One reached by Tab needs its keys.
function isForControl({ key }, target, tabbed) {
  const [moves, presses] = [/^(Arrow|Page|Home|End)/.test(key), key === " " || key === "Enter"];
  if (target.matches("input[type=range]")) return moves;
  if (target.matches("select")) return tabbed && (moves || presses);
  return isTyping(target) || (tabbed && presses && target.matches("button, summary"));
}

// Shows `children`, and gives the function that cleans up. A click anywhere in them takes the
// focus. `onKey(event)` says whether it used a key, and the focus then goes to `board`.
// A `replay` below the widget takes the keys in their place while it has the focus.
// `onLeave()` is called when the user turns to a text box, a drop-down, the replay or the notebook.
export function mount(el, { name, board, onKey, onLeave, replay }, ...children) {
  const root = h("div", { class: "ok-widget", role: "group", "aria-label": name, tabindex: -1 });
  root.append(...children);
  el.append(root);
  const isInside = (event) => event.composedPath().includes(root);
  let tabbed = false;

  function key(event) {
    if (event.key === "Tab") tabbed = true;
    if (!isInside(event)) return;
    const [target] = event.composedPath();
    const runsCell = event.key === "Enter" && isForNotebook(event, target);
    const isOurs = event.type !== "keypress" && !runsCell && !isForControl(event, target, tabbed);
    const isForReplay = replay?.element.contains(target) && !isChord(event);
    const owner = isForReplay ? replay : { element: board, onKey };
    if (isOurs && owner.onKey?.(event)) {
      event.preventDefault();
      if (event.type === "keydown") owner.element?.focus({ preventScroll: true });
    } else if (isForNotebook(event, target)) return;
    event.stopPropagation();
  }
  function point(event) {
    tabbed = false;
    if (!isInside(event)) onLeave?.(); // A click on the notebook's margin does not move the focus.
    // If JupyterLab finds the focus outside the notebook, it takes it for the cell a moment later.
    else if (!root.matches(":focus-within")) root.focus({ preventScroll: true });
  }
  root.addEventListener("focusout", (event) => root.contains(event.relatedTarget) || onLeave?.());
  root.addEventListener("focusin", ({ target }) => {
    if (isTyping(target) || target.matches("select, .ok-below, .ok-below *")) onLeave?.();
  });

  // The window hears of a key first, before the notebook's shortcuts, where D D deletes the cell.
  const life = new AbortController();
  const listeners = { keydown: key, keypress: key, keyup: key, pointerdown: point };
  for (const [kind, listen] of Object.entries(listeners)) {
    window.addEventListener(kind, listen, { capture: true, signal: life.signal });
  }
  return () => life.abort();
}
