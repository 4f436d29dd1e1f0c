// One RP2040, from power-on to its next reset. Its time is its count of cycles, except while it sleeps.
const { RP2040, USBCDC } = require("rp2040js");
const attachFlash = require("./flash.cjs");
const Halt = require("./halt.cjs");
const { XIP, XipCache, watchMemory } = require("./memory.cjs");
const fastPath = require("./thumb.cjs");

const WATCHDOG = 0x40058;
const FIFO_STATUS = 0x50;
const FIFO_READ = 0x58;
const FAST_CYCLES = 1000; // between looks at the timers, so an interrupt may be 8 us late
const FAULTS = /is not implemented yet|(invalid memory|undefined) address: (?!14)/;

// Thrown by the watchdog, whose reason and scratch registers outlive the reset.
class Reset {
  constructor({ reason, scratchData }) {
    this.kept = { reason, scratchData };
  }
}

class Chip {
  cache = new XipCache();
  isConnected = false;

  constructor(bootrom, flash, powerFails, reset) {
    const chip = (this.rp2040 = new RP2040());
    const { core } = chip;
    chip.logger = {
      debug() {},
      error() {},
      info(_, message) {
        if (message === "SEV") core.eventRegistered = true; // rp2040js only logs it
      },
      warn(_, message) {
        if (FAULTS.test(message)) throw Halt.fault(core, message);
      },
    };
    chip.loadBootrom(bootrom);
    Object.assign(chip, { flash, flash16: new Uint16Array(flash.buffer), flashView: new DataView(flash.buffer) });
    attachFlash(chip, this.cache, powerFails);
    watchMemory(chip, core, this.cache);
    this.runFast = fastPath(chip, this.cache);

    // There is no core 1. A soft reset restarts it and waits for a zero in the FIFO, so one is always there.
    const readSio = chip.sio.readUint32.bind(chip.sio);
    chip.sio.readUint32 = (offset) => (offset === FIFO_STATUS ? 3 : offset === FIFO_READ ? 0 : readSio(offset));
    const watchdog = Object.assign(chip.peripherals[WATCHDOG], reset?.kept);
    watchdog.onWatchdogTrigger = () => {
      throw new Reset(watchdog);
    };
    this.usb = new USBCDC(chip.usbCtrl);
    this.usb.onDeviceConnected = () => (this.isConnected = true);
    core.PC = XIP; // the second-stage loader
  }

  get isAsleep() {
    return this.rp2040.core.waiting;
  }

  get nanosToAlarm() {
    const { clock } = this.rp2040;
    return clock.nextAlarm ? clock.nanosToNextAlarm : Infinity;
  }

  // Lets this much time pass, or less if that wakes the CPU.
  sleep(nanos) {
    while (this.isAsleep && nanos > 0) {
      const step = Math.min(nanos, this.nanosToAlarm);
      this.rp2040.clock.tick(step);
      nanos -= step;
    }
  }

  // Runs for about this many cycles, or until the CPU sleeps.
  run(cycles) {
    const { core } = this.rp2040;
    while (cycles > 0 && !core.waiting) {
      if (!core.interruptsUpdated) cycles -= this.spend(this.runFast(FAST_CYCLES));
      cycles -= this.spend(core.executeInstruction());
    }
  }

  spend(cycles) {
    cycles += this.cache.takeStalls();
    this.rp2040.clock.tick((cycles * 1e9) / this.rp2040.clkSys);
    return cycles;
  }
}

module.exports = { Chip, Reset };
