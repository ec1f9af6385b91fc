// Refreshes the page in place, filters as you type, and copies commands. The page is whole without it.
"use strict";

const LIVE_PARTS = ["tabs", "health", "warnings", "main", "footer"];
const PATIENCE_MS = 30000;
const TYPING_PAUSE_MS = 200;
const byId = (id) => document.getElementById(id);
const closedByReader = new WeakSet();
let isPaused = false;
let timer;
let latest = 0;

const identity = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;

// Changes only what differs, so that focus, selection, scrolling and open branches stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("#q, button") || old.isEqualNode(fresh)) return;
  if (old.matches("details")) fresh.toggleAttribute("open", old.open || (fresh.open && !closedByReader.has(old)));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const spare = new Map();
  for (const child of old.childNodes) {
    const name = identity(child);
    if (!spare.has(name)) spare.set(name, []);
    spare.get(name).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const unwanted of spare.values()) unwanted.forEach((child) => child.remove());
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

function say(words) {
  if (byId("notice").textContent !== words) byId("notice").textContent = words;
}

// The health in the header is as old as the page, so it must not go on saying that all is well.
function freeze(why) {
  document.body.classList.add("frozen");
  say(`${why} This page is from ${byId("made").textContent}.`);
}

// The focused element stays where it is on the screen. Without one, the browser's own scroll anchoring does the work.
function keepingFocus(change) {
  const focused = document.activeElement;
  const top = () => focused.getBoundingClientRect().top;
  const before = top();
  const isAnchor = focused.matches("main *") && scrollY > 0 && before > 0 && before < innerHeight;
  change();
  if (!focused.isConnected) return;
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isAnchor && top() !== before) scrollBy(0, top() - before);
}

function show(fresh, status) {
  // A stack that is forgotten while it is being read stays on the screen.
  const isForgotten = status === 404 && byId("summary") !== null;
  keepingFocus(() => {
    for (const id of LIVE_PARTS) if (id !== "main" || !isForgotten) morph(byId(id), fresh.getElementById(id));
  });
  document.title = fresh.title;
  document.body.classList.remove("frozen");
  if (isPaused) freeze("Paused.");
  else say(isForgotten ? "The watchdog no longer has this stack. This is its last report." : "");
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  let why = "The watchdog does not answer.";
  try {
    // Without any password that the address was opened with, which fetch refuses.
    const address = location.origin + location.pathname + location.search;
    const reply = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (mine !== latest) return;
    why = `The watchdog does not answer (HTTP ${reply.status}).`;
    if (LIVE_PARTS.every((id) => fresh.getElementById(id))) show(fresh, reply.status);
    else freeze(why);
  } catch {
    if (mine !== latest) return;
    freeze(why);
  }
  schedule();
}

function schedule() {
  clearTimeout(timer);
  if (!isPaused && !document.hidden) timer = setTimeout(refresh, 1000 * document.body.dataset.refresh);
}

function togglePause(button) {
  isPaused = !isPaused;
  button.textContent = isPaused ? "Resume" : "Pause";
  if (!isPaused) return refresh();
  latest++;
  clearTimeout(timer);
  freeze("Paused.");
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  // Browsers keep the clipboard API from a page that is served over plain HTTP.
  const written = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = written || document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function unfold(button) {
  const isOpening = button.textContent === "Unfold all";
  for (const branch of document.querySelectorAll("#timeline details")) {
    branch.open = isOpening || branch.matches(":has(> summary.holds:not(.fold))");
  }
  button.textContent = isOpening ? "Fold again" : "Unfold all";
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("#pause")) togglePause(target);
  if (target.matches("#unfold")) unfold(target);
  if (target.matches(".copy")) copy(target);
  const branch = target.closest("summary")?.parentElement;
  if (branch?.open) closedByReader.add(branch);
});

document.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
  latest++;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_PAUSE_MS);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input") || !byId("q")) return;
  event.preventDefault();
  byId("q").focus();
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isPaused) refresh();
});

document.documentElement.classList.add("scripted");
byId("pause").hidden = false;
schedule();
