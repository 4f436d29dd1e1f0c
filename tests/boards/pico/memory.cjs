// What rp2040js's memory lacks: the cache before flash, and faults for unaligned accesses and stores to flash.
const Halt = require("./halt.cjs");

const XIP = 0x10000000;
const SRAM = 0x20000000;
const ROM_BYTES = 0x4000;
const FLASH_BYTES = 2 << 20;
const MISS_CYCLES = 56; // 28 clocks of the flash bus, at half the CPU's clock, for 8 bytes

// 16 KiB in two ways, with lines of 8 bytes.
class XipCache {
  tags = new Int32Array(2048).fill(-1);
  misses = 0;

  touch(address) {
    const { tags } = this;
    const line = address >>> 3;
    const set = (line & 1023) * 2;
    if (tags[set] === line) return;
    if (tags[set + 1] !== line) this.misses++;
    tags[set + 1] = tags[set];
    tags[set] = line;
  }

  flush() {
    this.tags.fill(-1);
  }

  // The cycles lost to misses since the last call.
  takeStalls() {
    const cycles = this.misses * MISS_CYCLES;
    this.misses = 0;
    return cycles;
  }
}

function watchMemory(chip, core, cache) {
  const views = { 8: chip.sram, 16: new Uint16Array(chip.sram.buffer), 32: new Uint32Array(chip.sram.buffer) };
  for (const [bits, ram] of Object.entries(views)) {
    const size = bits / 8;
    const read = chip[`readUint${bits}`].bind(chip);
    const write = chip[`writeUint${bits}`].bind(chip);
    const isInRam = (address) => {
      if (address & (size - 1)) throw Halt.fault(core, "unaligned access", address);
      return (address - SRAM) >>> 0 < chip.sram.length;
    };
    core[`readUint${bits}`] = (address) => {
      if (isInRam(address)) return ram[(address & 0xfffff) / size];
      if (address >>> 24 === XIP >>> 24) cache.touch(address);
      return read(address >>> 0);
    };
    core[`writeUint${bits}`] = (address, value) => {
      if (isInRam(address)) ram[(address & 0xfffff) / size] = value;
      else if ((address - XIP) >>> 0 < FLASH_BYTES) throw Halt.fault(core, "store to flash", address);
      // TinyUSB stores through a null pointer, which the real ROM ignores.
      else if (address >>> 0 >= ROM_BYTES) write(address >>> 0, value);
    };
  }
}

module.exports = { XIP, XipCache, watchMemory };
