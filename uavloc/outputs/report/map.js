// The map. The run's coordinates are metres east and south, and Leaflet's are north and east.
const at = (x, y) => L.latLng(-y, x);
const pointOf = (pairs, index) => pairs[0][index] === null ? null : at(pairs[0][index], pairs[1][index]);
const boundsOf = box => L.latLngBounds(at(box[0], box[1]), at(box[2], box[3]));

function footprintOf(index) {
  const flat = rows.footprint[index];
  return Array.from({length: flat.length / 2}, (_, corner) => at(flat[2 * corner], flat[2 * corner + 1]));
}

// Lines through the points that exist, broken wherever `joined` says no.
function linesOf(pairs, joined) {
  const lines = [];
  for (const index of everyIndex) {
    const point = pointOf(pairs, index);
    if (!point) continue;
    if (!(index && pointOf(pairs, index - 1) && joined(index))) lines.push([]);
    lines.at(-1).push(point);
  }
  return lines;
}

// A frame seen through its homography, which CSS can apply as it stands.
const Draped = L.Layer.extend({
  initialize(keyframe) {
    const [a, b, c, d, e, f, g, h, i] = keyframe.matrix;
    const [width, height] = keyframe.size;
    // Counted from a corner and in the picture's own pixels: browsers place layers coarsely.
    const [u, v] = keyframe.outline[0], w = g * u + h * v + i;
    const x = (a * u + b * v + c) / w, y = (d * u + e * v + f) / w;
    this.origin = at(x, y);
    this.pixelM = Math.sqrt(Math.abs((a - x * g) * (e - y * h) - (b - x * h) * (d - y * g))) / w;
    const columns = [[a, d, g], [b, e, h], null, [c, f, i]].map(column => column
      ? [(column[0] - x * column[2]) / this.pixelM, (column[1] - y * column[2]) / this.pixelM, 0, column[2]]
      : [0, 0, 1, 0]);
    const image = Object.assign(new Image(width, height), {src: keyframe.image, alt: ""});
    image.style.transform = `matrix3d(${columns.flat()})`;
    image.style.clipPath = `polygon(${keyframe.outline.map(([u, v]) => `${u}px ${v}px`)})`;
    this.holder = element("div", "keyframe leaflet-zoom-animated", image);
  },
  getEvents() {
    return {zoom: this.follow, viewreset: this.follow};
  },
  onAdd(map) {
    map.getPane("keyframe").append(this.holder);
    this.follow();
  },
  onRemove() {
    this.holder.remove();
  },
  follow() {
    const offset = map.project(this.origin).subtract(map.getPixelOrigin());
    L.DomUtil.setTransform(this.holder, offset, this.pixelM * 2 ** map.getZoom());
  },
});

const map = L.map("map", {
  crs: L.CRS.Simple, preferCanvas: true, attributionControl: false, zoomAnimation: false, trackResize: false,
  zoomSnap: 0, zoomDelta: 0.75, wheelPxPerZoomLevel: 90, minZoom: -14, maxZoom: 8,
});
map.createPane("imagery").style.zIndex = 200;
map.createPane("keyframe").style.zIndex = 300;
for (const piece of run.imagery) {
  L.imageOverlay(piece.image, boundsOf(piece.box), {pane: "imagery"}).addTo(map);
}
{
  const seen = L.latLngBounds(everyIndex.flatMap(footprintOf));
  for (const line of rows.camera ? linesOf(rows.camera, () => true) : []) seen.extend(line);
  const flight = seen.isValid() ? seen : boundsOf(run.imagery[0].box);
  let fitted = null;
  const view = () => `${map.getZoom()} ${map.getPixelOrigin()} ${L.DomUtil.getPosition(map.getPane("mapPane"))}`;
  // The whole flight stays in view while the page settles or is resized, until the view is moved.
  const fit = () => {
    const isUntouched = fitted === null || fitted === view();
    map.invalidateSize({animate: false});
    if (!isUntouched) return;
    map.fitBounds(flight, {padding: [20, 20], animate: false});
    fitted = view();
  };
  fit();
  new ResizeObserver(fit).observe(map.getContainer());
}

const legend = element("div", "legend");

function addLayer(name, colour, symbol, parts) {
  if (!parts.length) return;
  const layer = L.layerGroup(parts).addTo(map);
  const box = Object.assign(element("input"), {type: "checkbox", checked: true});
  box.onchange = () => box.checked ? layer.addTo(map) : layer.remove();
  const swatch = element("i", symbol);
  swatch.style.color = colour;
  legend.append(element("label", "", box, swatch, name));
}

const dot = (point, fillColor, radius) => L.circleMarker(
  point, {radius, fillColor, fillOpacity: 1, color: colours.ink, weight: 1, interactive: false});

// A dark casing keeps a line legible on any imagery. A point on its own becomes a dot.
function cased(lines, color, weight, dashArray) {
  const long = lines.filter(line => line.length > 1);
  const strokes = [{color: colours.ink, weight: weight + 2.5, opacity: 0.55}, {color, weight, dashArray}];
  return [
    ...(long.length ? strokes.map(style => L.polyline(long, {...style, interactive: false})) : []),
    ...lines.filter(line => line.length === 1).map(line => dot(line[0], color, weight + 1)),
  ];
}

{
  const together = index => rows.stretch[index] === rows.stretch[index - 1];
  const pairs = everyIndex.filter(index => index && rows.status[index] !== LOST && rows.status[index - 1] !== LOST);
  const isSequence = !pairs.length || pairs.some(together);
  const outlines = run.outlined.map(row => footprintOf(indexOfRow.get(row)));
  addLayer("Footprints", colours.camera, "thin", outlines.map(ring => L.polygon(
    ring, {color: colours.camera, weight: 1, opacity: 0.55, fill: false, interactive: false})));

  if (rows.gnss) {
    // No line joins the honest log to where a jump took it.
    const edges = new Set(intervals.filter(each => each.kind === "jump").flatMap(each => [each.first, each.last + 1]));
    const crosses = index => edges.has(rows.row[index]) || edges.has(rows.row[index - 1] + 1);
    const lines = linesOf(rows.gnss, index => isSequence && !crosses(index));
    addLayer("Recorded GNSS", colours.gnss, "", cased(lines, colours.gnss, 3));
  }
  if (rows.camera) {
    addLayer("Camera", colours.camera, "dashed", cased(linesOf(rows.camera, together), colours.camera, 1.5, "4 5"));
  }
  const withStatus = status => everyIndex.filter(index => rows.status[index] === status);
  const path = linesOf(rows.center, together);
  addLayer(run.summary.tracked ? "Image centre, tracked" : "Image centre", colours.tracked, "",
    cased(run.summary.tracked ? path : path.filter(line => line.length > 1), colours.tracked, 3));
  const fixes = withStatus(0);
  addLayer("Fixed on the map", colours.fix, "dot",
    fixes.map(index => dot(pointOf(rows.center, index), colours.fix, fixes.length > 300 ? 2.5 : 4)));
  // A lost frame has no place, so the places where the track breaks off and resumes are marked.
  const breaks = everyIndex.filter(index => isSequence && rows.status[index] !== LOST
    && (rows.status[index - 1] === LOST || rows.status[index + 1] === LOST));
  addLayer("Next to lost frames", colours.lost, "ring", breaks.map(index => L.circleMarker(
    pointOf(rows.center, index), {radius: 8, color: colours.lost, weight: 3, fill: false, interactive: false})));
  addLayer("Keyframes", colours.camera, "ring", [...keyframes.keys()].map(index => L.marker(
    pointOf(rows.center, index),
    {icon: L.divIcon({className: "pin", iconSize: [15, 15]}), title: `Frame ${rows.frame[index]}`},
  ).on("click", () => select(index))));
}

function addControl(position, content) {
  L.DomEvent.disableClickPropagation(content);
  Object.assign(L.control({position}), {onAdd: () => content}).addTo(map);
}

if (legend.children.length) addControl("bottomleft", legend);
addControl("topright", element("div", "legend north", element("div", "", "\u25B2"), "N"));
L.control.scale({position: "bottomright", imperial: false, maxWidth: 140}).addTo(map);

const highlight = L.layerGroup().addTo(map);

listeners.push((index, reveal) => {
  highlight.clearLayers();
  const centre = pointOf(rows.center, index), ring = footprintOf(index);
  const recorded = rows.gnss && pointOf(rows.gnss, index);
  const camera = rows.camera && pointOf(rows.camera, index);
  const parts = [];
  if (keyframes.has(index)) parts.push(new Draped(keyframes.get(index)));
  if (centre) {
    const color = colours[STATUSES[rows.status[index]]];
    parts.push(...cased([[...ring, ring[0]]], color, 2));
    parts.push(L.circle(centre, {radius: rows.error_m[index] ?? 0, color, weight: 1, interactive: false}));
    if (recorded) parts.push(...cased([[camera || centre, recorded]], colours.gnss, 1, "3 4"));
    parts.push(dot(centre, color, 6));
  }
  if (recorded) parts.push(dot(recorded, colours.gnss, 6));
  if (camera) parts.push(dot(camera, colours.camera, 4));
  for (const part of parts) highlight.addLayer(part);
  if (reveal && centre) {
    const bounds = L.latLngBounds(ring), zoom = map.getBoundsZoom(bounds);
    // On a long flight a footprint is a speck until the view closes in.
    if (zoom - map.getZoom() > 3) map.setView(bounds.getCenter(), zoom - 0.7);
    else if (!map.getBounds().contains(bounds)) map.setView(bounds.getCenter(), Math.min(zoom, map.getZoom()));
  }
});

map.on("click", event => {
  const away = index => {
    const point = pointOf(rows.center, index);
    return point ? map.latLngToContainerPoint(point).distanceTo(event.containerPoint) : Infinity;
  };
  const index = nearestIndex(away);
  if (index !== null && away(index) < 30) select(index);
});
