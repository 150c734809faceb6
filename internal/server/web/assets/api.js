import { h } from "./dom.js";

export async function request(path, method = "GET") {
  // The page's own address may hold a password, which fetch refuses.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { method });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

let toastTimer;

function toast(text) {
  const element = Object.assign(document.getElementById("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), 4000);
}

// An action is a button that posts to a path, and says what came of it.
export function action(overview, label, path, { primary = false, disabled = false } = {}) {
  const click = async () => {
    toast(await request(path, "POST").then((answer) => answer.message, (error) => error.message));
    dispatchEvent(new Event("acted"));
  };
  const title = !overview.admin && "This needs the admin token";
  return h("button", { id: path, class: primary && "primary", disabled: disabled || !overview.admin, title, click }, label);
}
