// Each core's view of the single-cycle IO block. rp2040js has it for one core, and without the FIFOs.
const CPUID = 0x00;
const FIFO_STATUS = 0x50;
const FIFO_WRITE = 0x54;
const FIFO_READ = 0x58;
const [HAS_DATA, HAS_ROOM, WROTE_WHEN_FULL, READ_WHEN_EMPTY] = [1, 2, 4, 8];
const FIFO_WORDS = 8;
const FIRST_IRQ = 15;
const isPrivate = (offset) => offset >= 0x60 && offset < 0x100; // the divider and the interpolators

class Sio {
  inbox = [];
  errors = 0;
  other = null;

  // `shared` has the pins and the spinlocks.
  constructor(chip, number, shared) {
    Object.assign(this, { chip, number, shared, own: new shared.constructor(chip) });
  }

  readUint32(offset) {
    if (offset === CPUID) return this.number;
    if (offset === FIFO_STATUS) {
      return (this.inbox.length ? HAS_DATA : 0) | (this.other.inbox.length < FIFO_WORDS ? HAS_ROOM : 0) | this.errors;
    }
    if (offset !== FIFO_READ) return (isPrivate(offset) ? this.own : this.shared).readUint32(offset);
    if (!this.inbox.length) this.errors |= READ_WHEN_EMPTY;
    const word = this.inbox.shift() ?? 0;
    this.updateInterrupt();
    return word;
  }

  writeUint32(offset, value) {
    if (offset === FIFO_STATUS) this.errors = 0;
    else if (offset !== FIFO_WRITE) return (isPrivate(offset) ? this.own : this.shared).writeUint32(offset, value);
    else if (this.other.inbox.length < FIFO_WORDS) this.other.inbox.push(value);
    else this.errors |= WROTE_WHEN_FULL;
    this.updateInterrupt();
    this.other.updateInterrupt();
  }

  updateInterrupt() {
    this.chip.setInterrupt(FIRST_IRQ + this.number, this.inbox.length > 0 || this.errors !== 0);
  }
}

module.exports = Sio;
