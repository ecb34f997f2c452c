// The graph that the server drew, with pan and zoom. A step only changes its marks and the tags on top of it.

const SVG = "http://www.w3.org/2000/svg";
const MAX_FIT_SCALE = 1.2;
const READABLE_SCALE = 0.85; // names are then 11 px high. A larger graph is panned to follow the cursor.

function svgElement(tag, attributes, parent) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  parent.append(made);
  return made;
}

class Canvas {
  constructor(frame, onPick) {
    Object.assign(this, { frame, onPick, view: { x: 0, y: 0, scale: 1 } });
    this.stage = frame.querySelector(".stage");
    this.listen();
    new ResizeObserver(() => this.svg && !this.moved && this.fit(READABLE_SCALE)).observe(frame);
  }

  /** `markup` is SVG that the server has escaped. The same graph keeps its pan and zoom. */
  load(key, markup) {
    if (this.key === key) return;
    this.stage.innerHTML = markup;
    const svg = this.stage.firstElementChild;
    const { width, height } = svg.viewBox.baseVal;
    Object.assign(this, { key, svg, width, height, moved: false, boxes: null, marks: null });
    Object.assign(this, { marked: new Map(), parts: new Map() });
    for (const part of svg.querySelectorAll(".node, .edge, .cluster")) this.parts.set(part.id, part);
    for (const line of svg.querySelectorAll(".edge > path")) {
      svgElement("path", { d: line.getAttribute("d"), class: "grip" }, line.parentNode);
    }
    this.overlay = svgElement("g", { class: "overlay" }, svg);
    this.fit(READABLE_SCALE);
  }

  /** `classes`, `badges` and `labels` are maps from a part's id; `focus` is kept in view. */
  paint(marks) {
    this.marks = marks;
    for (const [id, names] of this.marked) {
      if (marks.classes.get(id) !== names) this.parts.get(id)?.removeAttribute("data-mark");
    }
    for (const [id, names] of marks.classes) {
      if (this.marked.get(id) !== names) this.parts.get(id)?.setAttribute("data-mark", names);
    }
    this.marked = marks.classes;
    this.overlay.replaceChildren();
    for (const [id, text] of marks.badges) this.tag(id, String(text), "count");
    for (const [id, text] of marks.labels) this.tag(id, text, "cause");
    this.reveal(marks.focus);
  }

  /** Where a part's tag goes: a node's corner or an edge's middle. Measured once, since measuring forces a layout. */
  anchor(part) {
    if (part.anchor) return part.anchor;
    const shape = part.querySelector("path, rect");
    if (part.classList.contains("edge")) return (part.anchor = shape.getPointAtLength(shape.getTotalLength() / 2));
    const box = shape.getBBox();
    return (part.anchor = { x: box.x + box.width - 2, y: box.y + 1, box });
  }

  tag(id, text, kind) {
    const part = this.parts.get(id);
    if (!part?.querySelector("path, rect")) return;
    const lines = text.split("\n");
    const columns = (line) => [...line].reduce((sum, char) => sum + (char.codePointAt(0) > 0x2e7f ? 1.7 : 1), 0);
    const width = Math.max(16, Math.max(...lines.map(columns)) * 6.3 + (kind === "cause" ? 12 : 7));
    const height = lines.length * 13 + 3;
    const { x, y } = kind === "cause" ? this.clearSpot(part, width, height) : this.anchor(part);
    const group = svgElement("g", { class: kind, transform: `translate(${x} ${y - height / 2})` }, this.overlay);
    svgElement("rect", { x: -width / 2, width, height, rx: kind === "count" ? 8 : 4 }, group);
    lines.forEach((line, row) => (svgElement("text", { y: 8 + row * 13 }, group).textContent = line));
  }

  /** The place on or beside an edge where a label covers least of the rest. */
  clearSpot(edge, width, height) {
    const line = edge.querySelector("path");
    edge.spots ??= [0.5, 0.35, 0.65].map((along) => line.getPointAtLength(line.getTotalLength() * along));
    this.boxes ??= [...this.svg.querySelectorAll(".node")].map((node) => this.anchor(node).box);
    const shared = (centre, size, from, length) =>
      Math.max(Math.min(centre + size / 2 + 2, from + length) - Math.max(centre - size / 2 - 2, from), 0);
    const covered = ({ x, y }) =>
      this.boxes.reduce((sum, box) => sum + shared(x, width, box.x, box.width) * shared(y, height, box.y, box.height), 0);
    const others = [...this.svg.querySelectorAll(".edge")].filter((one) => one !== edge).map((one) => this.anchor(one));
    const outward = (width / 2 + 8) * (edge.spots[0].x < this.width / 2 ? -1 : 1);
    const beside = (point, by) => {
      const spot = { x: this.keptInside(point.x + by, width / 2), y: point.y };
      const hidesEdge = Math.abs(spot.x - point.x) < width / 2;
      const hidden = others.filter(({ x, y }) => Math.abs(x - spot.x) < width / 2 && Math.abs(y - spot.y) < height);
      return { ...spot, covered: covered(spot) + (hidesEdge ? 60 : 0) + hidden.length * 200 };
    };
    return [outward, -outward, 0]
      .flatMap((by) => edge.spots.map((point) => beside(point, by)))
      .reduce((best, spot) => (spot.covered < best.covered ? spot : best));
  }

  keptInside(x, margin) {
    if (this.moved || this.width * this.view.scale > this.size.width) return x;
    const left = -this.view.x / this.view.scale + margin;
    const right = (this.size.width - this.view.x) / this.view.scale - margin - 8;
    return left < right ? Math.min(Math.max(x, left), right) : x;
  }

  /** Pans only when the part is out of sight, so that a graph that fits never moves. */
  reveal(id) {
    const part = this.parts.get(id);
    if (!part || id === this.revealed) return;
    this.revealed = id;
    const { box } = this.anchor(part);
    if (!box) return;
    const { x, y, scale } = this.view;
    const centre = { x: (box.x + box.width / 2) * scale, y: (box.y + box.height / 2) * scale };
    // Of a graph that does not fit, the next nodes should be in sight too.
    const hidden = (at, size, whole) => Math.min(at, size - at) < (whole * scale > size ? Math.min(90, size / 4) : 0);
    // Centred, as far as that leaves no room empty that the rest of the graph could fill.
    const centred = (at, size, whole) =>
      whole < size ? (size - whole) / 2 : Math.min(Math.max(size / 2 - at, size - whole - 12), 12);
    this.move({
      x: hidden(x + centre.x, this.size.width, this.width) ? centred(centre.x, this.size.width, this.width * scale) : x,
      y: hidden(y + centre.y, this.size.height, this.height) ? centred(centre.y, this.size.height, this.height * scale) : y,
      scale,
    });
  }

  fit(smallest = 0) {
    const { width, height } = (this.size = { width: this.frame.clientWidth, height: this.frame.clientHeight - 26 });
    const whole = Math.min((width - 24) / this.width, (height - 24) / this.height, MAX_FIT_SCALE);
    const scale = Math.max(whole, smallest, 0.01);
    this.move({ x: (width - this.width * scale) / 2, y: Math.max((height - this.height * scale) / 2, 12), scale });
    this.revealed = null;
    if (this.marks && smallest) this.paint(this.marks);
  }

  zoom(factor, at = { x: this.size.width / 2, y: this.size.height / 2 }) {
    const { x, y, scale } = this.view;
    const next = Math.min(Math.max(scale * factor, 0.02), 4);
    this.moved = true;
    this.move({ x: at.x - ((at.x - x) * next) / scale, y: at.y - ((at.y - y) * next) / scale, scale: next });
  }

  move(view) {
    this.view = view;
    this.svg.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  }

  listen() {
    const tools = { in: () => this.zoom(1.25), out: () => this.zoom(0.8), fit: () => this.fit() };
    for (const button of this.frame.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.svg && tools[button.dataset.zoom]();
    }
    const onWheel = (event) => {
      // On a page that scrolls, the wheel scrolls it unless Ctrl is held.
      if (!this.svg || !(this.wheelZooms || event.ctrlKey)) return;
      event.preventDefault();
      const { left, top } = this.frame.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 500), { x: event.clientX - left, y: event.clientY - top });
    };
    this.stage.addEventListener("wheel", onWheel, { passive: false });
    this.stage.onpointerdown = (down) => {
      if (!this.svg || down.button) return;
      const from = this.view;
      const pressed = down.target.closest(".node, .edge, .cluster"); // the event forgets its target once dispatched
      let dragged = false;
      this.stage.setPointerCapture(down.pointerId);
      this.stage.onpointermove = (event) => {
        const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
        dragged ||= Math.hypot(dx, dy) > 4;
        if (!dragged) return;
        this.moved = true;
        this.move({ ...from, x: from.x + dx, y: from.y + dy });
      };
      this.stage.onpointerup = () => {
        this.stage.onpointermove = this.stage.onpointerup = null;
        if (!dragged) this.onPick(pressed?.id);
      };
    };
  }
}
