// Laying out the graph: left to right by depth, each near the nodes that it waits for. Tasks with no
// edges go in rows below it.

export const NODE = { width: 196, height: 58 };
const SPACE = 10;
const ROW = NODE.height + SPACE;
const GAP = 52;
const MIN_ROWS = 7;
const MAX_ROWS = 25;

/**
 * Return each node's box (left, right and middle), and the width and height of the whole graph.
 * `before[n]` lists the nodes that node n waits for. Nodes from `count` on are not tasks but joins,
 * which are drawn as points between two columns. `room` is the width that needs no scrolling.
 */
export function layOut(before, count, room) {
  const waitedFor = new Set(before.flat());
  const isIndependent = (node) => node < count && !before[node].length && !waitedFor.has(node);
  const order = topologicalOrder(before);
  const graph = layOutConnected(order.filter((node) => !isIndependent(node)), before, count, room);
  const independent = order.filter(isIndependent);
  if (!independent.length) return graph;

  const perRow = Math.min(Math.max(Math.floor((room + SPACE) / (NODE.width + SPACE)), 1), independent.length);
  const step = (room + SPACE) / perRow;
  const top = graph.height && graph.height + 2 * SPACE;
  independent.forEach((node, index) => {
    const left = (index % perRow) * step;
    graph.boxes[node] = { left, right: left + step - SPACE, middle: top + Math.floor(index / perRow) * ROW + NODE.height / 2 };
  });
  const height = top + Math.ceil(independent.length / perRow) * ROW - SPACE;
  return { boxes: graph.boxes, width: Math.max(graph.width, room), height };
}

function layOutConnected(order, before, count, room) {
  const isJoin = (node) => node >= count;
  const depth = [];
  const columns = [];
  for (const node of order) {
    const deepest = before[node].reduce((most, other) => Math.max(most, depth[other]), -1);
    depth[node] = isJoin(node) ? deepest : deepest + 1;
    (columns[Math.max(depth[node], 0)] ??= []).push(node);
  }
  const maxRows = fewestRowsThatFit(columns.map((column) => column.filter((node) => !isJoin(node)).length), room);

  const boxes = [];
  const meanMiddleBefore = (node) => before[node].reduce((total, other) => total + boxes[other].middle, 0) / before[node].length;
  let [left, height] = [0, 0];
  for (const column of columns) {
    const tasks = column.filter((node) => !isJoin(node)).map((node) => ({ node, preferred: meanMiddleBefore(node) || 0 }));
    tasks.sort((one, other) => one.preferred - other.preferred || one.node - other.node);
    const rows = rowsFor(tasks.map(({ preferred }) => (preferred - NODE.height / 2) / ROW), maxRows);
    tasks.forEach(({ node }, index) => {
      const x = left + Math.floor(index / maxRows) * (NODE.width + SPACE);
      boxes[node] = { left: x, right: x + NODE.width, middle: rows[index] * ROW + NODE.height / 2 };
      height = Math.max(height, rows[index] * ROW + NODE.height);
    });
    left += columnWidth(tasks.length, maxRows) + GAP;
    for (const join of column.filter(isJoin)) {
      boxes[join] = { left: left - GAP / 2, right: left - GAP / 2, middle: meanMiddleBefore(join) || NODE.height / 2 };
    }
  }
  return { boxes, width: Math.max(left - GAP, 0), height };
}

const columnWidth = (size, maxRows) => Math.ceil(size / maxRows) * (NODE.width + SPACE) - SPACE;

/** Return the number of rows after which a column wraps, so that long columns use the room beside them. */
function fewestRowsThatFit(columnSizes, room) {
  const widthWith = (rows) => columnSizes.reduce((total, size) => total + columnWidth(size, rows) + GAP, -GAP);
  let rows = MIN_ROWS;
  while (rows < MAX_ROWS && widthWith(rows) > room) rows++;
  return rows;
}

/** Return an SVG path from one box to another. */
export function curve(from, to) {
  const bend = Math.min((to.left - from.right) / 2, GAP / 2);
  const turn = to.left - 2 * bend;
  return `M${from.right} ${from.middle}H${turn}C${turn + bend} ${from.middle} ${turn + bend} ${to.middle} ${to.left} ${to.middle}`;
}

/** Return rows that do not overlap, as near as possible to the preferred ones. A long column wraps. */
function rowsFor(preferredRows, maxRows) {
  if (preferredRows.length > maxRows) return preferredRows.map((_, index) => index % maxRows);
  const clusters = [];
  const top = ({ total, size }) => Math.max(total / size - (size - 1) / 2, 0);
  for (const preferred of preferredRows) {
    const cluster = { total: preferred, size: 1 };
    while (clusters.length && top(clusters.at(-1)) + clusters.at(-1).size > top(cluster)) {
      const above = clusters.pop();
      cluster.total += above.total;
      cluster.size += above.size;
    }
    clusters.push(cluster);
  }
  return clusters.flatMap((cluster) => Array.from({ length: cluster.size }, (_, row) => top(cluster) + row));
}

/** Return the nodes, each after those that it waits for. */
function topologicalOrder(before) {
  const after = before.map(() => []);
  before.forEach((others, node) => others.forEach((other) => after[other].push(node)));
  const unmet = before.map((others) => others.length);
  const order = [...before.keys()].filter((node) => !unmet[node]);
  for (const node of order) {
    for (const other of after[node]) if (--unmet[other] === 0) order.push(other);
  }
  return order;
}
