// Thrown where the chip would run no more until a power cycle. The message goes to the serial port.
module.exports = class Halt extends Error {
  static fault({ PC, LR, SP }, cause, address) {
    const hex = (number) => `0x${(number >>> 0).toString(16)}`;
    const place = address === undefined ? "" : ` at ${hex(address)}`;
    return new Halt(`HardFault: ${cause}${place}; pc=${hex(PC)} lr=${hex(LR)} sp=${hex(SP)}\r\n`);
  }
};
