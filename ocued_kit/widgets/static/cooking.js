// What a person who cooks sees and presses, in `Play` and in a study.

import { Board, badge } from "./board.js";
import { STAY } from "./clock.js";
import { button, h, row, write } from "./dom.js";
import { isChord } from "./mount.js";

// In the order of the kitchen's actions. Alone, you may use either set of keys.
const ACTIONS = ["up", "down", "right", "left", "wait", "use"];
export const FACES = ["↑", "↓", "→", "←", "Wait", "Use"];
const KEYS = [
  { KeyW: 0, KeyS: 1, KeyD: 2, KeyA: 3, KeyQ: 4, KeyE: 5 },
  { ArrowUp: 0, ArrowDown: 1, ArrowRight: 2, ArrowLeft: 3, Period: 4, Space: 5, Enter: 5 },
];
export const CHEFS = ["Chef 1", "Chef 2"];
export const HELP = ["W A S D move, E uses, Q waits", "Arrows move, Space uses, full stop waits"];
const HANDS = ["nothing", "an onion", "a plate", "a soup"];
const STALLED = "The game waits for the computer, and will go on by itself.";

// The kitchen, below its score and time and above a `banner` for advice.
export class Stage {
  constructor(pictures, clock) {
    this.board = new Board(pictures);
    this.canvas = this.board.canvas;
    Object.assign(this.canvas, { tabIndex: 0, role: "application", ariaLabel: "Kitchen" });
    this.canvas.onblur = () => clock.held.fill(null);
    this.score = h("strong", { class: "ok-score", role: "status" });
    this.bar = h("progress", { "aria-label": "Time left" });
    this.time = h("span", { class: "ok-number" });
    this.banner = h("div", { class: "ok-banner", role: "status" });
    this.hands = h("div", { class: "ok-unseen", "aria-live": "polite" });
    const top = row(this.score, this.bar, this.time);
    const stall = h("div", { class: "ok-banner", role: "status", hidden: "" }, STALLED);
    clock.onstall = (stalled) => {
      [stall.hidden, this.banner.hidden] = [!stalled, stalled];
      this.canvas.style.opacity = stalled ? 0.4 : "";
    };
    const parts = [top, this.canvas, stall, this.banner, this.hands];
    this.element = h("div", { class: "ok-stage" }, ...parts);
    this.shown = {};
  }

  // `people` are the seats that people play, which are labelled at the start.
  show(now, people) {
    const isNew = now.game !== this.shown.game;
    const tags = people.length > 1 ? ["WASD", "arrows"] : ["you", "you"];
    this.board.draw(now.scene, {
      slide: !isNew,
      over: (pen) =>
        now.steps < 8 &&
        people.forEach((who) => badge(pen, tags[who], ...now.scene.agents[who].slice(1))),
    });
    write(this.score, `Score ${now.score}`);
    if (!isNew && now.score > this.shown.score) this.score.animate({ scale: [1, 1.35, 1] }, 400);
    Object.assign(this.bar, { max: now.limit, value: now.limit - now.steps });
    this.time.textContent = `${now.limit - now.steps} steps left`;
    const held = now.holding.map((item, who) => `${CHEFS[who]} holds ${HANDS[item]}.`);
    write(this.hands, held.join(" "));
    this.shown = now;
  }
}

// A line for a hint, and a button for each action.
export function pad(who, press) {
  const buttons = ACTIONS.map((name, action) =>
    button(FACES[action], () => press(who, action), {
      "aria-label": `${CHEFS[who]}: ${name}`,
      style: `grid-area: ${name}`,
    }),
  );
  return h("div", {}, h("div", { class: "ok-hint" }), h("div", { class: "ok-pad" }, ...buttons));
}

// Gives a chef's key to `press(who, action, holds)`, and says whether it used the event.
export function chefKey(event, clock, press) {
  const { people, realTime, isBehind } = clock.game;
  const isDown = event.type === "keydown";
  const set = KEYS.findIndex((keys) => event.code in keys);
  if (set < 0 || (isDown && isChord(event))) return false;
  const [who, action] = [people().length > 1 ? set : people()[0], KEYS[set][event.code]];
  const repeats = !realTime() && action <= STAY && !clock.queues[who].length && !isBehind();
  if (!isDown) clock.release(who, action);
  else if (!event.repeat || repeats) press(who, action, action < STAY);
  return isDown;
}
