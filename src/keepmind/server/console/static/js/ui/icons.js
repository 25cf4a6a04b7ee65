// Line icons on a 24-unit grid. They are decoration: the control around one carries the name.

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const RING = circle(12, 12, 8.5);

const PATHS = {
  alert: `${RING}M12 7.8v5M12 16.2v.1`,
  archive: "M3.5 5h17v4h-17zM5 9v8.5a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9M10 13h4",
  bookmark: "M8 4h8a2 2 0 0 1 2 2v14.5l-6-4-6 4V6a2 2 0 0 1 2-2z",
  cards: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  channel: "M4 10.5v3M8 7v10M12 4v16M16 8v8M20 10.5v3",
  chat: "M7 4.5h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3h-6.5L6.5 20v-3.5A2.7 2.7 0 0 1 4 13.5v-6a3 3 0 0 1 3-3z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9.5 5.5L16 12l-6.5 6.5",
  clear: "M9.5 19.5L4 14l9.5-9.5L20.5 11.5l-8 8zM8.5 9.5l7 7M12.5 19.5H20",
  clock: `${RING}M12 7.5V12l3 2`,
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  compact: "M4 12h16M12 3v5.5M9 6l3 3 3-3M12 21v-5.5M9 18l3-3 3 3",
  copy: "M9 9h11v11H9zM15 5.5V4H4v11h1.5",
  database: "M5 6.5c0-4 14-4 14 0s-14 4-14 0v11c0 4 14 4 14 0v-11M5 12c0 4 14 4 14 0",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
  edit: "M4.5 19.5l1-4.5L16 4.5 19.5 8 9 18.5zM13.5 7l3.5 3.5",
  eye: `M2.5 12c4.5-8.5 14.5-8.5 19 0-4.5 8.5-14.5 8.5-19 0z${circle(12, 12, 2.6)}`,
  folder: "M3.5 5.5h6l2 2.5h9v10.5h-17z",
  gauge: "M5.5 18.5a9 9 0 1 1 13 0M12 13l3.5-4.5",
  inbox: "M4 13.5L6.5 5h11l2.5 8.5V19H4zM4 13.5h4.5l1.2 2.3h4.6l1.2-2.3H20",
  info: `${RING}M12 11.2v5M12 7.8v.1`,
  key: `${circle(8, 15.5, 4)}M11 12.5l8.5-8.5M16 7.5l3 3`,
  list: "M9 6.5h11M9 12h11M9 17.5h11M4.5 6.5h.1M4.5 12h.1M4.5 17.5h.1",
  menu: "M4 7h16M4 12h16M4 17h16",
  model: "M12 3.5c.7 5 3.5 7.8 8.5 8.5-5 .7-7.8 3.5-8.5 8.5-.7-5-3.5-7.8-8.5-8.5 5-.7 7.8-3.5 8.5-8.5z",
  moon: "M19.5 14.5A8 8 0 1 1 9.5 4.5a7.5 7.5 0 0 0 10 10z",
  more: circle(5.5, 12, 0.8) + circle(12, 12, 0.8) + circle(18.5, 12, 0.8),
  people: `${circle(9, 8.5, 3.2)}M3 19.5c.8-6 11.2-6 12 0M15.5 5.5a3.2 3.2 0 0 1 0 6M17.5 15.2c2 .6 3.2 2 3.5 4.3`,
  person: `${circle(12, 8.5, 3.5)}M5 20c1-6.5 13-6.5 14 0`,
  pin: "M9 4h6l-.5 6 3 4h-11l3-4zM12 14v6.5",
  plus: "M12 5.5v13M5.5 12h13",
  screen: "M3.5 5h17v11h-17zM9 20h6M12 16v4",
  search: `${circle(10.8, 10.8, 6.3)}M15.5 15.5L20 20`,
  send: "M12 19V5M6 11l6-6 6 6",
  settings: `M4 7.5h8.5M17.5 7.5H20M4 16.5h2.5M11.5 16.5H20${circle(15, 7.5, 2.5)}${circle(9, 16.5, 2.5)}`,
  signOut: "M10 4.5H6.5a2 2 0 0 0-2 2v11a2 2 0 0 0 2 2H10M10 12h10M16 8l4 4-4 4",
  stop: "M7 7h10v10H7z",
  sun: `${circle(12, 12, 3.8)}M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1.1 1.1M17.3 17.3l1.1 1.1M5.6 18.4l1.1-1.1M17.3 6.7l1.1-1.1`,
  tool: "M8.5 7L3.5 12l5 5M15.5 7l5 5-5 5M13 5.5l-2 13",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 12.5h9l1-12.5",
  upload: "M12 15.5v-11M7.5 8.5L12 4l4.5 4.5M5 19.5h14",
  wallet: "M4 8h14a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2h10M16 13.5h.1",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
