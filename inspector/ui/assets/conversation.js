// The Conversation view. The server sends it whole for each visit, and only the messages that differ are replaced,
// so that folds, selected text and the scroll position outlast a step.

const DOUBLE_CLICK = 220;

class ConversationPane {
  constructor(scroller, onChoose) {
    this.scroller = scroller;
    scroller.addEventListener("click", ({ target }) => {
      const said = target.closest(".said");
      const isSelecting = String(selectionIn(scroller)) !== "";
      const isControl = target.closest("button, img, summary");
      // The first half of a double click must not move the cursor, which would redraw the word being selected.
      clearTimeout(this.choosing);
      if (!said?.dataset.visit || isControl || isSelecting) return;
      this.choosing = setTimeout(() => onChoose(Number(said.dataset.visit)), DOUBLE_CLICK);
    });
  }

  show(html, index, fillImages) {
    const { scroller } = this;
    if (html !== this.html) {
      const wanted = document.createElement("template");
      wanted.innerHTML = this.html = html;
      const old = new Map([...scroller.children].map((part) => [part.source, part]));
      const parts = [...wanted.content.children].map((part) => {
        const source = part.outerHTML;
        return old.get(source) ?? Object.assign(part, { source });
      });
      const anchor = parts.find((part) => part.isConnected && part.offsetTop >= scroller.scrollTop);
      const offset = anchor?.offsetTop - scroller.scrollTop;
      for (const part of [...scroller.children]) if (!parts.includes(part)) part.remove();
      parts.forEach((part, at) => scroller.children[at] === part || scroller.insertBefore(part, scroller.children[at]));
      fillImages(scroller);
      if (anchor) scroller.scrollTop = anchor.offsetTop - offset;
    }
    for (const part of scroller.querySelectorAll("[data-visit], [data-caller]")) {
      part.classList.toggle("current", Number(part.dataset.visit ?? part.dataset.caller) === index);
    }
    if (index !== this.index) this.reveal();
    this.index = index;
  }

  /** Brings what the step wrote into sight, or else the latest message. */
  reveal() {
    const visible = (selector) => [...this.scroller.querySelectorAll(selector)].filter((one) => one.checkVisibility());
    const part = visible(".current")[0] ?? visible(".said:not(.later)").at(-1);
    if (!part) return;
    const [frame, box] = [this.scroller, part].map((one) => one.getBoundingClientRect());
    const below = Math.max(box.bottom + 60 - frame.bottom, 0);
    this.scroller.scrollTop += Math.min(below, box.top - 30 - frame.top);
  }
}

/** Marks `text` wherever it stands in one of the panels. */
function markText(panels, text) {
  const words = text.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(words.join("\\s+"), "gi");
  const marks = new Highlight();
  for (const panel of text ? panels : []) {
    for (const walker = document.createTreeWalker(panel, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
      const node = walker.currentNode;
      for (const { index, 0: found } of node.data.matchAll(pattern)) {
        const ends = { startContainer: node, endContainer: node, startOffset: index, endOffset: index + found.length };
        marks.add(new StaticRange(ends));
      }
    }
  }
  CSS.highlights.set("sought", marks);
}
