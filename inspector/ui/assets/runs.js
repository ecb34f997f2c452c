// A list of runs. The ticks live here, so that quick ones are all kept, and they outlast a change of page or filter.

class RunList {
  constructor(root) {
    Object.assign(this, { root, ticked: new Set() });
    root.addEventListener("click", (event) => event.target.closest(".tick") && event.stopImmediatePropagation());
    onAction(root, (action) => this.component.setTriggerValue("action", action));
    root.onchange = ({ target }) => {
      for (const box of target.closest("thead") ? this.boxes() : [target]) {
        this.ticked[target.checked ? "add" : "delete"](JSON.parse(box.value));
      }
      this.paint();
      this.component.setStateValue("ticked", [...this.ticked]);
    };
  }

  boxes() {
    return [...this.root.querySelectorAll("tbody input")];
  }

  show({ html, part, ticked }) {
    if (this.part === undefined) this.ticked = new Set(ticked);
    showHtml(this.root, html);
    if (this.part !== part) this.root.scrollTop = 0;
    this.part = part;
    this.paint();
  }

  paint() {
    for (const box of this.boxes()) box.checked = this.ticked.has(JSON.parse(box.value));
    const all = this.root.querySelector("thead input");
    if (all) all.checked = this.boxes().every((box) => box.checked);
  }
}

export default function (component) {
  instanceOf(RunList, component).show(component.data[0]);
}
