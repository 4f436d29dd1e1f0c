// A Raspberry Pi Pico. emulator.py starts it with a boot ROM, the descriptor of a pty, and the address of its count of
// flash operations. It answers each line of JSON on standard input, and ends when that is closed.
const fs = require("node:fs");
const readline = require("node:readline");
const { Chip, Reset } = require("./chip.cjs");
const Halt = require("./halt.cjs");
const Interleaving = require("./interleaving.cjs");
const { XIP } = require("./memory.cjs");

const [bootromPath, pty, changesAddress] = [process.argv[2], ...process.argv.slice(3).map(Number)];
const TURN_CYCLES = 200000;
const USB_FIFO_BYTES = 512;
const MOST_UNREAD_BYTES = 65536;

const bootrom = new Uint32Array(new Uint8Array(fs.readFileSync(bootromPath)).buffer);
const flash = Buffer.alloc(16 << 20, 0xff); // past the Pico's 2 MiB, it is memory shared with the host
const counter = new Uint32Array(flash.buffer, changesAddress - XIP, 2); // the changes so far, and the one to cut
const interleaving = new Interleaving();
let chip = null;
let output = [];
let idleSince = 0;
let isTurning = false;

function powerOn(reset) {
  chip = new Chip(bootrom, flash, () => ++counter[0] === counter[1], interleaving, reset);
  chip.usb.onSerialData = (data) => output.push(Buffer.from(data));
  idleSince = performance.now();
}

function unlessBlocked(transfer) {
  try {
    return transfer();
  } catch (error) {
    if (error.code === "EAGAIN") return 0;
    throw error;
  }
}

function send() {
  if (!output.length) return;
  const data = Buffer.concat(output);
  const rest = data.subarray(unlessBlocked(() => fs.writeSync(pty, data)));
  output = rest.length ? [rest.subarray(-MOST_UNREAD_BYTES)] : [];
}

const input = Buffer.alloc(USB_FIFO_BYTES);
function receive({ usb, isConnected }) {
  const room = isConnected ? USB_FIFO_BYTES - usb.txFIFO.itemCount : 0;
  const count = room && unlessBlocked(() => fs.readSync(pty, input, 0, room));
  for (let i = 0; i < count - 1; i++) usb.txFIFO.push(input[i]);
  if (count) usb.sendSerialByte(input[count - 1]); // last, so that the packets are full
}

function runChip() {
  try {
    receive(chip);
    chip.sleep(Math.max(performance.now() - idleSince, 0.05) * 1e6); // a sleeping chip's time follows the host's
    chip.run(TURN_CYCLES);
  } catch (error) {
    if (error instanceof Reset) return powerOn(error);
    if (!(error instanceof Halt)) throw error;
    output.push(Buffer.from(error.message));
    chip = null;
  }
}

function turn() {
  if (chip) runChip();
  send();
  idleSince = performance.now();
  isTurning = chip !== null || output.length > 0;
  if (chip && (!chip.isAsleep || chip.nanosToAlarm < 5e4)) setImmediate(turn);
  else if (isTurning) setTimeout(turn, 1);
}

const commands = {
  start() {
    powerOn();
    if (!isTurning) turn();
  },
  stop() {
    chip = null;
    output = [];
  },
  interleave: (seed) => interleaving.start(seed),
  read: (address, size) => flash.toString("base64", address - XIP, address - XIP + size),
  write: (address, data) => void flash.write(data, address - XIP, "base64"),
  fill: (address, size, byte) => void flash.fill(byte, address - XIP, address - XIP + size),
};

Error.stackTraceLimit = 3; // an idle board meets EAGAIN a thousand times a second
readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [name, ...values] = JSON.parse(line);
    process.stdout.write(`${commands[name](...values) ?? ""}\n`);
  })
  .on("close", () => process.exit());
