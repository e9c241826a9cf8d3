// Requests to the widget's `_do_` methods in Python, and what the user is told of them.

import { h, write } from "./dom.js";

const IS_SERVED = "voila" in document.body.dataset; // As by `ocued play`, where there is no cell.
const [GONE, WAITING, REMEDY] = IS_SERVED
  ? [
      "The page has lost its connection, so nothing can be played or saved. Reload it.",
      "Waiting for the server…",
      "If this goes on, reload the page.",
    ]
  : [
      "The kernel is gone, so nothing can be played or saved. Run the cell again.",
      "Waiting for Python, which is compiling or running a cell…",
      "If the kernel was restarted, run this cell again.",
    ];
// Outside JupyterLab, a kernel that is gone may look just like a busy one.
const STILL_WAITING = `${WAITING} ${REMEDY}`;

export class Kernel {
  // `advice` follows the news that the kernel is gone.
  constructor(model, advice = "") {
    Object.assign(this, { model, advice, pending: new Map(), timers: [], gone: false });
    this.notice = h("div", { class: "ok-notice", role: "status" });
    this.health = h("div", { class: "ok-health", role: "status" });
    model.on("change:_reply", () => this.settle(model.get("_reply")));
    model.on("comm_live_update", () => this.lose()); // JupyterLab's news of a restart or crash.
  }

  // Sends at once, even to a busy kernel, so that Python gets requests and cells in their order.
  // It gives the reply.
  ask(action, details = {}) {
    const id = Math.random().toString(36); // Other views of this widget ask too.
    const reply = new Promise((resolve) => this.pending.set(id, { action, resolve }));
    if (this.pending.size === 1) this.watch();
    try {
      this.model.send({ do: action, id, ...details });
    } catch {
      this.gone = true;
    }
    if (this.gone) this.lose();
    return reply;
  }

  // Whether one of these requests is still unanswered.
  owes(...actions) {
    return [...this.pending.values()].some(({ action }) => actions.includes(action));
  }

  // `action` is the request that the text answers, if there is one.
  say(text, failed = false, action = null) {
    this.noticed = action;
    write(this.notice, text);
    this.notice.classList.toggle("ok-failed", failed);
  }

  // Takes the notice away if it answers one of these requests, because it is out of date.
  forget(...actions) {
    if (actions.includes(this.noticed)) this.say("");
  }

  // Replies come in order, so one also ends the wait for any before it that got lost.
  settle(reply) {
    this.gone = false;
    if (!this.pending.has(reply.id)) return this.watch();
    const { action } = this.pending.get(reply.id);
    for (const [id, { resolve }] of this.pending) {
      this.pending.delete(id);
      resolve(id === reply.id ? reply : { failed: true });
      if (id === reply.id) break;
    }
    if (reply.notice) this.say(reply.notice, reply.failed, action);
    this.watch();
  }

  watch() {
    this.timers.forEach(clearTimeout);
    this.health.classList.toggle("ok-failed", this.gone);
    write(this.health, this.gone ? `${GONE} ${this.advice}`.trim() : "");
    if (this.gone || !this.pending.size) return;
    const later = (words, delay) => setTimeout(() => write(this.health, words), delay);
    this.timers = [later(WAITING, 1000), later(STILL_WAITING, 20000)];
  }

  lose() {
    this.gone = true;
    this.watch();
    for (const { resolve } of this.pending.values()) resolve({ failed: true });
    this.pending.clear();
  }
}
