import { Board, badge, loadPictures } from "./board.js";
import { Clock, STAY } from "./clock.js";
import { button, follow, h, labelled, mount, options, requests, row, saver, store } from "./dom.js";
import { replayer } from "./replayer.js";

// In the order of the kitchen's actions. Alone, you may use either set of keys.
const ACTIONS = ["up", "down", "right", "left", "wait", "use"];
const FACES = ["↑", "↓", "→", "←", "Wait", "Use"];
const KEYS = [
  { KeyW: 0, KeyS: 1, KeyD: 2, KeyA: 3, KeyQ: 4, KeyE: 5 },
  { ArrowUp: 0, ArrowDown: 1, ArrowRight: 2, ArrowLeft: 3, Period: 4, Space: 5, Enter: 5 },
];
const HELP = ["W A S D move, E uses, Q waits", "Arrows move, Space uses, full stop waits"];
const BEATS = { slow: 330, normal: 200, fast: 130 };
const HANDS = ["nothing", "an onion", "a plate", "a soup"];

async function render({ model, el }) {
  const board = new Board(await loadPictures(model.get("_pictures")));
  const { ask, notice } = requests(model);
  const frame = () => model.get("_frame");
  const focus = () => board.canvas.focus({ preventScroll: true });
  const pace = h(
    "select",
    { onchange: setPace },
    ...options(["turn by turn", ...Object.keys(BEATS)]),
  );
  const clock = new Clock({
    people: () => frame().people,
    realTime: () => model.get("real_time"),
    beat: () => BEATS[pace.value],
    step: (actions) => ask("step", { actions }),
  });
  let shown = {};

  function press(seat, action, holds) {
    if (!frame().done) clock.press(seat, action, holds);
    showStatus();
  }
  function pause() {
    clock.stop();
    showStatus();
  }
  function toggle() {
    if (clock.running || frame().done) return pause();
    clock.start();
    focus();
    showStatus();
  }
  function setPace() {
    store(model, "real_time", pace.value in BEATS);
  }
  function restart() {
    pause();
    ask("start", { partner: partner.value, seat: Number(seat.value) });
  }
  function key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isDown = event.type === "keydown";
    if (isDown && event.code === "KeyP") toggle();
    if (isDown && event.code === "Escape") pause();
    const set = KEYS.findIndex((keys) => event.code in keys);
    if (set < 0) return;
    event.preventDefault();
    const [who, action] = [frame().people.length > 1 ? set : frame().seat, KEYS[set][event.code]];
    const repeats = !model.get("real_time") && action <= STAY && !clock.queues[who].length;
    if (!isDown) clock.release(who, action);
    else if (!event.repeat || repeats) press(who, action, action < STAY);
  }
  Object.assign(board.canvas, { tabIndex: 0, role: "application", ariaLabel: "Kitchen" });
  Object.assign(board.canvas, {
    onkeydown: key,
    onkeyup: key,
    onblur: () => clock.held.fill(null),
  });
  board.canvas.addEventListener("pointerdown", (event) => (event.preventDefault(), focus()));

  const pads = [0, 1].map((who) => {
    const keepFocus = (event) => (event.preventDefault(), focus());
    const buttons = ACTIONS.map((name, action) =>
      button(FACES[action], () => press(who, action), {
        "aria-label": `Chef ${who}: ${name}`,
        style: `grid-area: ${name}`,
        onmousedown: keepFocus,
      }),
    );
    return h("div", {}, h("div", { class: "ok-hint" }), h("div", { class: "ok-pad" }, ...buttons));
  });
  const score = h("strong", { class: "ok-score", role: "status" });
  const bar = h("progress", { "aria-label": "Time left" });
  const time = h("span", { class: "ok-number" });
  const banner = h("div", { class: "ok-banner", role: "status" });
  const hands = h("div", { class: "ok-unseen", "aria-live": "polite" });
  const run = button("", toggle, { class: "ok-main" });
  const partner = h("select", { onchange: restart });
  const seat = h("select", { onchange: restart }, ...options(["0", "1"]));
  const replay = h("div");

  const root = mount(
    el,
    "Play",
    h(
      "div",
      { class: "ok-columns" },
      h("div", { class: "ok-stage" }, row(score, bar, time), board.canvas, banner, hands),
      h(
        "div",
        { class: "ok-side" },
        ...pads,
        row(
          run,
          button("Restart", () => (restart(), focus())),
          button("Replay", () => (pause(), ask("replay"))),
        ),
        row(labelled("Partner", partner), labelled("Your seat", seat), labelled("Pace", pace)),
        saver(ask, "my_game.safetensors"),
        notice,
      ),
    ),
    replay,
  );
  root.addEventListener("focusout", (event) => root.contains(event.relatedTarget) || pause());
  // A click on the notebook's margin does not move the focus.
  const clicked = (event) => event.composedPath().includes(root) || pause();
  document.addEventListener("pointerdown", clicked, true);

  function showStatus() {
    const { done, steps, score: points } = frame();
    const waits = model.get("real_time") && !clock.running;
    run.hidden = !model.get("real_time");
    run.textContent = clock.running ? "Pause" : steps && !done ? "Resume" : "Start";
    if (done) banner.textContent = `Time is up. Soups served: ${points / 20}.`;
    else if (steps) banner.textContent = waits ? "Paused. Move to go on." : "";
    else
      banner.textContent =
        "Click the kitchen and move. Three onions make a soup: plate it and serve it.";
  }
  function show() {
    const now = frame();
    const isNew = now.game !== shown.game;
    const tags = now.people.length > 1 ? ["WASD", "arrows"] : ["you", "you"];
    board.draw(now.scene, {
      slide: !isNew,
      over: (pen) =>
        now.steps < 8 &&
        now.people.forEach((who) => badge(pen, tags[who], ...now.scene.agents[who].slice(1))),
    });
    if (now.score !== shown.score) score.textContent = `Score ${now.score}`;
    if (!isNew && now.score > shown.score) score.animate({ scale: [1, 1.35, 1] }, 400);
    Object.assign(bar, { max: now.limit, value: now.limit - now.steps });
    time.textContent = `${now.limit - now.steps} steps left`;
    if (String(now.holding) !== String(shown.holding)) {
      hands.textContent = now.holding
        .map((item, who) => `Chef ${who} holds ${HANDS[item]}.`)
        .join(" ");
    }
    if (isNew) {
      partner.replaceChildren(...options(now.partners));
      [partner.value, seat.value] = [now.partner, now.seat];
      pads.forEach((pad, who) => {
        pad.hidden = !now.people.includes(who);
        pad.firstChild.textContent = `Chef ${who}. ${HELP[now.people.length > 1 ? who : 1]}.`;
      });
    }
    shown = now;
    if (isNew || now.done) clock.stop();
    clock.answered();
    showStatus();
  }
  follow(model, ["real_time"], () => {
    if (model.get("real_time") !== pace.value in BEATS) {
      pace.value = model.get("real_time") ? "normal" : "turn by turn";
    }
    pause();
  });
  follow(model, ["_frame"], show);
  follow(model, ["_replay"], async () => {
    const data = model.get("_replay");
    if (data.episodes) replay.replaceChildren(h("hr"), await replayer(data));
  });
  model.on("msg:custom", (answer) => answer.failed && (pause(), clock.answered()));
  return () => {
    clock.stop();
    document.removeEventListener("pointerdown", clicked, true);
  };
}

export default { render };
