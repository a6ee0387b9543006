// Noise and a few oscillators, played by what the viewer reports of the simulation.

class Sound {
  constructor() {
    const audio = (this.audio = new AudioContext());
    this.noise = audio.createBuffer(1, 3 * audio.sampleRate, audio.sampleRate);
    this.noise.getChannelData(0).forEach((_, n, samples) => (samples[n] = 2 * Math.random() - 1));
    this.muffle = new BiquadFilterNode(audio, { frequency: 16000 });
    this.volume = new GainNode(audio, { gain: 0 });
    this.tape = new MediaStreamAudioDestinationNode(audio);
    this.muffle.connect(new DynamicsCompressorNode(audio)).connect(this.volume).connect(audio.destination);
    this.volume.connect(this.tape);
    this.engine = new OscillatorNode(audio, { type: "sawtooth", frequency: 30 });
    this.engine.start();
    this.splash = this.voice(this.hiss(), "bandpass", 2600, 0.5);
    this.inlet = this.voice(this.hiss(), "bandpass", 750, 0.7);
    this.motor = this.voice(this.engine, "lowpass", 320, 3);
  }

  hiss() {
    const source = new AudioBufferSourceNode(this.audio, { buffer: this.noise, loop: true });
    source.start(0, 3 * Math.random());
    return source;
  }

  voice(source, type, frequency, Q) {
    const level = new GainNode(this.audio, { gain: 0 });
    source.connect(new BiquadFilterNode(this.audio, { type, frequency, Q })).connect(level).connect(this.muffle);
    return level.gain;
  }

  glide(parameter, value) {
    parameter.setTargetAtTime(value, this.audio.currentTime, 0.08);
  }

  setVolume(share) {
    this.glide(this.volume.gain, share * share);
  }

  play({ splash = 0, inlet = 0, motor = 0, under = false, blows = [] }) {
    this.glide(this.splash, 0.5 * splash);
    this.glide(this.inlet, 0.4 * inlet);
    this.glide(this.motor, motor ? 0.12 + 0.2 * motor : 0);
    this.glide(this.engine.frequency, 28 + 50 * motor);
    this.glide(this.muffle.frequency, under ? 380 : 16000);
    blows.forEach((blow) => this.strike(blow));
  }

  /** Large things sound low and long. */
  strike({ splash, loudness, size }) {
    const pitch = Math.min(Math.max(130 / Math.sqrt(size), 45), 1500);
    const [now, length] = [this.audio.currentTime, (splash ? 5 : 1.2) / Math.sqrt(pitch)];
    const source = splash ? this.hiss() : new OscillatorNode(this.audio, { type: "triangle", frequency: pitch });
    if (!splash) source.start();
    const level = this.voice(source, "lowpass", 14 * pitch, 0.7);
    level.linearRampToValueAtTime(Math.sqrt(loudness), now + 0.006);
    level.setTargetAtTime(0, now + 0.006, length / 2);
    source.stop(now + 4 * length);
  }
}
