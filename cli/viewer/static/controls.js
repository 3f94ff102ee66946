// Forms are sent in the background, so that a refusal loses nothing that was typed or chosen.

import { refresh } from "./live.js";
import { holdHeight, isSettled, settle } from "./questions.js";

const notice = document.getElementById("notice");
const sending = new WeakSet();
let fading;

function tell(message, isError = false) {
  clearTimeout(fading);
  notice.textContent = message;
  notice.className = isError ? "error" : "";
  if (!isError) fading = setTimeout(() => (notice.textContent = ""), 6000);
}

async function send(form, button) {
  const body = new FormData(form, button);
  // Hidden files are often secrets, and the server would leave them out anyway.
  const files = body.getAll("folder").filter((file) => !/\/(\.(?!github\/)|node_modules\/)/.test(file.webkitRelativePath));
  body.delete("folder");
  for (const file of files) body.append("folder", file, file.webkitRelativePath);
  try {
    return await (await fetch(form.action, { method: "POST", body })).json();
  } catch {
    return { error: "The viewer does not answer. Run emaos ui again." };
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  document.body.classList.add("busy");
  const answer = await send(form, event.submitter);
  if (answer.go) {
    sessionStorage.setItem("notice", answer.notice ?? "");
    return location.assign(answer.go);
  }
  if (form.matches(".question")) {
    holdHeight(form);
    if (answer.error) await refresh(); // A colleague may have been quicker.
    else settle(form);
  }
  const place = form.isConnected && !isSettled(form) && form.querySelector(".error");
  if (place) place.textContent = answer.error ?? "";
  if (!(place && answer.error)) tell(answer.error ?? answer.notice, "error" in answer);
  if (!answer.error) await refresh();
  document.body.classList.remove("busy");
  sending.delete(form);
});

document.addEventListener("click", ({ target }) => {
  if (target.dataset.opens) document.getElementById(target.dataset.opens).showModal();
  if ("closes" in target.dataset) target.closest("dialog").close();
  if (target === notice) tell("");
});

// In a review, the field in hand lights up its evidence, and the button says what it would do.
document.addEventListener("focusin", ({ target }) => {
  for (const mark of document.querySelectorAll("[data-evidence]")) {
    const isLit = JSON.parse(mark.dataset.evidence).includes(target.dataset.field);
    mark.classList.toggle("lit", isLit);
    if (isLit) mark.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
});

const initial = new Map([...document.querySelectorAll("[data-field]")].map((c) => [c, c.defaultValue ?? c.value]));
document.addEventListener("input", ({ target }) => {
  const button = target.form?.querySelector("[data-changed]");
  if (!button) return;
  for (const [control, value] of initial) control.classList.toggle("changed", control.value !== value);
  button.textContent = button.dataset[target.form.querySelector(".changed") ? "changed" : "unchanged"];
});

document.querySelector(".queue [aria-current]")?.scrollIntoView({ block: "nearest" });
// Someone quick may be in a field before this has loaded. They stay there, and it lights up.
const inHand = document.querySelector("[data-field]:focus");
inHand?.blur();
(inHand ?? document.querySelector(".fields input[data-field]"))?.focus();
tell(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
