// The keyboard and the pointer, and the page that lists them.

// Groups of [keys, meaning, code, action]. The viewer itself reads the keys that are held.
const CONTROLS = {
  Look: [
    ["Drag", "Orbit, or look around"],
    ["Right drag", "Slide"],
    ["Wheel", "Zoom, or set the flying speed"],
    ["1", "Orbit", "Digit1", "orbit"],
    ["2", "Fly; Shift hurries", "Digit2", "fly"],
    ["3", "First person", "Digit3", "first person"],
    ["0", "Back to the first view", "Digit0", "home"],
    ["F", "Flashlight", "KeyF", "flashlight"],
  ],
  Play: [
    ["W A S D", "Roll, steer or fly"],
    ["Space", "Jump, swim up or rise"],
    ["C", "Dive or descend"],
    ["B", "Sink or float", "KeyB", "buoyancy"],
    ["E", "Board or leave the boat", "KeyE", "board"],
    ["V", "Open or shut the valve", "KeyV", "valve"],
    ["Drag a body", "Carry it, and let go to throw"],
    ["Click, right click", "Dig, or build"],
  ],
  Time: [
    ["P", "Pause", "KeyP", "pause"],
    [".", "One step", "Period", "step"],
    ["R", "Reset", "KeyR", "reset"],
  ],
  Page: [
    ["O", "Settings", "KeyO", "panel"],
    ["I", "Time by stage", "KeyI", "stages"],
    ["H", "These controls", "KeyH", "help"],
  ],
};

function listControls(target) {
  for (const [group, rows] of Object.entries(CONTROLS)) {
    const lines = rows.map(([keys, meaning]) => make("p", {}, make("kbd", {}, keys), meaning));
    target.append(make("div", {}, make("h2", {}, group), ...lines));
  }
}

function watchKeys(link, act) {
  const actions = new Map(Object.values(CONTROLS).flatMap((rows) => rows.map((row) => row.slice(2))));
  const held = new Set();
  const tell = () => link.send("keys", { held: [...held].slice(0, 32) });
  addEventListener("keydown", (event) => {
    const isInForm = event.target.matches("input, select, summary, button") && /^(Space|Arrow|Enter)/.test(event.code);
    const isTyping = event.target.matches("input[type=number], select");
    if (isTyping || isInForm || event.ctrlKey || event.metaKey || event.altKey) return;
    if (actions.has(event.code) && (!event.repeat || event.code === "Period")) act(actions.get(event.code));
    if (!event.repeat) tell(held.add(event.code));
  });
  addEventListener("keyup", (event) => held.delete(event.code) && tell());
  addEventListener("blur", () => tell(held.clear()));
}

function watchPointer(link, canvas) {
  let second = false;
  const tell = (phase, event) => {
    link.send("pointer", { phase, second, x: event.clientX / innerWidth, y: event.clientY / innerHeight });
  };
  canvas.onpointerdown = (event) => {
    document.activeElement.blur();
    canvas.setPointerCapture(event.pointerId);
    second = event.button > 0 || event.shiftKey;
    tell("down", event);
  };
  canvas.onpointermove = (event) => event.buttons && tell("move", event);
  canvas.onpointerup = (event) => tell("up", event);
  canvas.onpointercancel = () => link.send("pointer", { phase: "cancel" });
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    link.send("wheel", { turns: Math.max(-3, Math.min(3, event.deltaY / (event.deltaMode ? 3 : 100))) });
  };
}
