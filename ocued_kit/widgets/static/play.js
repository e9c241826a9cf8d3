import { loadPictures } from "./board.js";
import { Clock } from "./clock.js";
import { CHEFS, FACES, HELP, Stage, chefKey, pad } from "./cooking.js";
import { button, follow, h, handFocusOn, labelled, options, questionBox } from "./dom.js";
import { row, showMenu, write } from "./dom.js";
import { Kernel } from "./kernel.js";
import { isChord, mount } from "./mount.js";
import { replayBox } from "./replayer.js";
import { saver } from "./saver.js";

// Milliseconds a step. People played the recorded games of overcooked_ai at the normal pace.
const BEATS = { slow: 300, normal: 150, fast: 100 };

async function render({ model, el }) {
  const pictures = await loadPictures(model.get("_pictures"));
  const kernel = new Kernel(model);
  const replay = replayBox(kernel);
  const frame = () => model.get("_frame");

  const question = questionBox();
  const level = h("select", { onchange: choose });
  const partner = h("select", { onchange: choose });
  const seat = h("select", { onchange: choose }, ...options(CHEFS));
  // What is being played. It is ahead of Python, so keys that follow a restart are for the new game.
  let playing;
  const paces = options(["turn by turn", ...Object.keys(BEATS)]);
  const pace = h("select", { onchange: setPace }, ...paces);
  const people = () => (playing.partner === "person" ? [0, 1] : [playing.seat]);
  const realTime = () => pace.value in BEATS;
  const isBehind = () => kernel.owes("step", "start");
  const isOver = () => frame().done && !kernel.owes("start");
  const clock = new Clock({ people, realTime, isBehind, beat: () => BEATS[pace.value], step });
  const stage = new Stage(pictures, clock);

  async function step(actions) {
    if ((await kernel.ask("step", { actions })).failed) clock.reset();
    showStatus();
  }
  function press(who, action, holds) {
    keepPlaying();
    if (!isOver()) clock.press(who, action, holds);
    showStatus();
  }
  function pause() {
    clock.pause();
    showStatus();
  }
  function toggle() {
    if (clock.running) return pause();
    if (isOver()) restart();
    keepPlaying();
    clock.start();
    showStatus();
  }
  // One stray letter changes a drop-down, so a game that is under way ends only after a question.
  function choose() {
    pause();
    const hasSteps = kernel.owes("step") || (frame().steps && !kernel.owes("start"));
    if (!hasSteps || isOver()) return restart();
    const answers = { "New game": restart, "Keep playing": keepPlaying };
    question.ask("This change ends the game that is under way.", answers);
  }
  function keepPlaying() {
    question.close();
    level.value = playing.level;
    partner.value = playing.partner;
    seat.selectedIndex = playing.seat;
  }
  async function restart() {
    question.close();
    clock.pause();
    clock.reset();
    kernel.say("");
    playing = { level: level.value, partner: partner.value, seat: seat.selectedIndex };
    const reply = kernel.ask("start", playing);
    showStatus();
    await reply;
    showSeats();
  }
  async function setPace() {
    pause();
    await kernel.ask("pace", { real_time: realTime() });
    showPace();
  }
  function onKey(event) {
    if (chefKey(event, clock, press)) return true;
    return event.type === "keydown" && !isChord(event) && command(event.code);
  }
  function command(code) {
    if (code === "KeyP" && !isOver()) toggle();
    else if (code === "Escape") pause();
    else if (code === "Backspace") clock.queues.forEach((queue) => queue.pop());
    else return false;
    showStatus();
    return true;
  }

  const pads = CHEFS.map((_, who) => pad(who, press));
  const kitchens = labelled("Kitchen", level);
  const menus = row(labelled("Partner", partner), labelled("You are", seat), labelled("Pace", pace));
  const run = button("", toggle, { class: "ok-main" });

  const unmount = mount(
    el,
    { name: "Play", board: stage.canvas, onKey, onLeave: pause, replay },
    h(
      "div",
      { class: "ok-columns" },
      stage.element,
      h(
        "div",
        { class: "ok-side" },
        row(
          run,
          button("Restart", restart),
          button("Replay", () => (pause(), replay.open())),
        ),
        menus,
        question.element,
        saver(kernel, "my_game.safetensors", pause), // Pausing plays the keys that still wait.
        kernel.notice,
        ...pads,
        kernel.health,
      ),
    ),
    replay.element,
  );

  // Two people, turn by turn: whose move it is, and what the other has chosen already.
  function turn() {
    const ahead = clock.queues.findIndex((queue) => queue.length);
    if (ahead < 0) return "Both chefs to move.";
    const chosen = clock.queues[ahead].map((action) => FACES[action]).join(" ");
    const back = "Backspace takes one back.";
    return `${CHEFS[1 - ahead]} to move. ${CHEFS[ahead]} has chosen ${chosen}. ${back}`;
  }
  function advice() {
    const { steps, score: points } = frame();
    if (isOver()) return `Time is up. Soups served: ${points / 20}. Start begins a new game.`;
    if (!realTime() && people().length > 1) return turn();
    if (steps) return realTime() && !clock.running ? "Paused. Move to go on." : "";
    return "Click the kitchen and move. Three onions make a soup: plate it and serve it.";
  }
  function showStatus() {
    const isUnderWay = realTime() && frame().steps && !frame().done;
    write(run, clock.running ? "Pause" : isUnderWay ? "Resume" : "Start");
    run.ariaDisabled = String(!realTime() && !isOver());
    write(stage.banner, advice());
    pads.forEach((own, who) => {
      own.hidden = !people().includes(who);
      write(own.firstChild, `${CHEFS[who]}. ${HELP[people().length > 1 ? who : 1]}.`);
    });
  }
  function showSeats() {
    if (kernel.owes("start")) return;
    playing = { level: frame().kitchen, partner: frame().partner, seat: frame().seat };
    showMenu(level, frame().kitchens, playing.level);
    if (level.length < 2) (handFocusOn(kitchens), kitchens.remove());
    else if (!menus.contains(kitchens)) menus.prepend(kitchens);
    showMenu(partner, frame().partners, playing.partner);
    keepPlaying();
    showStatus();
  }
  function showPace() {
    if (kernel.gone || kernel.owes("pace") || model.get("real_time") === realTime()) return;
    pace.value = model.get("real_time") ? "normal" : "turn by turn";
    pause();
  }
  function show() {
    const now = frame();
    const isNew = now.game !== stage.shown.game;
    if (!kernel.owes("start") && (isNew || now.done)) clock.reset();
    if (isNew) (replay.close(), kernel.forget("step", "start"), showSeats());
    stage.show(now, people());
    showStatus();
  }
  follow(model, ["_frame"], show);
  follow(model, ["real_time"], showPace);
  return () => (clock.reset(), unmount());
}

export default { render };
