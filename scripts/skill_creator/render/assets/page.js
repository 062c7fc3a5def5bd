// Shared by every page.
"use strict";

const FORMAT_VERSION = Number(document.body.dataset.formatVersion);
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

// A browser may refuse storage or run out of it. The page then still works, and warns before it is closed.
const STORAGE_PREFIX = "skill-creator ";
const unsaved = new Map();
let atRisk = false;
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());

function recall(key) {
  if (unsaved.has(key)) return unsaved.get(key);
  try {
    return JSON.parse(localStorage.getItem(STORAGE_PREFIX + key));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(STORAGE_PREFIX + key, JSON.stringify(value));
    unsaved.delete(key);
  } catch {
    unsaved.set(key, value);
    atRisk = true;
    $("#unsaved").hidden = false;
  }
}

// Only for a key that was just recalled, so storage is known to work.
function forget(key) {
  localStorage.removeItem(STORAGE_PREFIX + key);
}

function whenAnotherTabStores(react) {
  addEventListener("storage", ({ key }) => {
    if (key?.startsWith(STORAGE_PREFIX)) react(key.slice(STORAGE_PREFIX.length));
  });
}

function download(name, value) {
  const file = new Blob([JSON.stringify(value, null, 2), "\n"], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: name }).click();
  atRisk = false;
}

for (const element of $$(".scripted")) element.hidden = false;
