// Makes the page's elements. Text from the run enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function addShape(parent, tag, attributes = {}) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

/** Gives an element the colour of the sampled key with this index. */
function colour(element, key) {
  element.classList.add("keyed");
  // The golden angle keeps neighbouring keys far apart in hue.
  element.style.setProperty("--hue", (250 + flow.colourIndexes[key] * 137.5) % 360);
}
