// The figures at the top, and the cards beside the map.
{
  const summary = run.summary;

  function figure(name, value, detail, mood = "") {
    byId("figures").append(element("div", "",
      element("dt", "", name), element("dd", mood, value), element("dd", "soft", detail)));
  }

  function item(card, text, amount, index) {
    const button = element("button", "item", element("span", "", ...text), element("span", "soft", amount));
    if (index >= 0) button.onclick = () => select(index, true);
    byId(card).append(button);
  }

  const say = (card, text, className = "") => byId(card).append(element("p", className, text));

  const lasting = seconds => seconds < 120 ? `${whole(seconds)} s` : `${whole(seconds / 60)} min`;
  const duration = summary.duration_s ? ` over ${lasting(summary.duration_s)}` : "";
  byId("subtitle").textContent = `${plural(summary.frames, "frame")}${duration}, located on ${run.map} from the camera alone`;
  figure("Placed", summary.share, `${whole(summary.fix)} fixed, ${whole(summary.tracked)} tracked`, summary.placed ? "" : "bad");
  figure("Lost", whole(summary.lost), summary.lost === 1 ? "frame" : "frames", summary.lost ? "bad" : "");
  if (summary.median_error_m !== null) {
    figure("Median error radius", metres(summary.median_error_m), `at most ${metres(summary.max_error_m)}`);
  }

  if (run.gnss) {
    const faults = run.gnss.faults, compared = `${plural(run.gnss.compared, "frame")} compared`;
    if (faults) figure("GNSS", plural(faults, "fault"), compared, "bad");
    else figure("GNSS", run.gnss.compared ? "Agrees" : "Not checked", compared, run.gnss.compared ? "good" : "");
    say("gnss", run.gnss.verdict);
    for (const each of intervals) {
      const when = each.start_s === null || each.end_s === null
        ? `${each.first_frame} to ${each.last_frame}` : `${clock(each.start_s, 1)} to ${clock(each.end_s, 1)}`;
      const size = each.max_distance_m === null ? "no position" : `up to ${metres(each.max_distance_m)}`;
      const kind = element("b", "", each.kind[0].toUpperCase() + each.kind.slice(1));
      const middle = (each.first + each.last) / 2;
      item("gnss", [kind, ` ${when}`], size, nearestIndex(index => Math.abs(rows.row[index] - middle)));
    }
    if (faults > intervals.length) say("gnss", "The rest are listed in run.json.", "soft");
    if (run.gnss.caveats.length) say("gnss", run.gnss.caveats.join(" "), "soft");
  } else {
    say("gnss", "No positions were recorded with this flight.", "soft");
  }

  for (const [reason, frames] of summary.reasons) {
    const first = everyIndex.findIndex(index => rows.status[index] === LOST && rows.texts[rows.why[index]] === reason);
    item("lost", [reason], plural(frames, "frame"), first);
  }
  const unlisted = summary.reasons.reduce((left, [, frames]) => left - frames, summary.lost);
  if (unlisted) say("lost", `The reasons for ${plural(unlisted, "more frame")} are in track.csv.`, "soft");
  if (!summary.lost) say("lost", "None: every frame was placed.", "soft");
  for (const note of run.notes) say("notes", note, "soft");
  if (!run.notes.length) byId("notes").remove();

  const buttons = new Map();
  for (const [index, keyframe] of keyframes) {
    const name = `Frame ${rows.frame[index]}`;
    const button = element("button", "", Object.assign(new Image(), {src: keyframe.image, alt: name}));
    Object.assign(button, {title: name, onclick: () => select(index, true)});
    buttons.set(index, button);
    byId("strip").append(button);
  }
  byId("pictures").hidden = !keyframes.size;
  const opacity = byId("opacity");
  opacity.oninput = () => map.getPane("keyframe").style.opacity = opacity.value / 100;
  opacity.oninput();

  listeners.push(index => {
    const status = STATUSES[rows.status[index]], why = rows.texts[rows.why[index]];
    const facts = [
      ["Time", rows.time_s, time => clock(time, 2)],
      ["Image centre", rows.lat, lat => `${lat.toFixed(6)}, ${rows.lon[index].toFixed(6)}`],
      ["Error radius", rows.error_m, metres],
      ["Height", rows.height_m, metres],
      ["Heading", rows.heading_deg, degrees => `${degrees.toFixed(1)}\u00B0`],
      ["Score", rows.score, score => score.toFixed(1) + (status === "fix" && why ? `, by ${why}` : "")],
      ["GNSS off by", rows.gnss_m ?? [], metres],
    ].filter(([, values]) => (values[index] ?? null) !== null);
    byId("facts").replaceChildren(...facts.flatMap(
      ([name, values, format]) => [element("dt", "", name), element("dd", "", format(values[index]))]));
    byId("frame-name").textContent = `Frame ${rows.frame[index]}`;
    byId("frame-status").textContent = status;
    byId("frame-status").style.background = `${colours[status]}99`;
    Object.assign(byId("frame-reason"), {textContent: why, hidden: status !== "lost"});
    for (const [other, button] of buttons) button.setAttribute("aria-pressed", other === index);
    opacity.disabled = !keyframes.has(index);
  });

  const thinned = count < summary.frames ? ` This page lists ${whole(count)} of the frames, the worst included.` : "";
  byId("footer").textContent = "The error radius holds the true image centre, as the map has it, 95% of the time. "
    + `Positions are WGS 84.${thinned} Made by uavloc ${run.version}, with Leaflet.`;
  if (count) select([...keyframes.keys()][keyframes.size >> 1] ?? 0);
}
