// The timeline: a band of statuses, and under it a chart for each measure.
{
  const canvas = document.querySelector("#timeline canvas");
  const LEFT = 132, RIGHT = 14, TOP = 10, BAND = 12, CHART = 42, GAP = 11, AXIS = 22;
  const times = rows.time_s;
  const isTimed = times.at(-1) > times[0]
    && times.every((time, index) => time !== null && (!index || time >= times[index - 1]));
  const along = isTimed ? times : rows.row;
  const [start, end] = [along[0], Math.max(along.at(-1), along[0] + 1e-6)];
  const charts = [
    {name: "Error, m", values: rows.error_m, colour: "#0b7fb3"},
    {name: "Score", values: rows.score, colour: "#b77900"},
    {name: "GNSS off, m", values: rows.gnss_m ?? [], colour: "#c0309a", faults: intervals},
  ].filter(chart => chart.faults?.length || chart.values.some(value => value !== null));
  const height = TOP + BAND + charts.length * (CHART + GAP) + AXIS;
  const still = document.createElement("canvas");
  canvas.style.height = `${height}px`;
  let width = 0;

  const xOf = value => LEFT + (value - start) / (end - start) * (width - LEFT - RIGHT);
  const xAt = index => xOf(along[Math.max(0, Math.min(count - 1, index))]);
  // A frame reaches halfway to its neighbours.
  const edge = index => count > 1 ? (xAt(index - 1) + xAt(index)) / 2 : index ? width - RIGHT : LEFT;

  function roundUp(value, steps = [1, 2, 5, 10]) {
    const decade = 10 ** Math.floor(Math.log10(value));
    return Number((decade * steps.find(step => step * decade >= value * (1 - 1e-9))).toPrecision(3));
  }

  function write(pen, text, x, y, align, style = "#5b6778") {
    Object.assign(pen, {textAlign: align, fillStyle: style}).fillText(text, x, y);
  }

  function drawChart(pen, chart, top) {
    const most = roundUp(chart.values.reduce((a, b) => Math.max(a, b ?? 0), 0) || 1, [1, 1.5, 2, 3, 4, 5, 6, 8, 10]);
    const yOf = value => top + CHART * (1 - Math.max(value, 0) / most);
    write(pen, chart.name, 0, top + CHART / 2, "left", "#16202e");
    pen.fillStyle = "#ef44442a";
    for (const fault of chart.faults ?? []) {
      const from = edge(indexOfRow.get(fault.first));
      pen.fillRect(from, top, Math.max(edge(indexOfRow.get(fault.last) + 1) - from, 2), CHART);
    }
    for (const value of [0, most]) {
      write(pen, value >= 1e4 ? `${whole(value / 1000)}k` : String(value), LEFT - 7, yOf(value) + (value ? 3 : -3), "right");
      pen.fillStyle = value ? "#eaeef2" : "#c9d1db";
      pen.fillRect(LEFT, Math.round(yOf(value)), width - LEFT - RIGHT, 1);
    }
    const line = new Path2D();
    pen.fillStyle = chart.colour;
    chart.values.forEach((value, index) => {
      if (value === null) return;
      const [before, after] = [index - 1, index + 1].map(other => (chart.values[other] ?? null) !== null);
      line[before ? "lineTo" : "moveTo"](xAt(index), yOf(value));
      if ((!before && !after) || count <= 60) {
        pen.beginPath();
        pen.arc(xAt(index), yOf(value), count > 3000 ? 1 : 2, 0, 7);
        pen.fill();
      }
    });
    Object.assign(pen, {strokeStyle: chart.colour, lineWidth: 1.4, lineJoin: "round"}).stroke(line);
  }

  function draw() {
    width = canvas.clientWidth;
    for (const each of [canvas, still]) {
      [each.width, each.height] = [width * devicePixelRatio, height * devicePixelRatio];
    }
    const pen = still.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {font: `12px ${getComputedStyle(canvas).fontFamily}`, textBaseline: "middle"});
    write(pen, "Status", 0, TOP + BAND / 2, "left", "#16202e");
    for (const status of [1, 0, LOST]) {  // the rarer on top
      pen.fillStyle = colours[STATUSES[status]];
      // Fixes a pixel apart would hide the many more tracked frames between them.
      const band = status === 0 && run.summary.tracked && run.summary.fix > width / 8 ? BAND / 3 : BAND;
      for (const index of everyIndex.filter(index => rows.status[index] === status)) {
        const from = Math.floor(edge(index));
        pen.fillRect(from, TOP, Math.max(Math.ceil(edge(index + 1)) - from, 1), band);
      }
    }
    charts.forEach((chart, number) => drawChart(pen, chart, TOP + BAND + GAP + number * (CHART + GAP)));
    const wanted = Math.max((end - start) * 80 / Math.max(width - LEFT, 80), 1);
    const step = (isTimed && [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800].find(step => step >= wanted)) || roundUp(wanted);
    write(pen, isTimed ? "Time, min:s" : "Frame", 0, height - 8, "left", "#16202e");
    for (let tick = Math.ceil(start / step) * step; tick <= end; tick += step) {
      write(pen, isTimed ? clock(tick) : whole(tick), xOf(tick), height - 8, "center");
      pen.fillRect(xOf(tick) - 0.5, height - AXIS, 1, 4);
    }
    drawCursor();
  }

  function drawCursor() {
    if (!width) return;
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.drawImage(still, 0, 0);
    if (selected === null) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = colours.ink;
    pen.fillRect(xAt(selected) - 0.75, TOP - 4, 1.5, height - AXIS - TOP + 4);
    pen.fill(new Path2D(`M${xAt(selected)} ${TOP - 1} l-5 -7 h10 z`));
    canvas.setAttribute("aria-valuenow", rows.row[selected]);
  }

  canvas.onpointerdown = canvas.onpointermove = event => {
    if (!event.buttons) return;
    const away = index => Math.abs(xAt(index) - event.offsetX);
    // A keyframe attracts the pointer, since it has a picture to show.
    select(nearestIndex(index => away(index) - (keyframes.has(index) ? 3 : 0)), true);
  };
  canvas.onkeydown = event => {
    const step = {ArrowLeft: -1, ArrowRight: 1, Home: -count, End: count}[event.key];
    if (!step) return;
    event.preventDefault();
    select(selected + step * (event.shiftKey ? 10 : 1), true);
  };
  listeners.push(drawCursor);
  new ResizeObserver(draw).observe(canvas);
  draw();
}
