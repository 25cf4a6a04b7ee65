// Light, dark, or as the system has it.

import { save, saved } from "../lib/saved.js";

export const THEMES = [
  ["system", "System", "screen"],
  ["light", "Light", "sun"],
  ["dark", "Dark", "moon"],
];

export const currentTheme = () => saved("theme") ?? "system";

export function setTheme(theme) {
  save("theme", theme);
  document.documentElement.dataset.theme = theme;
}
