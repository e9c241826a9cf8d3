// A player for recorded episodes. It has all that it needs, and never calls Python.

import { Board, loadPictures } from "./board.js";
import { button, h, handFocusOn, labelled, options, row } from "./dom.js";
import { player } from "./players.js";
import { isChord } from "./mount.js";

const RATES = { slow: 400, normal: 140, fast: 40 };

export async function replayer({ episodes, actions, pictures }) {
  const board = new Board(await loadPictures(pictures), 440, 340);
  const element = h("div", { class: "ok-replay", tabindex: -1 });
  let episode, players, timer;

  const slider = h("input", { type: "range", min: 0, value: 0, "aria-label": "Step" });
  const readout = h("span", { class: "ok-number" });
  const [back, forward] = [-1, 1].map((by) => () => go(step() + by));
  const toggle = () => (timer ? halt() : play());
  const run = button("Play", toggle, { class: "ok-main" });
  const rate = h("select", {}, ...options(Object.keys(RATES)));
  const which = h("select", { onchange: open }, ...options(episodes.map(({ name }) => name)));
  const thoughts = h("div", { class: "ok-side" });
  const views = h("div", { class: "ok-columns" });
  const seen = h("details", {}, h("summary", {}, "What each view holds"), views);
  const step = () => slider.valueAsNumber;
  const isOver = () => step() === episode.scenes.length - 1;
  rate.value = "normal";
  slider.oninput = () => go(step());
  board.canvas.ariaLabel = "The episode";

  function show(slide = false) {
    board.draw(episode.scenes[step()], { slide });
    readout.textContent = `step ${step()} of ${slider.max}, return ${episode.scores[step()]}`;
    for (const own of players) own.show(step());
  }
  function go(to) {
    halt();
    slider.value = to;
    show();
  }
  function halt() {
    timer = clearTimeout(timer);
    run.textContent = "Play";
  }
  function play() {
    if (isOver()) go(0);
    run.textContent = "Pause";
    timer = setTimeout(() => {
      slider.stepUp();
      show(rate.value !== "fast");
      if (isOver() || !element.isConnected) halt();
      else play();
    }, RATES[rate.value]);
  }
  async function open() {
    const chosen = episodes[which.selectedIndex];
    const ready = await Promise.all(chosen.seats.map((seat, n) => player(seat, n, actions)));
    if (chosen !== episodes[which.selectedIndex]) return;
    [episode, players] = [chosen, ready];
    const hint = h("div", { class: "ok-hint" }, "▸ marks the action that comes next.");
    thoughts.replaceChildren(
      h("div", { class: "ok-players" }, ...players.map((own) => own.element)),
      hint,
    );
    views.replaceChildren(...players.map((own) => own.view).filter(Boolean));
    seen.hidden = !views.children.length;
    slider.max = episode.scenes.length - 1;
    go(0);
  }

  await open();
  element.append(
    row(
      run,
      button("◀", back, { "aria-label": "Step back" }),
      button("▶", forward, { "aria-label": "Step forward" }),
      labelled("Speed", rate),
      episodes.length > 1 ? labelled("Level", which) : null,
      readout,
    ),
    slider,
    h("div", { class: "ok-columns" }, h("div", { class: "ok-stage" }, board.canvas), thoughts),
    seen,
  );
  const keys = { ArrowLeft: back, ArrowRight: forward, Space: toggle };
  function onKey(event) {
    const act = !isChord(event) && event.type === "keydown" && keys[event.code];
    if (act) act();
    return Boolean(act);
  }
  return { element, onKey };
}

// A place below another widget for the replay that its `_do_replay` gives.
export function replayBox(kernel) {
  const element = h("div", { class: "ok-replay ok-below", tabindex: -1 });
  let latest = null;
  let shown = null;
  function close() {
    latest = null;
    handFocusOn(element);
    element.replaceChildren();
  }
  async function open() {
    const opener = document.activeElement;
    kernel.say("");
    const { title, replay } = await kernel.ask("replay");
    if (!replay) return;
    latest = replay;
    const made = await replayer(replay);
    if (latest !== replay) return;
    close();
    shown = made;
    element.append(row(h("strong", {}, title), button("Close", close)), made.element);
    element.firstChild.scrollIntoView({ block: "nearest" });
    // The replay takes the keys, unless the user has turned to something else while it loaded.
    if (document.activeElement === opener) element.focus({ preventScroll: true });
  }
  return { element, open, close, onKey: (event) => shown.onKey(event) };
}
