// Asks where a piece of text first appeared: one that is selected in a value, or typed into the Origin tab.

function onTextFollowed(root, ask) {
  const offer = root.querySelector(".follow-text");

  const showOffer = () => {
    const selected = selectionIn(root);
    const holder = selected.anchorNode?.parentElement?.closest("[data-path]");
    const text = String(selected).trim();
    offer.hidden = !holder || !text || !holder.contains(selected.focusNode);
    if (offer.hidden) return;
    const [frame, box] = [root, selected.getRangeAt(0)].map((one) => one.getBoundingClientRect());
    offer.style.left = `${Math.min(box.left - frame.left, frame.width - offer.offsetWidth)}px`;
    offer.style.top = `${box.bottom - frame.top + 4}px`;
    offer.onclick = () => {
      offer.hidden = true;
      ask({ path: holder.dataset.path, checkpoint: holder.dataset.checkpoint, text });
    };
  };
  // A click on selected text clears the selection only after its own events.
  root.addEventListener("mouseup", ({ target }) => target === offer || setTimeout(showOffer));
  for (const type of ["wheel", "keydown"]) root.addEventListener(type, () => (offer.hidden = true), { passive: true });

  root.addEventListener("submit", (event) => {
    event.preventDefault();
    ask({ address: event.target.dataset.address, text: event.target.elements.text.value });
  });
}
