// Server-made HTML whose actions go back to the page.

class Panel {
  constructor(root) {
    this.root = root;
    onAction(root, (action) => this.component.setTriggerValue("action", action));
  }
}

export default function (component) {
  showHtml(instanceOf(Panel, component).root, component.data);
}
