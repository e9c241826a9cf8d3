// Another size for a kitchen's draft. Rooms grow and shrink, and what divides them stays.

import { toolOf } from "./draft.js";

const transposed = (grid) => grid[0].map((_, c) => grid.map((line) => line[c]));

// Gives the new draft, and the names of the chefs and stations that had to be `moved` or `dropped`.
// `isCut` says that a row or column had to go which was unlike its neighbours.
export function resized({ palette }, draft, rows, columns) {
  const [floor, wall] = palette;
  const isOpen = ({ tool }) => tool === floor || tool.stands;
  const isWall = ({ tool }) => tool === wall;
  const isNeeded = ({ tool }) => tool.needed;
  let isCut = false;

  // A new row repeats the floor and the counters of the last row that has floor.
  function grow(grid) {
    const last = grid.findLastIndex((line) => line.some(isOpen));
    const isFloor = (cell, c) => (last < 0 ? c % (grid[0].length - 1) > 0 : isOpen(cell));
    const copy = (cell, c) => ({ ...cell, tool: isFloor(cell, c) ? floor : wall });
    grid.splice(last < 0 ? -1 : last + 1, 0, grid.at(last).map(copy));
  }
  // A row of counters that no chef could touch goes first. Next comes a row whose floor a
  // neighbour repeats, because without it the same places are joined. An empty one is best.
  function shrink(grid) {
    const isPadding = (edge, inner) => grid.at(edge).every(isWall) && !grid.at(inner).some(isOpen);
    if (isPadding(-1, -2)) return grid.pop();
    if (isPadding(0, 1)) return grid.shift();
    const shapes = grid.map((line) => String(line.map(isOpen)));
    const inner = [...grid.keys()].slice(1, -1).reverse();
    const spare = inner.filter((r) => [shapes[r - 1], shapes[r + 1]].includes(shapes[r]));
    isCut ||= !spare.length;
    grid.splice(spare.find((r) => !grid[r].some(isNeeded)) ?? spare[0] ?? inner[0], 1);
  }
  function fitted(grid, count) {
    while (grid.length < count) grow(grid);
    while (grid.length > count) shrink(grid);
    return grid;
  }

  const cellOf = (letter, r, c) => ({ tool: toolOf(palette, letter), r, c });
  const before = draft.map((line, r) => [...line].map((letter, c) => cellOf(letter, r, c)));
  const grid = transposed(fitted(transposed(fitted([...before], rows)), columns));

  // What stood in a row that went takes the nearest free place: on the floor, or on a counter.
  // A cell remembers where it was in the old draft, and a place is where it is in the new one.
  const places = grid.flatMap((line, r) => line.map((cell, c) => ({ cell, r, c })));
  const apart = (one, other) => Math.abs(one.r - other.r) + Math.abs(one.c - other.c);
  const inReach = (place) => places.some((next) => apart(place, next) === 1 && isOpen(next.cell));
  const fits = ({ stands }, place) =>
    stands ? place.cell.tool === floor : isWall(place.cell) && inReach(place);
  const [stayed, moved, dropped] = [new Set(grid.flat()), [], []];
  for (const lost of before.flat().filter((cell) => isNeeded(cell) && !stayed.has(cell))) {
    const free = places.filter((place) => fits(lost.tool, place));
    const [home] = free.sort((one, other) => apart(one.cell, lost) - apart(other.cell, lost));
    if (home) home.cell.tool = lost.tool;
    (home ? moved : dropped).push(lost.tool.name.toLowerCase());
  }
  const letters = grid.map((line) => line.map(({ tool }) => tool.letters).join(""));
  return { draft: letters, moved, dropped, isCut };
}
