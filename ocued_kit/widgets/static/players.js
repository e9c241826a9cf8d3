// What one seat did and thought at a step of a replay: chances, value and view.

import { SEAT_COLOURS } from "./board.js";
import { h } from "./dom.js";

// Each function here gives an element, and `show(step)` to bring it up to date.
export async function player(seat, index, actions) {
  const parts = [choices(seat, actions)];
  if (seat.values) parts.push(valueChart(seat.values, SEAT_COLOURS[index]));
  const panels = await Promise.all((seat.panels ?? []).map(panel));

  function section(...children) {
    const made = h("section", { class: "ok-player" }, h("strong", {}, seat.title), ...children);
    made.style.setProperty("--ok-seat", SEAT_COLOURS[index]);
    return made;
  }
  const element = section(...parts.map((part) => part.element));
  const view = section(h("div", { class: "ok-panels" }, ...panels.map((part) => part.element)));
  const show = (step) => [...parts, ...panels].forEach((part) => part.show(step));
  return { element, view: panels.length ? view : null, show };
}

function choices({ chances, taken }, actions) {
  const lines = actions.map((name) =>
    h(
      "div",
      { class: "ok-choice" },
      h("span", {}, name),
      h("i"),
      h("span", { class: "ok-number" }),
    ),
  );
  const show = (step) =>
    lines.forEach((line, action) => {
      const percent = chances ? `${Math.round(100 * chances[step][action])}%` : "";
      line.ariaCurrent = String(taken[step] === action);
      line.children[1].style.width = percent || "0";
      line.children[2].textContent = percent;
    });
  return { element: h("div", {}, ...lines), show };
}

function valueChart(values, colour) {
  const [width, height] = [480, 72];
  const canvas = h("canvas", { class: "ok-chart", width, height, "aria-hidden": "true" });
  const label = h("span", { class: "ok-number" });
  const [low, high] = [Math.min(0, ...values), Math.max(1e-6, ...values)];
  const x = (step) => 8 + ((width - 16) * step) / Math.max(values.length - 1, 1);
  const y = (step) => height - 8 - ((height - 16) * (values[step] - low)) / (high - low);
  function show(step) {
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2, fillStyle: "#888" });
    pen.fillRect(x(step) - 2, 0, 4, height);
    pen.beginPath();
    values.forEach((_, at) => pen.lineTo(x(at), y(at)));
    pen.stroke();
    label.textContent = `value ${values[step].toFixed(2)}`;
  }
  return { element: h("div", {}, label, canvas), show };
}

async function panel({ title, values, shape: [height, width], largest, rows, columns }) {
  const bytes = Uint8Array.from(atob(values), (letter) => letter.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const numbers = new Float32Array(await new Response(unpacked).arrayBuffer());
  const at = (step) => numbers.subarray(step * height * width, (step + 1) * height * width);
  const { element, paint } = rows.length ? table(rows, columns) : plane(height, width, title);
  return {
    element: h("figure", {}, h("figcaption", {}, title), element),
    show: (step) => paint(at(step), largest),
  };
}

function table(rows, columns) {
  const cells = rows.map(() => columns.map(() => h("td")));
  const heads = columns.map((name) => h("th", { scope: "col" }, h("span", {}, name)));
  const lines = rows.map((name, r) => h("tr", {}, h("th", { scope: "row" }, name), ...cells[r]));
  const paint = (values, largest) =>
    cells.flat().forEach((cell, index) => {
      const value = values[index];
      cell.textContent = value % 1 ? value.toFixed(2).replace(/^0/, "") : value || "";
      cell.style.setProperty("--ok-part", `${(45 * Math.abs(value)) / largest}%`);
    });
  return { element: h("table", {}, h("tr", {}, h("th"), ...heads), ...lines), paint };
}

function plane(height, width, title) {
  const canvas = h("canvas", {
    class: "ok-plane",
    width,
    height,
    role: "img",
    "aria-label": title,
  });
  const paint = (values, largest) => {
    const pixels = new ImageData(width, height);
    values.forEach((value, index) => {
      const grey = 235 - (200 * Math.abs(value)) / largest;
      pixels.data.set([grey, grey, grey, 255], 4 * index);
    });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
  };
  return { element: canvas, paint };
}
