import { Board, loadPictures, outline, stripe, trail } from "./board.js";
import { button, follow, h, labelled, options, row, showMenu, write } from "./dom.js";
import { between, painted, same, sceneOf, toolOf } from "./draft.js";
import { Kept } from "./kept.js";
import { Kernel } from "./kernel.js";
import { isChord, mount } from "./mount.js";
import { replayBox } from "./replayer.js";
import { resized } from "./resize.js";
import { saver } from "./saver.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MARKS = { solvable: "✓", unsolvable: "✗", unfinished: "…" };
const MIN_SIDE = 3;

async function render({ model, el }) {
  const setup = model.get("_setup");
  const { palette } = setup;
  const pictures = await loadPictures(setup.pictures);
  const board = new Board(pictures, 540, 400, 96);
  const kernel = new Kernel(model);
  const kept = new Kept(setup);
  const replay = replayBox(kernel);
  const judged = () => model.get("_verdict");

  // The drawing is the present one in the undo list. The page is ahead of Python, never behind.
  const history = [judged().draft];
  let now = 0;
  let { revision } = judged();
  const draft = () => history[now];
  const letterAt = ([r, c], rows = draft()) => rows[r][c];
  let tool = palette[1];
  let cursor = [1, 1];
  let showsCursor = false;
  let stroke = null;

  // Every change can be undone, Python's too, and a stroke counts as one.
  function record(next) {
    if (same(next, draft())) return;
    if (!stroke?.recorded) now += 1;
    history.splice(now, Infinity, next);
    if (stroke) stroke.recorded = true;
  }
  function travel(by) {
    if (stroke || !history[now + by]) return;
    now += by;
    send();
  }
  function change(next) {
    if (same(next, draft())) return;
    record(next);
    send();
  }
  function keep(opened) {
    const isKept = kept.keep(draft(), opened);
    kernel.advice = isKept ? "The new editor will offer this drawing back." : "";
  }
  function send() {
    keep(false);
    write(losses, "");
    kernel.say("");
    kernel.ask("draw", { draft: draft(), revision });
    show();
  }
  // Python has replaced the drawing, or another view of this editor has changed it.
  function adopt() {
    if (judged().revision === revision && kernel.owes("draw")) return;
    if (!same(judged().draft, draft())) stroke = null;
    record(judged().draft);
    if (judged().revision === revision) return;
    revision = judged().revision;
    kept.begin();
    keep(true);
    write(losses, "");
    kernel.forget("try", "edit", "replay");
  }
  function replaceBy(action, details) {
    kernel.say("");
    kernel.ask(action, details);
  }

  // Painting. A stroke that starts on a chef, the walker or the goal carries it over the floor.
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
    // Taking the focus applies a size that was typed, and the cells then move under the pointer.
    const resizes = sides.some((side, axis) => side.valueAsNumber !== size()[axis]);
    board.canvas.focus({ preventScroll: true });
    if (resizes) return showSize();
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
      const [brush, under] = [toolOf(palette, stroke.letter), (at) => letterAt(at, stroke.from)];
      const paint = (rows, at) => painted(setup, rows, stroke.letter, at);
      const isFree = (at) => !toolOf(palette, under(at)).single;
      if (!brush.single) change(way.filter(isFree).reduce(paint, draft()));
      else if ((palette[0].letters + brush.letters).includes(under(cell))) {
        change(paint(stroke.from, cell));
      }
    }
    show();
  }
  function release() {
    if (stroke?.grabs && !stroke.moved && tool.letters.includes(stroke.letter)) dab(cursor);
    stroke = null;
  }
  function onKey(event) {
    const [down, right] = ARROWS[event.key] ?? [];
    const numbered = palette[Number(event.key) - 1];
    if (event.type !== "keydown") return false;
    if (isChord(event)) return undoKey(event);
    if (down !== undefined) {
      cursor = [cursor[0] + down, cursor[1] + right];
      show();
      if (event.shiftKey) dab(cursor);
    } else if (event.key === " " || event.key === "Enter") dab(cursor);
    else if (event.key === "Delete" || event.key === "Backspace") {
      change(painted(setup, draft(), palette[0].letters, cursor));
    } else if (numbered) tool = numbered;
    else return false;
    showsCursor = true;
    show();
    return true;
  }
  function undoKey(event) {
    const letter = event.key.toLowerCase();
    if (event.altKey || !["z", "y"].includes(letter)) return false;
    travel(letter === "y" || event.shiftKey ? 1 : -1);
    return true;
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
    if (!sides.every((side) => side.value && side.checkValidity())) {
      showSize();
      return kernel.say(`A side has ${MIN_SIDE} to ${setup.maxSide} cells.`, true);
    }
    const made = resized(setup, draft(), ...sides.map((side) => side.valueAsNumber));
    const list = (words, names) => (names.length ? `${words}: ${names.join(", ")}. ` : "");
    const cut = made.isCut ? "No row or column was spare, so the layout of counters changed. " : "";
    const lost = list("Dropped, until you undo", made.dropped);
    change(made.draft);
    write(losses, cut + list("Moved to fit", made.moved) + lost);
  }
  // It is apart from the notice, which the click that ends the typing of a size would clear.
  const losses = h("div", { class: "ok-failed ok-question", role: "status" });
  const groups = Object.entries(setup.starts);
  const start = h(
    "select",
    {},
    ...groups.map(([label, names]) => h("optgroup", { label }, ...options(names))),
  );
  const text = h("textarea", { rows: 7, spellcheck: "false", "aria-label": "Level text" });
  const usePasted = () => replaceBy("paste", { text: text.value.slice(0, setup.maxText + 1) });
  const partner = h("select", { onchange: setPartner });
  async function setPartner() {
    await kernel.ask("partner", { name: partner.value });
    show();
  }
  async function play() {
    if (kernel.owes("try")) return;
    kernel.say("");
    const reply = kernel.ask("try");
    show();
    await reply;
    show();
  }
  const attempt = button("▶ Let the policy play", play, { class: "ok-main" });
  const verdict = h("div", { class: "ok-verdict", role: "status" });
  const progress = h("progress", { "aria-label": "The policy is playing" });
  const result = h("strong", { role: "status" });
  const review = button("Replay", () => replay.open().then(show));
  const agents = palette.filter((own) => own.stands).map((own) => own.name.toLowerCase());
  const trial = h(
    "div",
    { class: "ok-trial" },
    row(attempt, review),
    agents.length > 1 ? labelled("Partner", partner) : null,
    h("div", { class: "ok-row ok-line ok-result" }, result, progress),
  );
  const legend = h("div", { class: "ok-hint" });
  const place = h("div", { class: "ok-unseen", "aria-live": "polite" });

  const unmount = mount(
    el,
    { name: "Level editor", board: board.canvas, onKey, replay },
    h("div", { class: "ok-palette", role: "group", "aria-label": "Palette" }, ...tools),
    h(
      "div",
      { class: "ok-columns" },
      h(
        "div",
        { class: "ok-stage ok-easel" },
        h("div", { class: "ok-frame" }, board.canvas),
        legend,
        kept.offer(pictures, draft(), change),
        place,
      ),
      h(
        "div",
        { class: "ok-side" },
        verdict,
        trial,
        row(
          undo,
          redo,
          button("Random edits", () => replaceBy("edit")),
        ),
        setup.maxSide && row(labelled("Rows", sides[0]), labelled("Columns", sides[1])),
        h(
          "div",
          { class: "ok-row ok-line" },
          labelled("Start from", start),
          button("Open", () => replaceBy("start", { name: start.value })),
        ),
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
        saver(
          kernel,
          "my_level.txt",
          () => ({ revision }),
          (name) => replaceBy("load", { name }),
        ),
        losses,
        kernel.notice,
        kernel.health,
      ),
    ),
    h(
      "div",
      { class: "ok-hint" },
      "Drag to paint, and right-drag to erase. Or pick with the number keys, move with the ",
      "arrows, and paint with Space or Shift+arrow. ",
      `To draw a ${setup.otherKind}, run `,
      h("code", {}, `LevelEditor("${setup.otherKind}")`),
      " in a cell.",
    ),
    replay.element,
  );

  const size = () => [draft().length, draft()[0].length];
  const showSize = () => sides.forEach((side, axis) => (side.value = size()[axis]));
  function show() {
    const [tried, players] = [model.get("_trial"), model.get("_players")];
    const [isJudged, isPlaying] = [same(judged().draft, draft()), kernel.owes("try")];
    if (!same(size(), [board.rows, board.columns])) showSize(); // Else a number may be half typed.
    const reach = isJudged ? judged().reach : [];
    const trails = same(tried.draft, draft()) ? tried.trails : [];
    cursor = cursor.map((value, axis) => Math.max(0, Math.min(value, size()[axis] - 1)));
    board.draw(sceneOf(setup, draft()), {
      under: (pen) => {
        if (trails.length) trails.forEach((moves, seat) => trail(pen, seat, moves, trails.length));
        else reach.forEach((cells, seat) => stripe(pen, seat, cells));
      },
      over: (pen) => showsCursor && outline(pen, cursor),
    });

    const marks = trails.length ? ["solid", "dotted"] : ["╱╱", "╲╲"];
    const keys = agents.map((name, seat) => `${marks[seat]} ${name}`).join(", ");
    write(legend, `${trails.length ? "Walked" : "Can reach"}: ${keys}`);
    write(verdict, `${MARKS[judged().state]} ${judged().text}`);
    write(result, isPlaying ? "Playing…" : trails.length ? tried.text : "");
    const under = toolOf(palette, letterAt(cursor)).name;
    write(place, showsCursor ? `Row ${cursor[0] + 1}, column ${cursor[1] + 1}: ${under}` : "");
    verdict.dataset.state = isJudged ? judged().state : "waiting";
    trial.hidden = !players.canTry;
    progress.hidden = !isPlaying;
    attempt.ariaDisabled = String(isPlaying);
    review.ariaDisabled = String(!trails.length);
    if (!trails.length) replay.close();
    if (!kernel.owes("partner")) showMenu(partner, players.partners, players.partner);
    undo.ariaDisabled = String(now === 0);
    redo.ariaDisabled = String(now === history.length - 1);
    tools.forEach((element, index) => (element.ariaPressed = String(palette[index] === tool)));
  }
  model.on("change:_verdict", adopt);
  model.on("change:_trial", replay.close);
  model.on("change:_players", () => kernel.forget("try", "partner"));
  follow(model, ["_verdict", "_trial", "_players"], show);
  return unmount;
}

export default { render };
