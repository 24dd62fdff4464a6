// Light and dark. The page follows the system until the user chooses the other one.

import { set } from "./dom.js";
import { stored } from "./storage.js";

export const showTheme = () => set(document.documentElement, { "data-theme": stored.get("theme") });

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (stored.get("theme") ?? system) === "dark" ? "light" : "dark";
  stored.set("theme", chosen === system ? "" : chosen);
  showTheme();
}
