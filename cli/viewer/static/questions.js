// A question's card never moves, changes or leaves, and a new one goes last. Otherwise a click
// that was meant for one question could answer another.

export function isSettled(form) {
  return form.classList.contains("settled");
}

// Takes the buttons away. What became of the question is filled in by the next update.
export function settle(card) {
  holdHeight(card);
  card.classList.add("settled");
  card.querySelector(".error").textContent = "";
  for (const control of card.elements) control.disabled = true;
}

export function holdHeight(element) {
  element.style.minHeight = `${element.getBoundingClientRect().height}px`;
}

export async function updateQuestions(page) {
  const [list, fresh] = [document, page].map((tree) => tree.getElementById("questions"));
  if (!list || !fresh) return;
  const asked = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of list.querySelectorAll(".question:not(.settled)")) {
    if (asked.delete(card.id)) continue;
    card.reset(); // What was typed here is not what somebody else answered.
    settle(card);
  }
  list.append(...asked.values());
  await Promise.all([...list.querySelectorAll(".settled[data-outcome]")].map(explain));
}

async function explain(card) {
  const response = await fetch(card.dataset.outcome);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  card.querySelector(".outcome").replaceChildren(...page.body.childNodes);
  delete card.dataset.outcome;
}
