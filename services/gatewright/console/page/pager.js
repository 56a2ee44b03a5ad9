// Walks back and forth through a list that the API gives in pages.

import { fill, h } from "./dom.js";

export function pager(id, [back, forth], reload) {
  let trail = [];
  let next = "";
  const button = (label, move) => h("button", { "data-key": label, click: () => (move(), reload()) }, label);
  return {
    cursor: () => trail.at(-1),
    reset: () => (trail = []),
    show(token) {
      next = token;
      const buttons = [
        trail.length > 0 && button(back, () => trail.pop()),
        next && button(forth, () => trail.at(-1) !== next && trail.push(next)),
      ];
      fill(id, buttons.some(Boolean) && h("div.pager", buttons));
    },
  };
}
