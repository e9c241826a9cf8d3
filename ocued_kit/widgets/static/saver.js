// A name box with a Save button. A file that exists is replaced only by a button of its own.

import { button, h, labelled, questionBox } from "./dom.js";

// `content()` is called at the click, and goes with the request. `load(name)` adds a Load button.
export function saver(kernel, suggestion, content, load) {
  const question = questionBox();
  const name = h("input", { type: "text", value: suggestion, spellcheck: "false" });
  name.oninput = question.close;

  async function save(file, replace) {
    question.close();
    kernel.say("");
    const { exists } = await kernel.ask("save", { name: file, replace, ...content() });
    if (!exists) return;
    question.ask(`Not saved: ${exists} exists.`, {
      "Replace it": () => save(file, true),
      "Keep it": () => {},
    });
  }
  function press(event) {
    event.preventDefault(); // The form must not be sent to the server.
    // The second half of a double click would ask about the file that the first half wrote.
    if (event.detail < 2) save(name.value, false);
  }
  const controls = h(
    "form", // In a form, Enter in the box presses Save.
    { class: "ok-row ok-line" },
    labelled("File", name),
    button("Save", press, { type: "submit" }),
    load && button("Load", () => (question.close(), load(name.value))),
  );
  return h("div", {}, controls, question.element);
}
