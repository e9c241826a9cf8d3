// A participant's screens. Python says which one is due, and checks and saves everything.

import { loadPictures } from "./board.js";
import { Clock } from "./clock.js";
import { HELP, Stage, chefKey, pad } from "./cooking.js";
import { button, follow, h, labelled, row, write } from "./dom.js";
import { Kernel } from "./kernel.js";
import { mount } from "./mount.js";

const prose = (words) => h("p", { class: "ok-prose" }, words);
const main = (label, onclick) => button(label, onclick, { class: "ok-main" });

function form(label, send, ...fields) {
  const submit = h("button", { class: "ok-main" }, label);
  return h("form", { onsubmit: (e) => (e.preventDefault(), send()) }, ...fields, row(submit));
}

// One value in the browser's `sessionStorage` or `localStorage`. The browser may refuse its
// storage, and the study must then work without it.
function memory(storage, key) {
  const tried = (use) => {
    try {
      return use(window[storage]);
    } catch {}
  };
  return {
    get: () => tried((store) => JSON.parse(store.getItem(key))),
    set: (value) => tried((store) => store.setItem(key, JSON.stringify(value))),
    clear: () => tried((store) => store.removeItem(key)),
  };
}

const grouped = (number) => number.toLocaleString("en");

async function render({ model, el }) {
  const texts = model.get("_texts");
  const kernel = new Kernel(model, "Finished rounds and your answers are kept.");
  const [screen, frame] = [() => model.get("_screen"), () => model.get("_frame")];
  // A tab keeps its code through a reload. Answers are kept for any tab until Python has them.
  const remembered = memory("sessionStorage", `ocued-kit study: ${texts.title}`);
  const unsent = (code) => memory("localStorage", `ocued-kit answers: ${code} in ${texts.title}`);
  const isPlaying = () => screen().name === "round" && !frame().done;
  const clock = new Clock({
    people: () => [frame().seat],
    realTime: () => texts.pace > 0,
    isBehind: () => kernel.owes("step"),
    beat: () => 1000 / texts.pace,
    step,
  });
  const stage = new Stage(await loadPictures(model.get("_pictures")), clock);
  const retry = main("Save again", () => ask("step", { actions: [] }));
  const heading = h("h2", { tabindex: -1 });
  const who = h("span", { class: "ok-hint" });
  const body = h("div", { class: "ok-screen" });

  function ask(action, details) {
    kernel.say("");
    return kernel.ask(action, details);
  }
  async function step(actions) {
    const times = Object.fromEntries(
      Object.entries(clock.times).map(([kind, seconds]) => [kind, +seconds.toFixed(2)]),
    );
    if (!(await kernel.ask("step", { actions, times })).failed) return;
    clock.stop();
    retry.hidden = !frame().done;
    advise();
  }
  function press(seat, action, holds) {
    const wouldPlayUnseen = clock.stalled && !texts.pace; // In real time the clock drops the key.
    if (isPlaying() && !wouldPlayUnseen) (kernel.say(""), clock.press(seat, action, holds));
    advise();
  }
  function advise() {
    const isPaused = texts.pace && !clock.running;
    let words = isPaused ? "Paused. Click the kitchen and move to go on." : "";
    if (!frame().steps) words = "Move to start the round.";
    write(stage.banner, frame().done ? "Time is up." : words);
  }
  const roundName = ({ number, rounds }) => (number ? `Round ${number} of ${rounds}` : "Practice");

  // Each gives its heading, and what goes below that.
  const screens = {
    code() {
      const box = h("input", { type: "text", autocomplete: "off", spellcheck: "false" });
      const question = h("div", { class: "ok-failed ok-question", role: "alert" });
      box.oninput = () => question.replaceChildren();
      async function join() {
        const code = box.value;
        if (!(await ask("join", { code, returning: false })).in_use) return;
        question.replaceChildren(
          "This code has been used before. If that was not you, type another.",
          row(button("That was me. Go on", () => ask("join", { code, returning: true }))),
        );
      }
      const field = labelled("Your participant code", box);
      return [texts.title, form("Continue", join, field), question];
    },
    instructions: () => [
      texts.title,
      prose(texts.instructions),
      row(main("Begin", () => ask("begin"))),
    ],
    round(now) {
      const buttons = pad(frame().seat, press);
      write(buttons.firstChild, `${HELP[1]}. You use the thing that you face.`);
      retry.hidden = true;
      const legend = Object.entries(texts.legend).map(([name, sprite]) =>
        row(h("img", { src: model.get("_pictures")[sprite], alt: "" }), name),
      );
      const side = h("div", { class: "ok-side" }, buttons, ...legend, row(retry));
      return [roundName(now), h("div", { class: "ok-columns" }, stage.element, side)];
    },
    questions(now) {
      const groups = (now.number ? texts.questions : []).map((words, name) => {
        const choices = texts.scale.map((label, index) =>
          h("label", {}, h("input", { type: "radio", name, value: index + 1 }), label),
        );
        return h("fieldset", {}, h("legend", {}, words), row(...choices));
      });
      const box = h("textarea", { rows: 3 });
      const limit = h("div", { class: "ok-notice", role: "status" });
      const comment = now.number && texts.comment ? [labelled(texts.comment, box), limit] : [];
      const answers = () => ({
        ratings: groups.map((group) => +group.querySelector(":checked")?.value || null),
        comment: box.value,
      });
      const excess = () => [...box.value].length - texts.longest; // Characters as Python counts.
      function showLimit() {
        const over = excess() > 0 ? ` Take out ${grouped(excess())} to go on.` : "";
        write(limit, `Up to ${grouped(texts.longest)} characters.${over}`);
        limit.classList.toggle("ok-failed", excess() > 0);
      }
      function send() {
        if (excess() > 0) box.focus();
        else ask("answer", { number: now.number, ...answers() });
      }
      const sheet = form("Continue", send, ...groups, ...comment);
      // The time at which the round was started tells its answers from those of any other round.
      sheet.oninput = () => {
        unsent(now.code).set({ started: now.started, ...answers() });
        showLimit();
      };
      const kept = unsent(now.code).get();
      if (kept?.started === now.started) {
        box.value = kept.comment;
        kept.ratings.forEach((place, at) => {
          if (place) groups[at].querySelectorAll("input")[place - 1].checked = true;
        });
      }
      showLimit();
      return [`${roundName(now)} is over`, prose(`Your team scored ${now.score} points.`), sheet];
    },
    thanks: () => [texts.title, prose(texts.thanks)],
    displaced: () => [
      texts.title,
      prose("Your code has been opened in another tab or window. Go on there, and close this one."),
    ],
  };

  function show() {
    const now = screen();
    clock.reset();
    const [title, ...parts] = screens[now.name](now);
    write(heading, title);
    write(who, now.code ? `Participant ${now.code}` : "");
    body.replaceChildren(...parts);
    if (["thanks", "displaced"].includes(now.name)) remembered.clear();
    else if (now.code) remembered.set(now.code);
    if (["round", "thanks"].includes(now.name)) unsent(now.code).clear();
    // Never a button or an answer: keys that were meant for the kitchen may still be coming.
    const first = { round: stage.canvas, code: body.querySelector("input") }[now.name] ?? heading;
    requestAnimationFrame(() => first.focus());
  }
  function showFrame() {
    if (!frame().scene) return;
    if (frame().done) clock.reset();
    stage.show(frame(), [frame().seat]);
    advise();
  }

  const unmount = mount(
    el,
    {
      name: "Study",
      board: stage.canvas,
      onKey: (event) => isPlaying() && chefKey(event, clock, press),
      onLeave: () => (clock.pause(), advise()),
    },
    h("header", {}, heading, who),
    body,
    kernel.notice,
    kernel.health,
  );
  el.firstChild.classList.add("ok-study");
  document.title = texts.title;
  follow(model, ["_frame"], showFrame);
  follow(model, ["_screen"], show);
  if (remembered.get()) ask("join", { code: remembered.get(), returning: true });
  return () => (clock.reset(), unmount());
}

export default { render };
