// Keeps the page up to date: fetches it again, and changes only what differs, so that focus,
// scrolling, open folds and typed text all stay.

import { holdHeight, updateQuestions } from "./questions.js";

const offline = document.getElementById("offline");
let timer;
let latest = 0;

export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const began = performance.now();
  try {
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn === latest) await show(page, response.ok);
  } catch {
    warn("The viewer has stopped, so this page is out of date. Run emaos ui again.");
  }
  if (turn === latest) schedule(performance.now() - began);
}

function show(page, isOk) {
  const [main, fresh] = [document, page].map((tree) => tree.querySelector("main"));
  if (!isOk && !document.getElementById("problem")) {
    return warn(`${fresh.querySelector("h1").textContent}, so this page is out of date.`);
  }
  offline.hidden = true;
  document.title = page.title;
  // A page that got shorter would scroll, and move the cards.
  if (main.querySelector(".question")) holdHeight(document.body);
  morph(main, fresh);
  return updateQuestions(page);
}

function warn(message) {
  offline.textContent = message;
  offline.hidden = false;
}

function schedule(took) {
  const pause = Number(document.querySelector("main").dataset.live);
  const wake = () => (document.hidden ? schedule(0) : refresh());
  // A large run is slow to read, and watching it should not slow it down.
  if (pause) timer = setTimeout(wake, Math.max(pause, 4 * took));
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.keep !== undefined) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("dialog[open]")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const kept = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) kept.set(child.id, child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = kept.get(child.id);
    // Moving an element would take its focus, so what stands in its way goes instead.
    while (twin && next && next !== twin && !next.id) {
      next = next.nextSibling;
      (next ? next.previousSibling : old.lastChild).remove();
    }
    const isSame = next && next.nodeName === child.nodeName && (next.id ?? "") === (child.id ?? "");
    if (isSame) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(twin ?? child, next);
      if (twin) morph(twin, child);
    }
  }
  while (next && next !== old.lastChild) old.lastChild.remove();
  next?.remove();
}

schedule(0);
