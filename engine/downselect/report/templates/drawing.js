// A graph of the gallery as SVG. The user's labels only ever become text nodes.

const [WIDTH, HEIGHT, MARGIN] = [640, 420, 44];
const MOST_LABELLED = 80;
const BOW = 26; // pixels between parallel edges

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The same shape, as large as fits and in the middle, with y upwards. */
function fitted(places) {
  const [across, up] = [0, 1].map((axis) => {
    const values = places.map((place) => place[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, span: high - low || Number.EPSILON };
  });
  const scale = Math.min((WIDTH - 2 * MARGIN) / across.span, (HEIGHT - 2 * MARGIN) / up.span);
  return places.map(([x, y]) => [
    WIDTH / 2 + scale * (x - across.middle),
    HEIGHT / 2 - scale * (y - up.middle),
  ]);
}

/** An edge's path, and the place for its label. `earlier` edges join the same two nodes. */
function edgeShape({ from, to }, places, radius, earlier) {
  const [[x1, y1], [x2, y2]] = [places[from], places[to]];
  if (from === to) {
    const reach = 3 * radius + earlier * BOW;
    const loop = `c ${-reach} ${-reach} ${reach} ${-reach} 0 0`;
    return { path: `M ${x1} ${y1 - radius / 2} ${loop}`, x: x1, y: y1 - reach };
  }
  const side = (earlier % 2 ? 1 : -1) * Math.sign(to - from);
  const bow = (side * BOW * Math.ceil(earlier / 2)) / (Math.hypot(x2 - x1, y2 - y1) || 1);
  const [x, y] = [(x1 + x2) / 2 + bow * (y1 - y2), (y1 + y2) / 2 + bow * (x2 - x1)];
  const [pullX, pullY] = [2 * x - (x1 + x2) / 2, 2 * y - (y1 + y2) / 2];
  return { path: `M ${x1} ${y1} Q ${pullX} ${pullY} ${x2} ${y2}`, x, y };
}

function arrowhead(radius) {
  const size = { markerWidth: 9, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const tip = { id: "arrow", refX: 9 + radius, refY: 4, orient: "auto" };
  return svgElement("marker", { ...size, ...tip }, svgElement("path", { d: "M 0 0 L 9 4 L 0 8" }));
}

function drawGraph(graph, { nodeKinds, edgeKinds }) {
  const nodes = graph.nodes.map((kind) => nodeKinds[kind]);
  const edges = [];
  for (let at = 0; at < graph.edges.length; at += 3) {
    const [from, to, kind] = graph.edges.slice(at, at + 3);
    edges.push({ from, to, ...edgeKinds[kind] });
  }
  const hasPositions = nodes.every((node) => node.pos);
  const places = fitted(hasPositions ? nodes.map((node) => node.pos) : layOut(nodes.length, edges));
  const radius = Math.min(17, 75 / Math.sqrt(nodes.length || 1));
  const svg = svgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, arrowhead(radius));
  const labels = [];

  const drawnBetween = new Map();
  for (const edge of edges) {
    const pair = [edge.from, edge.to].sort().join();
    const earlier = drawnBetween.get(pair) ?? 0;
    drawnBetween.set(pair, earlier + 1);
    const { path, x, y } = edgeShape(edge, places, radius, earlier);
    const style = { class: "edge", d: path, "marker-end": graph.directed ? "url(#arrow)" : "none" };
    svg.append(svgElement("path", style, svgElement("title", {}, edge.about)));
    labels.push(svgElement("text", { x, y, class: "aside" }, edge.label));
  }
  nodes.forEach((node, index) => {
    const [x, y] = places[index];
    const name = graph.names?.[index] ?? String(index);
    const about = svgElement("title", {}, `${name}\n${node.about}`);
    svg.append(svgElement("circle", { cx: x, cy: y, r: radius, fill: node.colour }, about));
    labels.push(svgElement("text", { x, y }, node.label || name));
    if (graph.names && node.label && node.label !== name) {
      labels.push(svgElement("text", { x, y: y + radius + 6, class: "aside" }, name));
    }
  });
  if (nodes.length <= MOST_LABELLED) svg.append(...labels);
  return svg;
}
