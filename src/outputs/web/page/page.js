// Refreshes the page in place, filters as you type, and copies commands. The page is whole without it.
"use strict";

const LIVE_PARTS = ["tabs", "health", "warnings", "main", "footer"];
const PATIENCE_MS = 30000;
// A tab in the background shows only its title, which must not stay good for ever.
const HIDDEN_REFRESH_MS = 60000;
const TYPING_PAUSE_MS = 200;
const byId = (id) => document.getElementById(id);
const closedByReader = new WeakSet();
let isPaused = false;
let title = document.title;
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

// Good news is as old as the page, so nothing may go on saying that all is well.
function freeze(label, why) {
  document.body.classList.add("frozen");
  document.title = `${label} · ${title}`;
  say(`${why} This page is from ${byId("made").textContent}.`);
  for (const news of document.querySelectorAll(".empty.good")) {
    news.classList.replace("good", "unknown");
    news.querySelector("h2").textContent = "Cannot tell";
    news.querySelector("p").textContent = "This page is no longer up to date.";
  }
}

const topOf = (element) => element.getBoundingClientRect().top;
const isInView = (element) => element.checkVisibility() && topOf(element) > 0 && topOf(element) < innerHeight;

// The distance that most have moved, and of equally common ones the least.
function commonShift(shifts) {
  const votes = new Map();
  for (const shift of shifts) votes.set(shift, (votes.get(shift) ?? 0) + 1);
  const ranked = [...votes].sort(([a, forA], [b, forB]) => forB - forA || Math.abs(a) - Math.abs(b));
  return ranked[0]?.[0] ?? 0;
}

// Keeps what is being read where it is on the screen. The browser's own anchoring follows one row, even to the end of
// the list when its stack completes. So this goes by most rows, or by the focused element unless that is in a list.
function keepingPlace(change) {
  const focused = document.activeElement;
  const marks = scrollY > 0 ? [...document.querySelectorAll("main :is([data-key], h2, :focus)")].filter(isInView) : [];
  const tops = new Map(marks.map((mark) => [mark, topOf(mark)]));
  change();
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  const left = marks.filter((mark) => mark.isConnected);
  const shifts = new Map(left.map((mark) => [mark, Math.round(topOf(mark) - tops.get(mark))]));
  const followsFocus = shifts.has(focused) && !focused.closest(".list");
  const shift = followsFocus ? shifts.get(focused) : commonShift(shifts.values());
  if (shift !== 0) scrollBy(0, shift);
}

function show(fresh, status) {
  // A stack that is forgotten while it is being read stays on the screen.
  const isForgotten = status === 404 && byId("summary") !== null;
  keepingPlace(() => {
    for (const id of LIVE_PARTS) if (id !== "main" || !isForgotten) morph(byId(id), fresh.getElementById(id));
  });
  document.title = title = fresh.title;
  document.body.classList.remove("frozen");
  if (isPaused) freeze("PAUSED", "Paused.");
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
    // A search that had several results, or none, has come to have one.
    if (reply.redirected && !byId("summary")) return location.replace(reply.url);
    why = `The watchdog does not answer (HTTP ${reply.status}).`;
    if (LIVE_PARTS.every((id) => fresh.getElementById(id))) show(fresh, reply.redirected ? 404 : reply.status);
    else freeze("NO ANSWER", why);
  } catch {
    if (mine !== latest) return;
    freeze("NO ANSWER", why);
  }
  schedule();
}

function schedule() {
  clearTimeout(timer);
  const wait = document.hidden ? HIDDEN_REFRESH_MS : 1000 * document.body.dataset.refresh;
  if (!isPaused) timer = setTimeout(refresh, wait);
}

function togglePause(button) {
  isPaused = !isPaused;
  button.textContent = isPaused ? "Resume" : "Pause";
  if (!isPaused) return refresh();
  latest++;
  clearTimeout(timer);
  freeze("PAUSED", "Paused.");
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
  if (target.form.hasAttribute("action")) return;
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
