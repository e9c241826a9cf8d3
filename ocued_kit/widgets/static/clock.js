// When a game takes its next step, and with which actions.
//
// A step is taken as soon as every person has chosen, so that a key shows at once. In real time
// there is also exactly one step in each beat: whoever has not chosen by its end stays put.

export const STAY = 4;
const HOLD_MILLISECONDS = 220; // A key that is down for longer than this keeps moving the chef.

export class Clock {
  // `game` has `people()`, `realTime()`, `beat()` in milliseconds, and `step(actions)`.
  constructor(game) {
    this.game = game;
    this.stop();
  }

  stop() {
    clearTimeout(this.timer);
    Object.assign(this, { running: false, stepped: false, queues: [[], []], held: [null, null] });
  }

  start() {
    if (this.running) return;
    this.running = true;
    if (this.game.realTime()) this.beginBeat();
  }

  press(seat, action, holds = false) {
    if (holds) this.held[seat] = { action, since: performance.now() };
    if (this.game.realTime()) this.queues[seat].splice(1); // Old keys must not pile up.
    this.queues[seat].push(action);
    this.start();
    this.stepIfReady();
  }

  release(seat, action) {
    if (this.held[seat]?.action === action) this.held[seat] = null;
  }

  // Python has answered the last step. Only one is ever under way.
  answered() {
    this.waiting = false;
    this.stepIfReady();
  }

  beginBeat() {
    this.stepped = false;
    this.timer = setTimeout(() => {
      if (!this.stepped && !this.waiting) this.step();
      this.beginBeat();
    }, this.game.beat());
    this.held.forEach((key, seat) => {
      const isHeld = key && performance.now() - key.since > HOLD_MILLISECONDS;
      if (isHeld && !this.queues[seat].length) this.queues[seat].push(key.action);
    });
    this.stepIfReady();
  }

  stepIfReady() {
    const mayStep = this.running && !this.waiting && !(this.game.realTime() && this.stepped);
    if (mayStep && this.game.people().every((seat) => this.queues[seat].length)) this.step();
  }

  step() {
    this.waiting = this.stepped = true;
    this.game.step(this.queues.map((queue) => queue.shift() ?? STAY));
  }
}
