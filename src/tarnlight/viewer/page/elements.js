// Whatever comes from a scene goes into the page through `make` or `textContent`, and so stays text.

const $ = (id) => document.getElementById(id);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function download(blob, name) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function notify(text, isRefusal = false) {
  $("notice").textContent = text;
  $("notice").classList.toggle("refusal", isRefusal);
  $("notice").getAnimations().forEach((animation) => animation.cancel());
  $("notice").animate([{ opacity: 1 }, { opacity: 1, offset: 0.85 }, { opacity: 0 }], 1500 + 45 * text.length);
}
