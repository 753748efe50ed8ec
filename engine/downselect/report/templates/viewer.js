// The dialog that shows a design. A link or a point in a plot opens it, as #design-NUMBER.

const gallery = JSON.parse(document.getElementById("gallery").textContent);
const viewer = document.getElementById("viewer");
const REACH = 12; // pixels from the pointer, within which a plot's point is meant

function htmlElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** The picture on the design's card if it has one, or else its graph. */
function drawingOf(number) {
  const picture = document.querySelector(`[data-design="${number}"] img`);
  if (picture) return picture.cloneNode();
  const { graph } = gallery.designs[number];
  if (graph) return drawGraph(graph, gallery);
  return htmlElement("p", "The page has no room for this graph. Use “downselect draw”.");
}

function showDesignOfAddress() {
  const number = location.hash.match(/^#design-(\d+)$/)?.[1];
  const design = gallery.designs[number];
  if (!design) return viewer.close();
  const facts = design.facts.flatMap(([name, text]) => [
    htmlElement("dt", name),
    htmlElement("dd", text),
  ]);
  viewer.querySelector("h2").textContent = design.id;
  viewer.querySelector(".drawing").replaceChildren(drawingOf(number));
  viewer.querySelector("dl").replaceChildren(...facts);
  if (!viewer.open) viewer.showModal();
}

/** The design of the point that is nearest to the pointer, if one is within reach. */
function designAt(event, image, points) {
  const box = image.getBoundingClientRect();
  let [nearest, least] = [undefined, REACH];
  for (const [number, x, y] of points) {
    const across = box.left + x * box.width - event.clientX;
    const distance = Math.hypot(across, box.bottom - y * box.height - event.clientY);
    if (distance < least) [nearest, least] = [number, distance];
  }
  return nearest;
}

for (const image of document.querySelectorAll("img[data-points]")) {
  const points = JSON.parse(image.dataset.points);
  image.addEventListener("mousemove", (event) => {
    const design = gallery.designs[designAt(event, image, points)];
    image.title = design?.id ?? "";
    image.style.cursor = design ? "pointer" : "";
  });
  image.addEventListener("click", (event) => {
    const number = designAt(event, image, points);
    if (number !== undefined) location.hash = `design-${number}`;
  });
}

viewer.addEventListener("close", () => {
  // Without this, the same link could not open the viewer again.
  if (!viewer.open && location.hash.startsWith("#design-")) history.replaceState(null, "", "#");
});
addEventListener("hashchange", showDesignOfAddress);
showDesignOfAddress();
