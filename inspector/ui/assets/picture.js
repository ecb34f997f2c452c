// A graph with marks that the server chose: two paths compared, or how often each edge was taken.

class Picture {
  constructor(root) {
    this.frame = root.querySelector(".canvas");
    this.canvas = new Canvas(this.frame, (id) => id && this.component.setTriggerValue("pick", id));
  }
}

export default function (component) {
  const { frame, canvas } = instanceOf(Picture, component);
  const { key, svg, height, classes, badges, legend, focus } = component.data;
  const asMap = (object) => new Map(Object.entries(object));
  frame.style.height = `${height}px`;
  frame.querySelector(".legend").replaceChildren(...legend.map(([kind, text]) => element("span", kind, text)));
  canvas.load(key, svg);
  canvas.paint({ classes: asMap(classes), badges: asMap(badges), labels: new Map(), focus });
}
