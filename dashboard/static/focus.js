// Redrawing replaces buttons. The focus goes to the new one of the same name, or else to `fallback`.
export function keepingFocus(fallback, redraw) {
  const before = document.activeElement;
  redraw();
  if (before.isConnected) return;
  const name = (button) => button.dataset.run ?? button.textContent;
  const same = [...document.querySelectorAll("button")].find((each) => name(each) === name(before));
  (same ?? fallback).focus({ preventScroll: true });
}
