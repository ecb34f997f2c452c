// The list of steps. Only the rows in sight exist, so 10,000 steps cost no more than ten.

const ROW_HEIGHT = 26;
const FOLD_FROM_VISITS = 24;
const STATUS_SIGNS = { failed: "✗", interrupted: "?", waiting: "…" };

/** Long names, such as those of middleware, tend to differ at the end. */
const shortName = (name) => (name.length > 20 ? `${name.slice(0, 6)}…${name.slice(-12)}` : name);

class StepList {
  constructor(scroller, onChoose) {
    Object.assign(this, { scroller, onChoose, toggled: new Set(), rows: [] });
    this.sheet = scroller.appendChild(element("div", "sheet"));
    scroller.onscroll = () => this.draw();
    new ResizeObserver(() => {
      this.height = scroller.clientHeight;
      this.draw();
    }).observe(scroller);
  }

  load(outline) {
    if (outline.run !== this.outline?.run) this.toggled.clear();
    this.outline = outline;
    this.loops = new Map(outline.loops.filter((loop) => loop.turns > 3).map((loop) => [loop.first, loop]));
  }

  isFolded(key, byDefault) {
    return this.toggled.has(key) !== byDefault;
  }

  /** Whether the visit calls a subgraph whose steps are folded away. */
  hidesChildren(index) {
    return this.isFolded(`in${index}`, false);
  }

  /** Rows are visit indices and loop headings. The current visit is listed even inside a fold. */
  arrange() {
    const { visits } = this.outline;
    this.rows = [];
    for (let index = 0; index < visits.length; index++) {
      const loop = this.loops.get(index);
      const folded = loop && this.isFolded(`loop${index}`, loop.last - loop.first >= FOLD_FROM_VISITS);
      if (loop) this.rows.push({ ...loop, folded });
      else this.rows.push(index);
      if (loop && !folded) this.rows.push(index);
      const last = folded ? loop.last : this.hidesChildren(index) ? visits[index].end : index;
      const firstHidden = folded ? index : index + 1;
      if (firstHidden <= this.current && this.current <= last) this.rows.push(this.current);
      index = last;
    }
  }

  show(index) {
    this.current = index;
    this.arrange();
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    const top = this.rows.indexOf(index) * ROW_HEIGHT;
    const [from, height] = [this.scroller.scrollTop, this.height ?? this.scroller.clientHeight];
    if (top < from || top + ROW_HEIGHT > from + height) this.scroller.scrollTop = top - height / 2;
    this.draw();
  }

  draw() {
    if (!this.outline) return;
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 2, 0);
    const inSight = this.rows.slice(first, first + Math.ceil((this.height ?? 900) / ROW_HEIGHT) + 4);
    const drawn = inSight.map((row) => (typeof row === "number" ? this.visitRow(row) : this.loopRow(row)));
    drawn.forEach((row, offset) => (row.style.top = `${(first + offset) * ROW_HEIGHT}px`));
    this.sheet.replaceChildren(...drawn);
  }

  toggle(key) {
    if (!this.toggled.delete(key)) this.toggled.add(key);
    this.arrange();
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  loopRow(loop) {
    const row = element("div", "row loop");
    row.append(element("span", "number", loop.folded ? "▸" : "▾"), element("span", "name", `↻ ${loop.turns} turns`));
    row.title = loop.label;
    row.onclick = () => this.toggle(`loop${loop.first}`);
    return row;
  }

  visitRow(index) {
    const visit = this.outline.visits[index];
    const row = element("div", `row ${visit.status}${index === this.current ? " current" : ""}`);
    row.style.paddingLeft = `${visit.depth * 12}px`;
    row.title = visit.name;
    row.append(element("span", "number", visit.parallel ? "∥" : visit.step), element("span", "name", shortName(visit.name)));
    if (visit.count > 1) row.append(element("span", "faint", `#${visit.count}`));
    if (visit.end > index) {
      const caret = row.appendChild(element("button", "caret", this.hidesChildren(index) ? "▸" : "▾"));
      caret.title = "Fold or unfold the subgraph's steps";
      caret.onclick = (event) => {
        event.stopPropagation();
        this.toggle(`in${index}`);
      };
    }
    const sign = STATUS_SIGNS[visit.status] ?? (visit.decides ? "◆" : "");
    row.appendChild(element("span", "mark", sign)).title = sign === "◆" ? "a routing decision" : visit.status;
    row.onclick = () => this.onChoose(index);
    return row;
  }
}
