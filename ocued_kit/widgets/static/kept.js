// The browser keeps the last few drawings, through restarts and reloads. Levels that were only
// opened are counted apart from them, so that browsing many levels costs no drawing.

import { Board } from "./board.js";
import { button, h, row } from "./dom.js";
import { isDraft, same, sceneOf } from "./draft.js";

const MOST = { drawn: 8, opened: 3 };

export class Kept {
  constructor(setup) {
    Object.assign(this, { setup, key: `ocued-kit drafts: ${setup.kind}`, editor: Math.random() });
    this.begin();
  }

  // What is drawn from now on is a new drawing, and does not replace the one before it.
  begin() {
    this.drawing = Math.random();
  }

  // A browser may refuse its storage, and the editor must then work without it.
  entries() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.key) ?? "[]");
      return stored.filter(({ draft }) => isDraft(this.setup, draft));
    } catch {
      return [];
    }
  }

  // Stores the latest state of this drawing, or the level that this editor `opened` last.
  // It says whether that worked.
  keep(draft, opened = false) {
    const [id, before] = [opened ? this.editor : this.drawing, this.entries()];
    const isAlike = (entry) => Boolean(entry.opened) === opened;
    const twin = before.find((entry) => isAlike(entry) && same(entry.draft, draft));
    const others = before.filter((entry) => entry !== twin && entry.id !== id);
    const entries = [twin ?? { id, draft, opened }, ...others];
    const excess = entries.filter(isAlike).slice(opened ? MOST.opened : MOST.drawn);
    try {
      localStorage.setItem(this.key, JSON.stringify(entries.filter((e) => !excess.includes(e))));
      return true;
    } catch {
      return false;
    }
  }

  // A picture to click for each that is not `shown` already, the latest first.
  offer(pictures, shown, restore) {
    const drafts = this.entries()
      .map(({ draft }) => draft)
      .filter((draft, index, all) => ![shown, ...all.slice(0, index)].some((d) => same(d, draft)));
    const cards = drafts.map((draft, index) => {
      const board = new Board(pictures, 60, 44);
      board.draw(sceneOf(this.setup, draft));
      const label = `Bring back earlier drawing ${index + 1}`;
      const bringBack = () => (this.begin(), restore(draft));
      return button(board.canvas, bringBack, { "aria-label": label, title: label });
    });
    const words = "Earlier drawings, the latest first. Click one to bring it back.";
    return cards.length ? h("div", { class: "ok-kept" }, words, row(...cards)) : null;
  }
}
