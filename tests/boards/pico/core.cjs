// One of the two Cortex-M0+ cores, with its own interrupt controller and count of cycles.
const { XIP, watchMemory } = require("./memory.cjs");
const Sio = require("./sio.cjs");
const fastPath = require("./thumb.cjs");

const WFE = 0xbf20;

class Core {
  ahead = 0; // the cycles that it has run beyond the chip's clock
  isOff = false;

  constructor(chip, number, cache) {
    // rp2040js's memory map reaches a core's private parts through these three fields.
    const view = Object.create(chip);
    this.cpu = view.core = new chip.core.constructor(view);
    view.ppb = new chip.ppb.constructor(view, "PPB");
    this.sio = view.sio = new Sio(chip, number, chip.sio);
    chip.addClockListener((hertz) => (view.ppb.systickTimer.frequency = hertz));
    watchMemory(view, this.cpu, cache);
    this.view = view;
    this.runFast = fastPath(view, cache);
    this.reset();
  }

  get isAwake() {
    return !this.cpu.waiting && !this.isOff;
  }

  get isRunningFromFlash() {
    return this.isAwake && this.cpu.PC >>> 24 === XIP >>> 24;
  }

  // To the boot ROM's start. The interrupt lines keep their levels.
  reset() {
    const { registers, pendingInterrupts, ...state } = new this.cpu.constructor(this.view);
    Object.assign(this.cpu, state).reset();
    this.view.ppb.reset();
  }

  // Either core's SEV.
  receiveEvent() {
    const { cpu } = this;
    if (cpu.waiting && this.view.readUint16(cpu.PC - 2) === WFE) cpu.waiting = false;
    else cpu.eventRegistered = true;
  }
}

module.exports = Core;
