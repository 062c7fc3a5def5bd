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
let atRisk = false;
addEventListener("beforeunload", (event) => atRisk && event.preventDefault());

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`skill-creator ${key}`));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(`skill-creator ${key}`, JSON.stringify(value));
  } catch {
    atRisk = true;
    $("#unsaved").hidden = false;
  }
}

function download(name, value) {
  const file = new Blob([JSON.stringify(value, null, 2), "\n"], { type: "application/json" });
  make("a", { href: URL.createObjectURL(file), download: name }).click();
  atRisk = false;
}

for (const element of $$(".scripted")) element.hidden = false;
