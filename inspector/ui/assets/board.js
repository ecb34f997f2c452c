// The debugger. The cursor lives here, so a key press moves the highlight at once and none is lost:
// the server is told the absolute position, one request at a time, and answers with the panels.
// After a move it also sends those that the same move would show next, so stepping on does not wait for it.

const PLAY_INTERVAL = 900;
const RETRY_AFTER = 4000;
const MAX_TICKS = 400;

class Board {
  constructor(root) {
    Object.assign(this, { root, actions: [], labels: {}, images: {} });
    this.find = (selector) => root.querySelector(selector);
    this.list = new StepList(this.find(".steps"), (index) => this.go(index));
    this.canvas = new Canvas(this.find(".canvas"), (id) => this.pick(id));
    this.conversation = new ConversationPane(this.find(".conversation"), (index) => this.go(index));
    this.scrubber = this.find(".scrubber input");
    this.scrubber.oninput = () => this.go(this.outline?.stops[this.scrubber.value]);
    this.find(".idle-switch input").onchange = ({ target }) => this.act({ kind: "idle", shown: target.checked });
    onAction(root, (action) => this.act(action));
    onTextFollowed(root, (asking) => this.act({ kind: "origin", ...asking }));
    for (const button of root.querySelectorAll("[data-move]")) button.onclick = () => this.run(button.dataset.move);
    for (const button of root.querySelectorAll("[data-tab]")) button.onclick = () => this.openTab(button.dataset.tab);
    for (const button of root.querySelectorAll("[data-view]")) button.onclick = () => this.openView(button.dataset.view);
    const box = this.find(".where");
    box.oninput = () => box.value || this.act({ kind: "where", typed: "" });
    box.onkeydown = ({ key }) => {
      if (key === "Escape") Object.assign(box, { value: "" }).blur();
      if (key === "Enter" || key === "Escape") this.act({ kind: "where", typed: box.value });
    };
    this.pageListeners = [
      [document, "keydown", (event) => this.press(event)],
      [window, "resize", () => this.fillWindow()],
    ].map(([target, type, listener]) => {
      const whileMounted = (event) =>
        this.root.isConnected ? listener(event) : target.removeEventListener(type, whileMounted, true);
      return () => target.addEventListener(type, whileMounted, true); // ahead of widgets that keep their keys
    });
  }

  update(data) {
    for (const listen of this.pageListeners) listen(); // again, in case it was off the page for a while
    const isAhead = this.data && (this.index !== this.data.index || this.tab !== this.data.tab);
    this.data = data;
    this.view ??= data.view;
    Object.assign(this.images, data.images);
    if (data.answered === this.asked) this.asked = undefined;
    const isNew = data.outline && data.outline.key !== this.outline?.key;
    if (isNew) this.load(unpackOutline(data.outline));
    if (this.outline?.key !== data.key) return this.sync();
    // The server moved the cursor, or the run has grown. A press that it has yet to hear of survives the growing.
    if (data.epoch !== this.epoch || (isNew && !(isAhead && this.outline.visits[this.index]))) {
      Object.assign(this, { epoch: data.epoch, index: data.index, tab: data.tab });
      this.find(".selection").hidden = true;
    }
    // The panels just left stay at hand, unless the whole page ran again: it may now mask or explain differently.
    if (isNew || this.fitted !== data.layout) this.panels = this.left = undefined;
    this.showPanels(this.panelsAtHand() ?? data.panels[0]);
    this.showSetting(data);
    this.paint();
    this.sync();
  }

  load(outline) {
    this.outline = outline;
    this.root.classList.toggle("edges-only", !outline.explained);
    this.list.load(outline);
    this.canvas.load(outline.graph, outline.svg);
    this.find(".idle-switch").hidden = !outline.idle.length || Boolean(this.data.height);
    this.find(".idle-switch input").checked = outline.showsIdle;
    this.find(".idle-switch span").textContent = `Show ${outline.idle.length} idle step${outline.idle.length > 1 ? "s" : ""}`;
    const visits = outline.stops.map((index) => outline.visits[index]);
    this.scrubber.max = visits.length - 1;
    const places = new Map();
    visits.forEach((visit, index) => {
      const kind = visit.status in STATUS_SIGNS ? visit.status : visit.turn && index ? "turn" : visit.decides ? "decides" : "plain";
      const place = Math.round((index / Math.max(visits.length - 1, 1)) * MAX_TICKS);
      if (kind !== "plain" || !places.has(place)) places.set(place, kind);
    });
    const ticks = [...places].map(([place, kind]) => {
      const tick = element("i", kind);
      tick.style.left = `${(100 * place) / MAX_TICKS}%`;
      return tick;
    });
    this.find(".ticks").replaceChildren(...ticks);
    this.find(".ticks").classList.toggle("dense", visits.length > 80);
    const kinds = new Set(Object.values(outline.edges).map((edge) => edge.kind));
    for (const entry of this.find(".legend").children) entry.hidden = !kinds.has(entry.className);
  }

  panelsAtHand() {
    if (this.outline.key !== this.data.key) return;
    const fits = (panels) => panels?.index === this.index && panels.tab === this.tab && panels.view === this.view;
    return [...this.data.panels, this.left].find(fits);
  }

  showPanels(panels) {
    if (this.panels?.index !== panels.index) this.left = this.panels;
    this.panels = panels;
    for (const name of ["why", "detail"]) {
      const panel = this.find(`.${name}`);
      if (showHtml(panel, panels[name])) panel.scrollTop = 0;
    }
    if (panels.conversation) this.conversation.show(panels.conversation, panels.index, (part) => this.fillImages(part));
    this.fillImages(this.find(".detail"));
    markText([".why", ".detail", ".conversation"].map(this.find), this.data.sought);
    this.find(".why .focus")?.scrollIntoView({ block: "nearest" });
    this.find(".position").textContent = panels.position;
    for (const button of this.root.querySelectorAll("[data-tab]")) {
      button.dataset.count = panels.counts[button.dataset.tab] || "";
    }
    Object.assign(this.root.dataset, { shown: panels.index, shownTab: panels.tab });
  }

  /** The server sends each image once, and the panels name it by its key. */
  fillImages(panel) {
    for (const image of panel.querySelectorAll("img:not([src])")) image.src = this.images[image.dataset.image];
  }

  /** What does not depend on the visit. */
  showSetting(data) {
    this.find(".where-note").textContent = data.note;
    showHtml(this.find(".sightings"), data.sightings);
    // In a lesson, the findings would give the answer away.
    this.find("[data-tab=findings]").hidden = Boolean(data.height);
    this.canvas.wheelZooms = !data.height;
    if (data.link) nameInUrl(this.root, data.link);
    if (this.fitted !== data.layout) {
      this.fitted = data.layout;
      this.fillWindow();
      setTimeout(() => this.fillWindow(), 300); // once the notices above have been laid out
    }
  }

  fillWindow() {
    const room = window.innerHeight - this.root.getBoundingClientRect().top - this.data.reserve;
    this.root.style.height = `${this.data.height || Math.max(room, 420)}px`;
  }

  paint() {
    const marks = marksAt(this.outline, this.index);
    if (this.panels.index === this.index) marks.labels = new Map(Object.entries(this.panels.labels));
    for (const id of this.data.breakpoints) marks.classes.set(id, `${marks.classes.get(id) ?? ""} breakpoint`);
    const lit = this.tab === "origin" ? this.panels.lit : [];
    for (const id of new Set(lit.map((index) => this.outline.visits[index].id))) {
      marks.classes.set(id, `${marks.classes.get(id) ?? ""} origin`);
    }
    this.canvas.paint(marks);
    this.list.show(this.index, new Set(lit));
    this.scrubber.value = this.outline.visits[this.index].stop;
    this.root.dataset.cursor = this.index;
    for (const button of this.root.querySelectorAll("[data-tab]")) {
      button.setAttribute("aria-selected", button.dataset.tab === this.tab);
    }
    this.root.dataset.showing = this.view;
    for (const button of this.root.querySelectorAll("[data-view]")) {
      button.setAttribute("aria-selected", button.dataset.view === this.view);
    }
    for (const row of this.root.querySelectorAll(".sighting")) {
      if (row.classList.toggle("current", Number(row.dataset.visit) === this.index)) row.scrollIntoView({ block: "nearest" });
    }
  }

  sync() {
    const { data, index, tab, view } = this;
    if (!data || !this.root.isConnected) return;
    const isCurrent = this.outline?.key === data.key && index === data.index && tab === data.tab && view === data.view;
    if (this.asked || (isCurrent && !this.actions.length)) return;
    const id = (this.asked = `${Date.now()}-${Math.random()}`);
    const action = this.actions.shift();
    const held = { has: this.outline?.key, images: Object.keys(this.images) };
    this.send({ id, epoch: this.epoch, index, tab, view, ...held, ahead: this.ahead, action });
  }

  /** Until it is answered, since it is lost if the page is rebuilt meanwhile. The server acts once for each id. */
  send(request) {
    if (this.asked !== request.id || !this.root.isConnected) return;
    this.component.setStateValue("request", { ...request, sent: Date.now() });
    setTimeout(() => this.send(request), RETRY_AFTER);
  }

  /** `ahead` is where the cursor is likely to go next. */
  go(index, ahead) {
    if (!this.outline || index === undefined) return;
    this.index = Math.min(Math.max(index, 0), this.outline.visits.length - 1);
    this.ahead = ahead;
    this.find(".selection").hidden = true;
    this.showPanels(this.panelsAtHand() ?? this.panels);
    this.paint();
    this.sync();
  }

  act(action) {
    if (action.kind === "visit") return this.go(action.index);
    if (action.kind === "origin") this.tab = "origin";
    this.left = undefined; // the action may change what it would show
    this.actions.push(action);
    this.sync();
  }

  openTab(tab) {
    this.tab = tab;
    this.go(this.index);
  }

  openView(view) {
    this.view = view;
    this.go(this.index);
  }

  /** The visit that a move leads to, if there is one. */
  destination(move, from) {
    const { visits } = this.outline;
    const seek = (direction, wanted = () => true) => {
      for (let at = from + direction; visits[at]; at += direction) if (!visits[at].folded && wanted(visits[at])) return at;
    };
    const notInside = (visit) => visit.depth <= visits[from].depth;
    const decides = (visit) => visit.decides;
    return {
      back: () => seek(-1),
      next: () => (this.list.hidesChildren(from) ? seek(1, notInside) : seek(1)),
      over: () => seek(1, notInside),
      "back-over": () => seek(-1, notInside),
      decision: () => seek(1, decides),
      "back-decision": () => seek(-1, decides),
    }[move]();
  }

  step(move) {
    const index = this.destination(move, this.index);
    if (index !== undefined) this.go(index, this.destination(move, index));
  }

  run(move) {
    if (!this.outline) return;
    const { stops } = this.outline;
    const commands = {
      first: () => this.go(stops[0], stops[1]),
      last: () => this.go(stops.at(-1), stops.at(-2)),
      play: () => this.play(!this.player),
      fit: () => this.canvas.fit(),
      view: () => this.openView(this.view === "graph" ? "conversation" : "graph"),
      where: () => this.find(".where").focus(),
      help: () => (this.find(".help").hidden = !this.find(".help").hidden),
    };
    if (move !== "play") this.play(false);
    if (move in commands) commands[move]();
    else this.step(move);
  }

  play(playing) {
    clearInterval(this.player);
    this.player = undefined;
    this.find("[data-move=play]").setAttribute("aria-pressed", playing);
    if (!playing) return;
    const next = () => this.outline.visits[this.index].stop + 1;
    const atEnd = () => next() >= this.outline.stops.length;
    const show = (stop) => this.go(this.outline.stops[stop], this.outline.stops[stop + 1]);
    show(atEnd() ? 0 : next());
    const advance = () => (atEnd() || !this.root.isConnected ? this.play(false) : show(next()));
    this.player = setInterval(advance, PLAY_INTERVAL);
  }

  press(event) {
    const [target] = event.composedPath();
    // A picker keeps the focus after it has closed. It opens on the up and down arrows, and has no use for the others.
    const leavesPicker = target.matches?.("[role=combobox][aria-expanded=false]") && /^Arrow(Left|Right)$/.test(event.key);
    if (leavesPicker && !target.closest("[role=dialog]")) target.blur();
    const typing = !leavesPicker && target.closest?.("input:not([type=range], [type=checkbox]), textarea, select, [role=menu]");
    const busy = typing || document.querySelector("[role=dialog]") || event.ctrlKey || event.metaKey || event.altKey;
    // A board that is one of several on a page takes the keys only under the pointer.
    if (busy || !this.outline || (this.data.height && !this.root.matches(":hover"))) return;
    const [back, next] = event.shiftKey ? ["back-over", "over"] : ["back", "next"];
    const move = {
      ...{ ArrowLeft: back, ArrowUp: back, ArrowRight: next, ArrowDown: next, Home: "first", End: "last" },
      ...{ d: "decision", D: "back-decision", p: "play", f: "fit", c: "view", "/": "where", "?": "help" },
    }[event.key];
    const tab = this.root.querySelectorAll("[data-tab]")[Number(event.key) - 1];
    if (move) this.run(move);
    else if (tab && !tab.hidden) this.openTab(tab.dataset.tab);
    else if (event.key === "Escape") this.find(".help").hidden = true;
    if (move || tab) event.preventDefault();
  }

  /** A click on a node or edge goes to its next visit. An edge never taken goes to the decision that passed it by. */
  pick(id) {
    const { visits, edges, parts } = this.outline;
    const edge = edges[id];
    if (!edge && !parts[id]) return (this.find(".selection").hidden = true);
    const indices = (wanted) => visits.flatMap((visit, index) => (wanted(visit) ? [index] : []));
    const own = indices((visit) => (edge ? !visit.folded && visit.edges.includes(id) : visit.id === id));
    const passedBy = edge?.routed ? indices((visit) => visit.id === edge.from && !visit.edges.includes(id)) : [];
    if (passedBy.includes(this.index) || (!own.length && passedBy.length)) {
      this.go(passedBy.findLast((index) => index <= this.index) ?? passedBy[0]);
      this.act({ kind: "focus", part: id });
    } else {
      this.go(own.find((index) => index > this.index) ?? own[0]);
    }
    this.select(id, edge, own);
  }

  select(id, edge, own) {
    const { parts, visits } = this.outline;
    const button = (text, className, action) => {
      const made = element("button", className, text);
      made.dataset.action = JSON.stringify(action);
      return made;
    };
    const title = edge ? `${parts[edge.from]} → ${parts[edge.to]}` : parts[id];
    const more = own.length > 12 ? ` and ${own.length - 12} more` : "";
    const breaks = edge ? { edge: "Break here" } : { before: "Break before", after: "Break after" };
    this.find(".selection").replaceChildren(
      element("b", "", title),
      element("span", "faint", own.length ? "step" : edge ? "never taken" : "never ran"),
      ...own.slice(0, 12).map((index) => button(visits[index].step, "link", { kind: "visit", index })),
      element("span", "faint", more),
      ...Object.entries(this.data.canRun ? breaks : {}).map(([type, text]) =>
        button(text, "small", { kind: "break", type, part: id }),
      ),
    );
    this.find(".selection").hidden = false;
  }
}

export default function (component) {
  instanceOf(Board, component).update(component.data[0]);
}
