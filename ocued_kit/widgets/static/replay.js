import { mount } from "./dom.js";
import { replayer } from "./replayer.js";

async function render({ model, el }) {
  mount(el, "Replay", await replayer(model.get("_data")));
}

export default { render };
