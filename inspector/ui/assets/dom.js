// Shared by every component. The files of a component are joined into one module, so there are no imports.

/** An element whose text, if any, is set as text and never parsed. */
function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

/** Calls `handle` with the action of whichever element under `root` is clicked. */
function onAction(root, handle) {
  root.addEventListener("click", (event) => {
    const clicked = event.target.closest("[data-action]");
    const isCopying = clicked?.tagName === "CODE" && String(selectionIn(root)) !== "";
    if (clicked && !isCopying) handle(JSON.parse(clicked.dataset.action));
  });
}

/** Chromium keeps a selection inside a component to that component. */
function selectionIn(root) {
  return root.getRootNode().getSelection?.() ?? getSelection();
}

/** Shows HTML that the server's templates have escaped. Unchanged content keeps its folds and scroll position. */
function showHtml(holder, html) {
  if (holder.shown === html) return false;
  holder.innerHTML = holder.shown = html;
  return true;
}

/** The component's one instance of `Kind` for this mount. Streamlit calls a component again on each new data. */
function instanceOf(Kind, component) {
  const root = component.parentElement.querySelector(".views");
  root.instance ??= new Kind(root);
  root.instance.component = component;
  return root.instance;
}

/** Replacing keeps each step out of the browser's history; the delay keeps within its limit on such calls. */
function nameInUrl(root, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  clearTimeout(root.naming);
  root.naming = setTimeout(() => root.isConnected && history.replaceState(history.state, "", `?${query}`), 120);
}
