// A task's changes, file by file. The tests come first, in a group of their own.

import { h, pill } from "./dom.js";
import { counted, sum } from "./format.js";

const MAX_LINES_OPEN_IN_FILE = 400;
const MAX_LINES_OPEN = 2000;
const STATUS_COLOURS = { added: "landed", deleted: "failed", renamed: "running", modified: "waiting" };
const MODES = { 100644: "regular file", 100755: "executable", 120000: "symbolic link", 160000: "submodule" };
const HUNK_START = /^@@ -(\d+)\S* \+(\d+)/;

export function drawDiff(files) {
  const opened = filesToOpen(files);
  const tests = files.filter((file) => file.is_test);
  const others = files.filter((file) => !file.is_test);
  const group = (selector, title, members) =>
    members.length && h(selector, { "aria-label": title },
      h("h3", {}, title, h("span", {}, counted(members.length, "file")), lineCounts(members)),
      members.map((file) => drawFile(file, opened.has(file))));
  return [
    group("section.changes.tests", "Changes to tests", tests),
    group("section.changes", tests.length ? "Other changes" : "Changes", others),
  ];
}

/** Long files start closed, so that the others can be found. So do deleted ones, except tests. */
function filesToOpen(files) {
  const opened = new Set();
  let room = MAX_LINES_OPEN;
  for (const file of files) {
    const size = file.added + file.removed;
    if (size > Math.min(room, MAX_LINES_OPEN_IN_FILE) || (file.status === "deleted" && !file.is_test)) continue;
    opened.add(file);
    room -= size;
  }
  return opened;
}

/** Return the numbers of lines that these files add and remove. */
export function lineCounts(files) {
  const total = (field) => sum(files.map((file) => file[field])).toLocaleString("en");
  return h("span.line-counts", {}, h("ins", {}, `+${total("added")}`), " ", h("del", {}, `−${total("removed")}`));
}

function drawFile(file, isOpen) {
  const { path, old_path, status, binary } = file;
  const summary = h(
    "summary",
    {},
    h("span.path", {}, old_path ? `${old_path} → ${path}` : path),
    [binary && "binary", modeNote(file)].map((note) => note && pill("flagged", note)),
    pill(STATUS_COLOURS[status], status),
    !binary && lineCounts([file]),
  );
  const details = h("details.file", { open: isOpen ? "" : null, ontoggle: fill }, summary);
  function fill() {
    if (details.open && details.children.length === 1) details.append(drawContent(file));
  }
  fill();
  return details;
}

function modeNote({ old_mode, new_mode }) {
  if (old_mode && new_mode) return `${MODES[old_mode]} → ${MODES[new_mode]}`;
  const mode = new_mode ?? old_mode;
  return mode !== "100644" && MODES[mode];
}

function drawContent({ hunks, cut, binary, status }) {
  if (binary) return h("p.quiet", {}, "A binary file has no lines to show.");
  if (!hunks && !cut) return h("p.quiet", {}, ["added", "deleted"].includes(status) ? "The file is empty." : "The content is unchanged.");
  const cutNote = h("p.notice", {}, "The rest is too long to show here. ", h("code", {}, "agentkit diff"), " prints all of it.");
  return h("div.lines", {}, hunks && drawLines(hunks), cut && cutNote);
}

/** The line numbers are attributes, so that they are not copied with the code. */
function drawLines(hunks) {
  let oldNumber, newNumber;
  const line = (kind, text, before, after) =>
    h(`div.line${kind}`, {}, h("span", { "data-number": before }), h("span", { "data-number": after }), h("code", {}, text));
  return hunks.replace(/\n$/, "").split("\n").map((text) => {
    const start = text.match(HUNK_START);
    if (start) [oldNumber, newNumber] = [Number(start[1]), Number(start[2])];
    if (start || text.startsWith("\\")) return line(".hunk", text);
    if (text.startsWith("+")) return line(".added", text, null, newNumber++);
    if (text.startsWith("-")) return line(".removed", text, oldNumber++, null);
    return line("", text, oldNumber++, newNumber++);
  });
}
