import { Board, loadPictures, outline, stripe, trail } from "./board.js";
import { button, follow, h, labelled, mount, options, requests, row, saver, store } from "./dom.js";
import { between, painted, resized, same, sceneOf, toolOf } from "./draft.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MARKS = { solvable: "✓", unsolvable: "✗", unfinished: "…" };
const MIN_SIDE = 3;

async function render({ model, el }) {
  const setup = model.get("_setup");
  const { palette } = setup;
  const board = new Board(await loadPictures(setup.pictures));
  const { ask, say, notice } = requests(model);
  const draft = () => model.get("_draft");
  const letterAt = ([r, c], rows = draft()) => rows[r][c];
  let tool = palette[1];
  let cursor = [1, 1];
  let showsCursor = false;
  let stroke = null;

  // Undo. Every change of the draft is recorded, Python's too, and a stroke counts as one.
  const history = [draft()];
  let now = 0;
  function record() {
    if (same(draft(), history[now])) return;
    if (!stroke?.recorded) now += 1;
    history.splice(now, Infinity, draft());
    if (stroke) stroke.recorded = true;
  }
  function travel(by) {
    if (stroke || !history[now + by]) return;
    now += by;
    change(history[now]);
  }
  function change(next) {
    if (same(next, draft())) return;
    say("");
    store(model, "_draft", next);
  }

  // Painting. A stroke that starts on a chef, the walker or the goal carries it along.
  function turned(letter) {
    const { letters } = toolOf(palette, letter);
    return letters[(letters.indexOf(letter) + 1) % letters.length];
  }
  function dab(cell) {
    const letter = tool.letters.includes(letterAt(cell)) ? turned(letterAt(cell)) : tool.letters[0];
    change(painted(setup, draft(), letter, cell));
  }
  function press(event) {
    event.preventDefault();
    board.canvas.focus({ preventScroll: true });
    board.canvas.setPointerCapture(event.pointerId);
    cursor = board.cellAt(event);
    const grabs = event.button === 0 && toolOf(palette, letterAt(cursor)).single;
    const brush = event.button === 2 ? palette[0] : tool;
    stroke = { from: draft(), grabs, letter: grabs ? letterAt(cursor) : brush.letters[0] };
    if (!grabs) change(painted(setup, draft(), stroke.letter, cursor));
  }
  function drag(event) {
    const cell = board.cellAt(event);
    if (showsCursor && same(cell, cursor)) return;
    const way = between(cursor, cell);
    [cursor, showsCursor] = [cell, true];
    if (stroke && way.length) {
      stroke.moved = true;
      const isTaken = (at) => toolOf(palette, letterAt(at, stroke.from)).single;
      const paint = (rows, at) => (isTaken(at) ? rows : painted(setup, rows, stroke.letter, at));
      const carries = toolOf(palette, stroke.letter).single;
      change(carries ? paint(stroke.from, cell) : way.reduce(paint, draft()));
    }
    show();
  }
  function release() {
    if (stroke?.grabs && !stroke.moved && tool.letters.includes(stroke.letter)) dab(cursor);
    stroke = null;
  }
  function key(event) {
    const [down, right] = ARROWS[event.key] ?? [];
    const numbered = palette[Number(event.key) - 1];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (down !== undefined) {
      cursor = [cursor[0] + down, cursor[1] + right];
      show();
      if (event.shiftKey) dab(cursor);
    } else if (event.key === " " || event.key === "Enter") dab(cursor);
    else if (event.key === "Delete" || event.key === "Backspace") {
      change(painted(setup, draft(), palette[0].letters, cursor));
    } else if (numbered) tool = numbered;
    else return;
    event.preventDefault();
    showsCursor = true;
    show();
  }
  function undoKey(event) {
    const letter = event.key.toLowerCase();
    const isTyping = event.target.matches("textarea, input[type=text]");
    if (isTyping || !(event.ctrlKey || event.metaKey) || !["z", "y"].includes(letter)) return;
    event.preventDefault();
    travel(letter === "y" || event.shiftKey ? 1 : -1);
  }
  const point = (shows) => () => {
    showsCursor = shows;
    show();
  };
  const listeners = {
    pointerdown: press,
    pointermove: drag,
    pointerup: release,
    pointercancel: release,
    pointerleave: point(false),
    blur: point(false),
    focus: point(true),
    keydown: key,
    contextmenu: (event) => (event.preventDefault(), event.stopPropagation()),
  };
  for (const [kind, listen] of Object.entries(listeners))
    board.canvas.addEventListener(kind, listen);
  Object.assign(board.canvas, { tabIndex: 0, role: "application", ariaLabel: "Level" });
  board.canvas.classList.add("ok-paintable");

  // The controls.
  const tools = palette.map((own, index) => {
    const picture = h("img", { src: setup.pictures[own.sprites[0]], alt: "" });
    const face = h("span", {}, picture, h("kbd", { "aria-hidden": "true" }, index + 1), own.name);
    return button(face, () => ((tool = own), show()), { class: "ok-tool" });
  });
  const undo = button("Undo", () => travel(-1));
  const redo = button("Redo", () => travel(1));
  const sides = [0, 1].map(() =>
    h("input", { type: "number", min: MIN_SIDE, max: setup.maxSide, step: 1, onchange: resize }),
  );
  function resize() {
    if (sides.every((side) => side.value && side.checkValidity())) {
      change(resized(setup, draft(), ...sides.map((side) => side.valueAsNumber)));
    } else say(`A side has ${MIN_SIDE} to ${setup.maxSide} cells.`, true);
    show();
  }
  const groups = Object.entries(setup.starts);
  const start = h(
    "select",
    {},
    ...groups.map(([label, names]) => h("optgroup", { label }, ...options(names))),
  );
  const text = h("textarea", { rows: 7, spellcheck: "false", "aria-label": "Level text" });
  const usePasted = () => ask("paste", { text: text.value.slice(0, setup.maxText + 1) });
  const attempt = button("▶ Let the policy play", () => ask("try"), { class: "ok-main" });
  const verdict = h("div", { class: "ok-verdict", role: "status" });
  const result = h("strong", { role: "status" });
  const legend = h("div", { class: "ok-hint" });
  const place = h("div", { class: "ok-unseen", "aria-live": "polite" });

  mount(
    el,
    "Level editor",
    h("div", { class: "ok-row ok-palette", role: "group", "aria-label": "Palette" }, ...tools),
    h(
      "div",
      { class: "ok-columns" },
      h("div", { class: "ok-stage" }, board.canvas, legend, place),
      h(
        "div",
        { class: "ok-side" },
        verdict,
        row(attempt, result),
        row(
          undo,
          redo,
          button("Random edits", () => ask("edit")),
        ),
        setup.maxSide && row(labelled("Rows", sides[0]), labelled("Columns", sides[1])),
        row(
          labelled("Start from", start),
          button("Open", () => ask("start", { name: start.value })),
        ),
        saver(ask, "my_level.txt", ["Load", "load"]),
        notice,
        h(
          "details",
          {},
          h("summary", {}, "Paste or copy text"),
          text,
          row(
            button("Use this text", usePasted),
            button("Show the drawing as text", () => (text.value = draft().join("\n"))),
          ),
        ),
        h(
          "div",
          { class: "ok-hint" },
          "Drag to paint, and right-drag to erase. Or pick with the number keys, move with the ",
          "arrows, and paint with Space or Shift+arrow.",
        ),
      ),
    ),
  ).addEventListener("keydown", undoKey);

  function show() {
    const size = [draft().length, draft()[0].length];
    const [judged, tried] = [model.get("_verdict"), model.get("_trial")];
    const reach = same(judged.draft, draft()) ? judged.reach : [];
    const trails = same(tried.draft, draft()) ? tried.trails : [];
    cursor = cursor.map((value, axis) => Math.max(0, Math.min(value, size[axis] - 1)));
    board.draw(sceneOf(setup, draft()), {
      under: (pen) => {
        if (trails.length) trails.forEach((moves, seat) => trail(pen, seat, moves, trails.length));
        else reach.forEach((cells, seat) => stripe(pen, seat, cells));
      },
      over: (pen) => showsCursor && outline(pen, cursor),
    });

    const write = (element, words) =>
      element.textContent === words || (element.textContent = words);
    const agents = palette.filter((own) => own.stands).map((own) => own.name.toLowerCase());
    const marks = trails.length ? ["solid", "dotted"] : ["╱╱", "╲╲"];
    const keys = agents.map((name, seat) => `${marks[seat]} ${name}`).join(", ");
    write(legend, `${trails.length ? "Walked" : "Can reach"}: ${keys}`);
    write(verdict, `${MARKS[judged.state]} ${judged.text}`);
    write(result, trails.length ? tried.text : "");
    const under = toolOf(palette, letterAt(cursor)).name;
    write(place, showsCursor ? `Row ${cursor[0] + 1}, column ${cursor[1] + 1}: ${under}` : "");
    verdict.dataset.state = same(judged.draft, draft()) ? judged.state : "waiting";
    attempt.hidden = !model.get("_can_try");
    undo.ariaDisabled = String(now === 0);
    redo.ariaDisabled = String(now === history.length - 1);
    tools.forEach((element, index) => (element.ariaPressed = String(palette[index] === tool)));
    sides.forEach((side, axis) => (side.value = size[axis]));
  }
  model.on("change:_draft", record);
  follow(model, ["_draft", "_verdict", "_trial", "_can_try"], show);
}

export default { render };
