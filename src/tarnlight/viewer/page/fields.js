// Controls for single values, from their JSON Schema. Each gives {element, show(value)}, and calls `change(value)`.

const WIDEST_SLIDER = 400;

const rounded = (value) => (Number.isInteger(value) ? value : Number(value.toPrecision(4)));
const isInUse = (input) => input === document.activeElement || input.matches(":active");

function numberControl(schema, change, optional = false) {
  const [low, high] = [schema.minimum ?? schema.exclusiveMinimum, schema.maximum];
  const isWhole = schema.type === "integer";
  const box = make("input", { type: "number", step: isWhole ? 1 : "any", placeholder: optional ? "default" : "" });
  box.onchange = () => {
    change(box.value === "" ? null : box.valueAsNumber);
    box.blur();
  };
  const slide = (value) => change((box.value = rounded(Math.min(Math.max(isWhole ? Math.round(value) : value, low), high))));
  const inputs = [box];
  if (high - low <= WIDEST_SLIDER) {
    const slider = make("input", { type: "range", min: low, max: high, step: isWhole ? 1 : "any" });
    slider.oninput = () => slide(slider.valueAsNumber);
    slider.onpointerup = () => slider.blur();
    inputs.unshift(slider);
  }
  // Dragging the name suits a value whose limits are too wide for a slider, and is finer than one.
  const nudge = (start, pixels) => slide(low >= 0 && start > 0 ? start * 1.01 ** pixels : start + (pixels * (Math.abs(start) + 2)) / 200);
  const show = (value) => inputs.forEach((input) => isInUse(input) || (input.value = value === null ? "" : rounded(value)));
  return { element: make("span", {}, ...inputs), show, nudge: high === undefined ? null : nudge, box };
}

function vectorControl(schema, change, name) {
  let values = null;
  const parts = (schema.prefixItems ?? Array(schema.minItems).fill(schema.items)).map((part, n, all) => {
    const set = (value) => change(value === null ? null : (values ?? all.map(() => value)).with(n, value));
    return numberControl(part, set, true);
  });
  const element = make("span", {}, ...parts.map((part) => part.box));
  const picker = name.includes("color") ? make("input", { type: "color" }) : null;
  if (picker) {
    picker.oninput = () => change([1, 3, 5].map((at) => rounded((parseInt(picker.value.substr(at, 2), 16) / 255) ** 2.2)));
    element.append(picker);
  }
  const show = (value) => {
    values = value;
    parts.forEach((part, n) => part.show(value?.[n] ?? null));
    const bytes = (value ?? [0.8, 0.8, 0.8]).map((share) => Math.round(255 * share ** (1 / 2.2)).toString(16).padStart(2, "0"));
    if (picker && !isInUse(picker)) picker.value = `#${bytes.join("")}`;
  };
  return { element, show };
}

function choiceControl(choices, change) {
  const select = make("select", {}, ...choices.map((choice) => make("option", {}, choice)));
  select.onchange = () => {
    change(select.value);
    select.blur();
  };
  return { element: make("span", {}, select), show: (value) => isInUse(select) || (select.value = value) };
}

function switchControl(change) {
  const box = make("input", { type: "checkbox" });
  box.onchange = () => change(box.checked);
  return { element: make("span", {}, box), show: (value) => (box.checked = value) };
}

function field(name, control) {
  const label = make("span", { title: name }, name.replaceAll("_", " "));
  control.element.querySelectorAll("input, select").forEach((input) => (input.ariaLabel = name));
  if (control.nudge) {
    label.className = "drag";
    label.onpointerdown = (down) => {
      const start = control.box.valueAsNumber || 0;
      label.setPointerCapture(down.pointerId);
      label.onpointermove = (move) => move.buttons && control.nudge(start, move.clientX - down.clientX);
    };
  }
  return { element: make("div", { className: "field" }, label, control.element), show: control.show };
}
