// Presses the hidden download button with this key, once, as soon as Streamlit has drawn it.

export default function ({ data: key }) {
  const pressed = (window.inspectorDownloads ??= new Set()); // on the window, since it must outlast this mount
  const timer = setInterval(() => {
    const button = document.querySelector(`.st-key-${key} button`);
    if (!button) return;
    clearInterval(timer);
    if (!pressed.has(key)) button.click();
    pressed.add(key);
  }, 20);
  return () => clearInterval(timer);
}
