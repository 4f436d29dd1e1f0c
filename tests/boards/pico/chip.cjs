// One RP2040, from power-on to its next reset. Its time is its cores' count of cycles, except while both sleep.
// The cores share the cache before flash, but never wait for each other on the bus.
const { RP2040, USBCDC } = require("rp2040js");
const Core = require("./core.cjs");
const attachFlash = require("./flash.cjs");
const Halt = require("./halt.cjs");
const { XIP, XipCache } = require("./memory.cjs");

const WATCHDOG = 0x40058;
const POWER = 0x40010;
const CORE_1_OFF = 1 << 16;
const LONE_TURN_CYCLES = 1000; // between looks at the timers, so an interrupt may be 8 us late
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

  constructor(bootrom, flash, powerFails, interleaving, reset) {
    const chip = (this.rp2040 = new RP2040());
    this.interleaving = interleaving;
    chip.logger = {
      debug() {},
      error() {},
      info: (_, message) => message === "SEV" && this.cores.forEach((core) => core.receiveEvent()), // it is only logged
      warn: (_, message) => {
        if (FAULTS.test(message)) throw Halt.fault(this.running.cpu, message);
      },
    };
    chip.loadBootrom(bootrom);
    Object.assign(chip, { flash, flash16: new Uint16Array(flash.buffer), flashView: new DataView(flash.buffer) });
    attachFlash(this, powerFails);
    this.addCores();
    const watchdog = Object.assign(chip.peripherals[WATCHDOG], reset?.kept);
    watchdog.onWatchdogTrigger = () => {
      throw new Reset(watchdog);
    };
    this.usb = new USBCDC(chip.usbCtrl);
    this.usb.onDeviceConnected = () => (this.isConnected = true);
  }

  // Core 0 starts at the second-stage loader, and core 1 in the boot ROM, where it waits to be launched.
  addCores() {
    const chip = this.rp2040;
    const [first, second] = (this.cores = [0, 1].map((number) => new Core(chip, number, this.cache)));
    [first.sio.other, second.sio.other] = [second.sio, first.sio];
    this.running = first;
    first.cpu.PC = XIP;
    chip.setInterrupt = (irq, level) => this.cores.forEach(({ cpu }) => cpu.setInterrupt(irq, level));
    const power = chip.peripherals[POWER];
    const write = power.writeUint32.bind(power);
    power.writeUint32 = (offset, value) => {
      write(offset, value);
      second.isOff = (power.frceOff & CORE_1_OFF) !== 0;
      if (second.isOff) second.reset();
    };
  }

  get isAsleep() {
    return !this.cores[0].isAwake && !this.cores[1].isAwake;
  }

  get nanosToAlarm() {
    const { clock } = this.rp2040;
    return clock.nextAlarm ? clock.nanosToNextAlarm : Infinity;
  }

  // Lets this much time pass, or less if that wakes a core.
  sleep(nanos) {
    while (this.isAsleep && nanos > 0) {
      const step = Math.min(nanos, this.nanosToAlarm);
      this.rp2040.clock.tick(step);
      nanos -= step;
    }
  }

  // Runs for about this many cycles, or until both cores sleep. The core that is behind has the next turn.
  run(cycles) {
    const [first, second] = this.cores;
    while (cycles > 0 && !this.isAsleep) {
      const isSeconds = !first.isAwake || (second.isAwake && second.ahead < first.ahead);
      const core = (this.running = isSeconds ? second : first);
      const other = isSeconds ? first : second;
      const turn = other.isAwake ? this.interleaving.turnCycles() : LONE_TURN_CYCLES;
      const fast = core.cpu.interruptsUpdated ? 0 : core.runFast(turn);
      // No interrupt holds back a core that has masked them. The firmware's parking for a flash write relies on that.
      const canStall = other.isAwake && !core.cpu.PM;
      cycles -= this.spend(core, other, fast + (canStall ? this.interleaving.stallCycles() : 0));
      if (fast < turn) cycles -= this.spend(core, other, core.cpu.executeInstruction());
    }
  }

  // Moves the clock on to the core that is behind, and returns by how many cycles.
  spend(core, other, cycles) {
    core.ahead += cycles + this.cache.takeStalls();
    if (!other.isAwake) other.ahead = core.ahead;
    const passed = Math.min(core.ahead, other.ahead);
    core.ahead -= passed;
    other.ahead -= passed;
    if (passed) this.rp2040.clock.tick((passed * 1e9) / this.rp2040.clkSys);
    return passed;
  }
}

module.exports = { Chip, Reset };
