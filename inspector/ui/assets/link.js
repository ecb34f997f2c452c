// Keeps the address bar naming what a page shows.

export default function ({ parentElement, data }) {
  nameInUrl(parentElement.querySelector(".views"), data);
}
