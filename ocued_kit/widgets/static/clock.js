// When a game takes its next step, and with which actions.
//
// A step is taken as soon as every person has chosen, so that a key shows at once. In real time
// there is also at most one step in each beat: whoever has not chosen by its end stays put.
//
// A game in real time must not run on where nobody sees it. So steps that nobody pressed a key for
// wait for Python's answer, and pressed keys get only a little ahead of it. If Python is silent for
// a second, the game has stalled: keys are dropped until the answer comes, and then it goes on.

export const STAY = 4;
const HOLD_MILLISECONDS = 220; // A key that is down for longer than this keeps moving the chef.
const STALL_MILLISECONDS = 1000;
const MOST_UNANSWERED = 2; // With only one, a distant kernel could not keep up with the keys.

export class Clock {
  // `game` has `people()`, `realTime()`, `beat()` in milliseconds, `isBehind()`, which says whether
  // Python has yet to answer, and `step(actions)`, which gives a promise of that answer.
  constructor(game) {
    Object.assign(this, { game, unanswered: 0, stalled: false, onstall: () => {} });
    this.reset();
  }

  // Gets ready for a new game.
  reset() {
    this.stop();
    // The seconds from the game's first step to `countedTo`, and the parts in which it stood still.
    this.times = { seconds: 0, paused: 0, stalled: 0 };
    this.countedTo = null;
  }

  start() {
    if (this.running || !this.game.realTime()) return;
    this.countTime();
    this.running = true;
    this.beginBeat(performance.now());
  }

  // Keys that wait for a beat are played now. Those that wait for the other person go on waiting.
  pause() {
    if (!this.running) return;
    while (this.hasKeys()) this.step();
    this.stop();
  }

  // Pauses, and forgets the keys that still wait.
  stop() {
    this.countTime();
    clearTimeout(this.timer);
    Object.assign(this, { running: false, stepped: false, queues: [[], []], held: [null, null] });
  }

  press(seat, action, holds = false) {
    if (holds) this.held[seat] = { action, since: performance.now() };
    if (!(this.stalled && this.game.realTime())) this.queues[seat].push(action);
    this.start();
    this.stepIfReady();
  }

  release(seat, action) {
    if (this.held[seat]?.action === action) this.held[seat] = null;
  }

  hasKeys() {
    return this.queues.some((queue) => queue.length);
  }

  // Timers fire a little late, so a beat is timed from when it was `due`. The pace would otherwise
  // fall short. A longer delay is not made up for, because the game would then rush.
  beginBeat(due) {
    const [now, beat] = [performance.now(), this.game.beat()];
    const end = (now - due < beat / 4 ? due : now) + beat;
    this.stepped = false;
    this.timer = setTimeout(() => this.endBeat(end), end - now);
    this.repeatHeld();
    this.stepIfReady();
  }

  endBeat(due) {
    this.repeatHeld();
    if (this.mayStep() && (this.hasKeys() || !this.game.isBehind())) this.step();
    this.beginBeat(due);
  }

  repeatHeld() {
    if (this.stepped || this.game.isBehind()) return;
    this.held.forEach((key, seat) => {
      const isHeld = key && performance.now() - key.since > HOLD_MILLISECONDS;
      if (isHeld && !this.queues[seat].length) this.queues[seat].push(key.action);
    });
  }

  mayStep() {
    return !this.running || (!this.stepped && this.unanswered < MOST_UNANSWERED);
  }

  stepIfReady() {
    if (this.mayStep() && this.game.people().every((seat) => this.queues[seat].length)) this.step();
  }

  async step() {
    this.countedTo ??= performance.now();
    this.countTime();
    this.stepped = true;
    if (++this.unanswered === 1) this.watchForStall();
    await this.game.step(this.queues.map((queue) => queue.shift() ?? STAY));
    this.unanswered--;
    this.watchForStall();
  }

  // Ends a stall, if there is one. The next begins if a step goes unanswered for too long from now.
  watchForStall() {
    const setStalled = (stalled) => this.onstall((this.stalled = stalled));
    if (this.stalled) (this.countTime(), setStalled(false));
    clearTimeout(this.watchdog);
    if (!this.unanswered) return;
    this.watchdog = setTimeout(() => {
      if (this.running) this.queues = [[], []]; // They were pressed at a picture that stood still.
      setStalled(true);
    }, STALL_MILLISECONDS);
  }

  // Adds the time since the last call to `times`.
  countTime() {
    if (!this.countedTo) return;
    const now = performance.now();
    const passed = now - this.countedTo;
    const browserFroze = this.running && passed > 2 * this.game.beat() + STALL_MILLISECONDS;
    this.times.seconds += passed / 1000;
    if (this.stalled || browserFroze) this.times.stalled += passed / 1000;
    else if (!this.running && this.game.realTime()) this.times.paused += passed / 1000;
    this.countedTo = now;
  }
}
