import { mount } from "./mount.js";
import { replayer } from "./replayer.js";

async function render({ model, el }) {
  const { element, onKey } = await replayer(model.get("_data"));
  return mount(el, { name: "Replay", board: element, onKey }, element);
}

export default { render };
