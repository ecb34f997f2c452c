// A graph with marks that the server chose: two paths compared, or how often each edge was taken.

const MARGINS = 52; // pixels around the graph, with the legend

class Picture {
  constructor(root) {
    this.frame = root.querySelector(".canvas");
    this.canvas = new Canvas(this.frame, (id) => id && this.component.setTriggerValue("pick", id));
  }
}

export default function (component) {
  const { frame, canvas } = instanceOf(Picture, component);
  const { key, svg, height, grows, classes, badges, legend, focus } = component.data;
  const asMap = (object) => new Map(Object.entries(object));
  frame.querySelector(".legend").replaceChildren(...legend.map(([kind, text]) => element("span", kind, text)));
  canvas.load(key, svg);
  const whole = canvas.height * READABLE_SCALE + MARGINS;
  frame.style.height = `${grows ? Math.min(Math.max(height, whole), 3 * height) : height}px`;
  canvas.paint({ classes: asMap(classes), badges: asMap(badges), labels: new Map(), focus });
}
