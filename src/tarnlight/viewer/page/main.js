// Joins the parts, and keeps the options that belong to this page.

const QUIET_AFTER = 2500; // milliseconds
const WIDEST = 3840;
const OPTIONS = {
  volume: ["volume", { minimum: 0, maximum: 1 }],
  fps: ["hold fps", { type: "integer", minimum: 0, maximum: 144, optional: true }],
  radius: ["dig radius", { minimum: 0.5, maximum: 60 }],
  material: ["build material", { type: "integer", minimum: 1, maximum: 255 }],
};
const options = { volume: 0.5, fps: 0, radius: 12, material: 10, stages: false, interpolate: false };
let [title, device] = ["", ""];
let [showScene, shownScene, sound, recorder] = [null, null, null, null];
let [pictures, since, quieting] = [0, 0, 0];
let isFresh = true; // until a socket's first picture, its notices are old ones

function sendOptions() {
  const { volume, ...rest } = options;
  const scale = Math.min(devicePixelRatio, WIDEST / Math.max(innerWidth, innerHeight));
  const [width, height] = [innerWidth, innerHeight].map((side) => Math.max(Math.round(side * scale), 16));
  link.send("options", { ...rest, width, height, sound: Boolean(sound && volume) });
  sound?.setVolume(volume);
}

function showChoices(target, what, names) {
  if (target.dataset.names === JSON.stringify(names)) return;
  target.dataset.names = JSON.stringify(names);
  target.replaceChildren(...names.map((name) => make("button", { onclick: () => link.send("choose", { what, name }) }, name)));
}

function showFigures({ fps, interpolated, speed, time, stages, particles, memory }) {
  const { width, height } = $("picture");
  const shown = (1000 * pictures) / (performance.now() - since);
  [pictures, since] = [0, performance.now()];
  const rate = interpolated ? `${fps.toFixed(0)} traced + ${interpolated.toFixed(0)} interpolated` : shown.toFixed(0);
  $("rate").textContent = `${rate} fps · ${width} × ${height}`;
  const rows = [
    ["Device", device],
    ["Traced", `${fps.toFixed(1)} fps`],
    ...(options.interpolate ? [["Interpolated", `${interpolated.toFixed(1)} fps`]] : []),
    ["Input to picture", `${link.delay.toFixed(0)} ms`],
    ["Time", `${time.toFixed(2)} s at ${speed.toFixed(2)}×`],
    ...(particles === null ? [] : [["Particles", particles.toLocaleString("en")]]),
    ["Memory", `${Math.round(memory / 1e6).toLocaleString("en")} MB`],
    ...Object.entries(stages).map(([name, milliseconds]) => [name, `${milliseconds.toFixed(2)} ms`]),
  ];
  $("figures").replaceChildren(...rows.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
  link.mark();
}

const link = new Link($("picture"), {
  open: () => {
    isFresh = true;
    sendOptions();
  },
  close: () => {
    document.body.classList.add("lost");
    Object.assign($("waiting"), { hidden: false, textContent: "Not connected. If Tarnlight was started again, open its new address." });
    sound?.play({});
  },
  picture: () => {
    [pictures, isFresh, $("waiting").hidden] = [pictures + 1, false, true];
    document.body.classList.remove("lost");
    recorder?.draw();
  },
  hello: (message) => {
    [title, device] = [message.title || "Tarnlight", message.device];
    document.title = $("title").textContent = title;
    showScene ??= makeScenePanel($("scene"), message.schema, (path, value) => link.send("edit", { path, value }));
    showChoices($("lightings"), "lighting", message.lightings);
  },
  scene: ({ scene }) => {
    const names = scene.cameras.flatMap((camera) => camera.name ?? []);
    showScene((shownScene = scene));
    showChoices($("cameras"), "camera", names);
    $("views").hidden = !names.length;
    $("radius").hidden = $("material").hidden = !scene.objects.some((item) => item.shape.type === "voxels");
  },
  state: ({ paused, mode }) => {
    $("pause").textContent = paused ? "Play" : "Pause";
    for (const button of document.querySelectorAll("[data-action]")) {
      button.classList.toggle("on", button.dataset.action === mode || (paused && button.id === "pause"));
    }
  },
  progress: ({ text }) => Object.assign($("waiting"), { hidden: !text, textContent: text }),
  figures: showFigures,
  sound: (message) => sound?.play(message),
  notice: ({ text, refusal }) => {
    if (!isFresh) notify(text, refusal);
    if (refusal && shownScene) showScene(shownScene); // a refused value goes back
  },
  error: ({ text }) => Object.assign($("error"), { hidden: !text, textContent: text }),
});

async function save(name) {
  const response = await fetch(`/save/${name}${location.search}`);
  if (response.ok) download(await response.blob(), `${title}.${name.split(".").pop()}`);
  else notify(await response.text(), true);
}

/** The tape has a canvas of its own, since the picture's changes size. */
function startRecording() {
  const tape = make("canvas", { width: innerWidth & ~1, height: innerHeight & ~1 });
  const tracks = [...tape.captureStream().getTracks(), ...(sound?.tape.stream.getTracks() ?? [])];
  const started = new MediaRecorder(new MediaStream(tracks), { videoBitsPerSecond: 16e6 });
  started.ondataavailable = ({ data }) => download(data, `${title}.${data.type.includes("mp4") ? "mp4" : "webm"}`);
  started.draw = () => tape.getContext("2d").drawImage($("picture"), 0, 0, tape.width, tape.height);
  started.start();
  return started;
}

const LOCAL = {
  help: () => ($("help").hidden = !$("help").hidden),
  panel: () => ($("panel").hidden = !$("panel").hidden),
  stages: () => sendOptions((options.stages = !($("figures").hidden = !$("figures").hidden))),
  record: () => {
    recorder = recorder ? recorder.stop() : startRecording();
    $("record").textContent = recorder ? "Stop" : "Record";
    $("record").classList.toggle("on", Boolean(recorder));
  },
};

const act = (action) => (Object.hasOwn(LOCAL, action) ? LOCAL[action]() : link.send("press", { action }));

function wake() {
  document.body.classList.remove("quiet");
  clearTimeout(quieting);
  quieting = setTimeout(() => document.body.classList.add("quiet"), QUIET_AFTER);
}

for (const [key, [name, schema]] of Object.entries(OPTIONS)) {
  const change = (value) => {
    const within = Math.min(Math.max(value ?? 0, schema.minimum), schema.maximum);
    options[key] = schema.type ? Math.round(within) : within;
    setTimeout(show);
    sendOptions();
  };
  const part = field(name, numberControl(schema, change, schema.optional));
  const show = () => part.show(schema.optional ? options[key] || null : options[key]);
  part.element.id = key;
  show();
  $("options").append(part.element);
}

$("fps").after(field("interpolate", switchControl((on) => sendOptions((options.interpolate = on)))).element);

addEventListener("click", (event) => {
  const button = event.target.closest("button, summary, input[type=checkbox]");
  if (button?.dataset.action) act(button.dataset.action);
  if (button?.dataset.save) save(button.dataset.save);
  if (event.detail) button?.blur(); // so that Space jumps, and does not press it again
});
// A browser allows sound only once the user has done something.
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => sound ?? sendOptions((sound = new Sound())));
addEventListener("pointermove", wake);
for (const kind of ["resize", "focus"]) addEventListener(kind, () => sendOptions());
listControls($("help"));
watchKeys(link, act);
watchPointer(link, $("picture"));
