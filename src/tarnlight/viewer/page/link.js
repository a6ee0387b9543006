// The socket, which comes back by itself, and the pictures that arrive on it.

const RETRY = 500; // milliseconds

class Link {
  delay = 0; // from the last mark to the picture that bore it
  #socket = null;
  #mark = { number: 0, time: 0 };
  #drawing = Promise.resolve();

  constructor(canvas, handlers) {
    this.canvas = canvas;
    this.handlers = handlers;
    this.#connect();
  }

  send(kind, fields = {}) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ kind, ...fields }));
  }

  mark() {
    this.#mark = { number: (Math.random() * 2 ** 32) >>> 0, time: performance.now() };
    this.send("mark", { number: this.#mark.number });
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(`ws://${location.host}/socket${location.search}`));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.handlers.open();
    socket.onclose = () => {
      this.handlers.close();
      setTimeout(() => this.#connect(), RETRY);
    };
    socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return this.#show(data);
      const message = JSON.parse(data);
      this.handlers[message.kind](message);
    };
  }

  #show(data) {
    const decoding = createImageBitmap(new Blob([new Uint8Array(data, 4)], { type: "image/jpeg" }));
    const draw = async () => {
      const bitmap = await decoding;
      const { width, height } = bitmap;
      if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
      this.canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
      bitmap.close();
      if (this.#mark.time && new DataView(data).getUint32(0, true) === this.#mark.number) {
        this.delay = performance.now() - this.#mark.time;
        this.#mark.time = 0;
      }
      this.handlers.picture();
    };
    this.#drawing = this.#drawing.then(draw).catch(console.error).then(() => this.send("seen"));
  }
}
