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

// Shows one of Python's menus in a drop-down. Entries that are there already are left alone.
export function showMenu(select, names, chosen) {
  const listed = [...select.options].map((option) => option.value);
  if (JSON.stringify(listed) !== JSON.stringify(names)) select.replaceChildren(...options(names));
  select.value = chosen;
}

export const labelled = (label, control) => {
  control.setAttribute("aria-label", label);
  return h("label", {}, label, control);
};

// Writes only what is new, so that a screen reader does not repeat it.
export function write(element, words) {
  if (element.textContent !== words) element.textContent = words;
}

// Calls `show` now, and again whenever one of the model's named values changes.
export function follow(model, names, show) {
  for (const name of names) model.on(`change:${name}`, show);
  show();
}

// A place for a question. `ask(words, { label: act })` shows it, with a button for each answer.
export function questionBox() {
  const element = h("div", { class: "ok-failed ok-question", role: "alert" });
  function close() {
    handFocusOn(element);
    element.replaceChildren();
  }
  function ask(words, answers) {
    close();
    const answer = ([label, act]) => button(label, () => (close(), act()));
    element.append(words, row(...Object.entries(answers).map(answer)));
  }
  return { element, ask, close };
}

// Before an element that has the focus goes, or the notebook would get the next keys.
export function handFocusOn(element) {
  if (!element.matches(":focus-within")) return;
  element.closest(".ok-widget").focus({ preventScroll: true });
}
