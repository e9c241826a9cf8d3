// Small builders for the page. Text only ever goes in as text nodes, never as HTML.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child != null));
  return element;
}

export const row = (...children) => h("div", { class: "ok-row" }, ...children);

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const options = (names) => names.map((name) => h("option", { value: name }, name));

export const labelled = (label, control) => {
  control.setAttribute("aria-label", label);
  return h("label", {}, label, control);
};

// The outermost element. Keys pressed inside it never reach the notebook's shortcuts.
export function mount(el, name, ...children) {
  const root = h(
    "div",
    { class: "ok-widget", role: "group", "aria-label": name, "data-lm-suppress-shortcuts": "true" },
    ...children,
  );
  for (const kind of ["keydown", "keypress", "keyup"]) {
    root.addEventListener(kind, (event) => event.stopPropagation());
  }
  el.append(root);
  return root;
}

// Calls `show` now, and again whenever one of the model's named values changes.
export function follow(model, names, show) {
  for (const name of names) model.on(`change:${name}`, show);
  show();
}

export function store(model, name, value) {
  model.set(name, value);
  model.save_changes();
}

// `ask` calls one of the widget's `_do_` methods in Python, and `notice` shows the answer.
export function requests(model) {
  const notice = h("div", { class: "ok-notice", role: "status" });
  let slow;
  const say = (text, failed = false) => {
    clearTimeout(slow);
    notice.textContent = text;
    notice.classList.toggle("ok-failed", failed);
  };
  model.on("msg:custom", (answer) => say(answer.notice, answer.failed));
  const ask = (action, details = {}) => {
    clearTimeout(slow);
    slow = setTimeout(() => say("Waiting for Python…"), 400);
    model.send({ do: action, ...details });
  };
  return { ask, say, notice };
}

// A name box with a Save button.
export function saver(ask, suggestion, ...more) {
  const name = h("input", { type: "text", value: suggestion, spellcheck: "false" });
  const send = (action) => () => ask(action, { name: name.value });
  const others = more.map(([label, action]) => button(label, send(action)));
  return row(labelled("File", name), button("Save", send("save")), ...others);
}
