// The list of steps. Only the rows in sight exist, so 10,000 steps cost no more than ten.

const ROW_HEIGHT = 26;
const FOLD_FROM_VISITS = 24;
const STATUS_SIGNS = { failed: "✗", interrupted: "?", waiting: "…" };

class StepList {
  constructor(scroller, onChoose) {
    Object.assign(this, { scroller, onChoose, toggled: new Set(), lit: new Set(), rows: [] });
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
    this.places = undefined;
  }

  isFolded(key, byDefault) {
    return this.toggled.has(key) !== byDefault;
  }

  /** Whether the visit calls a subgraph whose steps are folded away. */
  hidesChildren(index) {
    return this.isFolded(`in${index}`, false);
  }

  /** Rows are visit indices and the headings of turns and loops. The current visit is listed even inside a fold. */
  arrange() {
    const { visits } = this.outline;
    Object.assign(this, { rows: [], places: new Map() });
    for (let index = 0; index < visits.length; index++) {
      const [visit, loop] = [visits[index], this.loops.get(index)];
      const folded = loop && this.isFolded(`loop${index}`, visits[loop.last].stop - visit.stop >= FOLD_FROM_VISITS);
      if (visit.turn) this.rows.push({ ...visit.turn, first: index });
      if (loop) this.rows.push({ ...loop, folded });
      if (!folded && !visit.folded) this.places.set(index, this.rows.push(index) - 1);
      const last = folded ? loop.last : this.hidesChildren(index) ? visit.end : index;
      if (index <= this.current && this.current <= last && !this.places.has(this.current)) this.rows.push(this.current);
      index = last;
    }
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
  }

  /** `lit` holds the visits of a chain of origins. */
  show(index, lit) {
    this.lit = lit;
    const keepsRows = this.places?.has(index) && this.places.has(this.current);
    this.current = index;
    if (!keepsRows) this.arrange();
    const top = (this.places.get(index) ?? this.rows.indexOf(index)) * ROW_HEIGHT;
    const [from, height] = [this.scroller.scrollTop, this.height ?? this.scroller.clientHeight];
    if (top < from || top + ROW_HEIGHT > from + height) this.scroller.scrollTop = top - height / 2;
    this.draw();
  }

  draw() {
    if (!this.outline) return;
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 2, 0);
    const inSight = this.rows.slice(first, first + Math.ceil((this.height ?? 900) / ROW_HEIGHT) + 4);
    const heading = (row) => (row.turns ? this.loopRow(row) : this.turnRow(row));
    const drawn = inSight.map((row) => (typeof row === "number" ? this.visitRow(row) : heading(row)));
    drawn.forEach((row, offset) => (row.style.top = `${(first + offset) * ROW_HEIGHT}px`));
    this.sheet.replaceChildren(...drawn);
  }

  toggle(key) {
    if (!this.toggled.delete(key)) this.toggled.add(key);
    this.arrange();
    this.draw();
  }

  turnRow({ number, said, first }) {
    const row = element("div", "row turn");
    row.append(element("b", "", `Turn ${number}`), element("span", "name", said));
    row.title = said;
    row.onclick = () => this.onChoose(first);
    return row;
  }

  loopRow(loop) {
    const row = element("div", "row loop");
    row.append(element("span", "number", loop.folded ? "▸" : "▾"), element("span", "name", `↻ ${loop.turns}× ${loop.label}`));
    row.classList.toggle("lit", loop.folded && [...this.lit].some((index) => loop.first <= index && index <= loop.last));
    row.title = loop.label;
    row.onclick = () => this.toggle(`loop${loop.first}`);
    return row;
  }

  visitRow(index) {
    const visit = this.outline.visits[index];
    const row = element("div", `row ${visit.status}${visit.idle ? " idle" : ""}${index === this.current ? " current" : ""}`);
    row.classList.toggle("lit", this.lit.has(index));
    row.style.paddingLeft = `${visit.depth * 12}px`;
    row.title = visit.name;
    const [start, rest, hook] = visit.label;
    const name = element("span", "name split");
    name.append(element("span", "start", start), element("span", "", rest));
    row.append(element("span", "number", visit.parallel ? "∥" : visit.step), name);
    if (hook) row.append(element("span", "faint hook", hook));
    else if (visit.nth > 1) row.append(element("span", "faint", `#${visit.nth}`));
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
