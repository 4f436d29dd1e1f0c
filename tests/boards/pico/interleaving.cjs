// How the cores take turns while both are awake. Seed 0 keeps them within 4 us of each other, for measuring. Any other
// also holds one back now and then, as an interrupt would, for up to half a millisecond.
const TURN_BITS = 9;
const STALL_BITS = 16;
const TURNS_BETWEEN_STALLS = 256;

class Interleaving {
  constructor() {
    this.start(0);
  }

  start(seed) {
    this.hasStalls = seed !== 0;
    this.state = Math.imul(seed, 0x9e3779b1);
  }

  // From 0 up to 1, by a linear congruential generator.
  random() {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) | 0;
    return (this.state >>> 8) / (1 << 24);
  }

  // Short lengths are as common as long ones.
  length(bits) {
    return 1 + ((this.random() * (2 << (this.random() * bits))) | 0);
  }

  turnCycles() {
    return this.length(TURN_BITS);
  }

  stallCycles() {
    return this.hasStalls && this.random() * TURNS_BETWEEN_STALLS < 1 ? this.length(STALL_BITS) : 0;
  }
}

module.exports = Interleaving;
