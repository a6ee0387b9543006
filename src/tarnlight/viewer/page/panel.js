// The scene's form, made from the schema of its types. A table's fields are made when it is first opened.

class Form {
  constructor(schema, edit) {
    this.definitions = schema.$defs;
    this.edit = edit;
  }

  /** The kinds of value that a schema allows, with references followed. */
  kinds(schema) {
    if (schema.$ref) return this.kinds(this.definitions[schema.$ref.split("/").pop()]);
    return schema.anyOf?.flatMap((each) => this.kinds(each)) ?? [schema];
  }

  /** {element, show} for the value at a path, or null for text, which the panel leaves alone. */
  part(schema, path, name, value) {
    const all = this.kinds(schema);
    const kinds = all.filter((kind) => kind.type !== "null");
    const optional = kinds.length < all.length;
    const kind = kinds.find((each) => (each.type === "array") === Array.isArray(value)) ?? kinds[0];
    const change = (next) => this.edit(path, next);
    if (kind.type === "object") return this.group(path, name, (now) => this.table(kinds, optional, path, now), (now) => now && (now.type ?? 1));
    if (kind.type === "array" && kind.minItems && this.kinds(kind.prefixItems?.[0] ?? kind.items)[0].type === "number") {
      return field(name, vectorControl(kind, change, name));
    }
    if (kind.type === "array") {
      const entries = (now) => now.map((entry, n) => [n, kind.prefixItems?.[n] ?? kind.items, entry.name ?? `${n}`]);
      return this.group(path, name, (now) => this.parts(entries(now ?? []), path, now), (now) => JSON.stringify(now?.map((it) => it.name)));
    }
    if (kind.enum) return kind.enum.length > 1 ? field(name, choiceControl(kind.enum, change)) : null;
    if (kind.type === "boolean") return field(name, switchControl(change));
    return kind.type === "string" ? null : field(name, numberControl(kind, change, optional));
  }

  parts(entries, path, value) {
    return entries.flatMap(([key, schema, name]) => {
      const whole = path ? `${path}.${name}` : name;
      const part = this.part(schema, whole, name, value[key]);
      if (part) part.element.dataset.path = whole;
      return part ? [{ element: part.element, show: (now) => part.show(now[key]) }] : [];
    });
  }

  table(kinds, optional, path, value) {
    const tagOf = (kind) => kind.properties.type?.enum[0];
    const offered = kinds.filter((kind) => !kind.required.includes("path") || tagOf(kind) === value?.type);
    const parts = [];
    if (kinds.length > 1) {
      const pick = (tag) => (tag === "none" ? this.edit(path, null) : this.edit(`${path}.type`, tag));
      const choice = field("type", choiceControl([...offered.map(tagOf), ...(optional ? ["none"] : [])], pick));
      parts.push({ element: choice.element, show: (now) => choice.show(now?.type ?? "none") });
    } else if (optional) {
      const toggle = field("present", switchControl((on) => this.edit(path, on ? {} : null)));
      parts.push({ element: toggle.element, show: (now) => toggle.show(Boolean(now)) });
    }
    if (!value) return parts;
    const keys = Object.entries(kinds.find((kind) => tagOf(kind) === value.type).properties);
    return [...parts, ...this.parts(keys.map(([key, schema]) => [key, schema, key]), path, value)];
  }

  /** It folds. Its parts are made afresh when the `shape` of its value changes. */
  group(path, name, makeParts, shapeOf) {
    const summary = make("summary", {}, name.replaceAll("_", " "));
    const element = make("details", {}, summary);
    let [value, parts, shape] = [null, null, null];
    const show = (now) => {
      value = now;
      element.hidden = Array.isArray(now) && !now.length;
      if (!element.open) return;
      if (!parts || shape !== shapeOf(now)) {
        [parts, shape] = [makeParts(now), shapeOf(now)];
        element.replaceChildren(summary, ...parts.map((part) => part.element));
      }
      parts.forEach((part) => part.show(now));
    };
    element.ontoggle = () => show(value);
    return { element, show };
  }
}

function makeScenePanel(target, schema, edit) {
  const form = new Form(schema, edit);
  let parts = null;
  return (scene) => {
    if (!parts) {
      parts = form.table(form.kinds(schema), false, "", scene);
      const isTable = (part) => part.element.tagName === "DETAILS";
      target.replaceChildren(...parts.toSorted((a, b) => isTable(a) - isTable(b)).map((part) => part.element));
    }
    parts.forEach((part) => part.show(scene));
  };
}
