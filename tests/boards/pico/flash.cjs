// The flash chip, which rp2040js lacks. Each of the ROM's routines for it becomes `bkpt n; bx lr`, and is done here.
const Halt = require("./halt.cjs");

const ERASE_NANOS = 45e6; // for 4 KiB, and the next for 256 bytes: typical of a W25Q16JV
const PAGE_NANOS = 0.4e6;
const ROM_BYTES = 0x4000;
const ROM_TABLE_POINTER = 0x14;
const BKPT = 0xbe00;
const BX_LR = 0x4770;

// `powerFails()` is asked before each erase and program. Where it says yes, half of the change is made.
module.exports = function attachFlash(board, powerFails) {
  const { rp2040: chip, cache } = board;
  const { flash, clock } = chip;
  const change = (start, size, nanos, byteAt) => {
    const victim = board.cores.find((core) => core.isRunningFromFlash);
    if (victim) throw Halt.fault(victim.cpu, "the other core runs from flash while it is written");
    const isCut = powerFails();
    for (let i = 0; i < (isCut ? size / 2 : size); i++) flash[start + i] = byteAt(i);
    if (isCut) throw new Halt("<power cut>");
    clock.tick(nanos);
  };
  // By their two-letter codes in the ROM's table. The first three only change the mode of the bus.
  const routines = Object.entries({
    IF() {},
    EX() {},
    CX() {},
    FC: () => cache.flush(),
    RE: ([start, size]) => change(start, size, (size / 4096) * ERASE_NANOS, () => 0xff),
    RP: ([start, data, size]) =>
      change(start, size, (size / 256) * PAGE_NANOS, (i) => flash[start + i] & chip.readUint8(data + i)),
  });

  const rom = new Uint16Array(chip.bootrom.buffer);
  for (let entry = rom[ROM_TABLE_POINTER / 2] / 2; rom[entry]; entry += 2) {
    const number = routines.findIndex(([code]) => code === String.fromCharCode(rom[entry] & 255, rom[entry] >> 8));
    if (number >= 0) rom.set([BKPT + number, BX_LR], rom[entry + 1] >> 1);
  }
  chip.onBreak = (number) => {
    const { cpu } = board.running;
    if (cpu.PC >= ROM_BYTES || !routines[number]) throw Halt.fault(cpu, "breakpoint or undefined instruction");
    routines[number][1](cpu.registers);
  };
};
