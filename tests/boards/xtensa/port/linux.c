// The board's peripherals, as Linux system calls. The serial port is descriptor 0, and flash is the file on 1.

#include "linux.h"

#include "board.h"
#include "py/mphal.h"
#include "py/runtime.h"
#include "py/stream.h"

enum { SERIAL, FLASH };
enum { READ = 12, WRITE = 13, POLL = 16, MMAP2 = 80, MPROTECT = 82, EXIT = 118, GETTIMEOFDAY = 192 };
enum { POLLIN = 1, READ_WRITE = 3, READ_WRITE_EXECUTE = 7, SHARED_AND_FIXED = 0x11 };

int linux_call(int number, const int arguments[6]);
#define CALL(number, ...) linux_call(number, (int[6]) { __VA_ARGS__ })

static uint8_t received[256], head, tail;
static uint32_t boot_us;

void linux_make_executable(void *start, size_t size) {
    CALL(MPROTECT, (int)start, size, READ_WRITE_EXECUTE);
}

void linux_exit(void) {
    for (;;) {
        CALL(EXIT, 1);
    }
}

// Waits for input. The port fails once the process that started the board has ended, and then so does the board.
static int read_serial(uint8_t *bytes, size_t room) {
    int count = CALL(READ, SERIAL, (int)bytes, room);
    if (count <= 0) {
        linux_exit();
    }
    return count;
}

// While the ring is full, bytes wait in the host.
static void receive(void) {
    uint8_t bytes[sizeof received];
    int count = read_serial(bytes, (uint8_t)(tail - head - 1));
    for (int i = 0; i < count; i++) {
        if (bytes[i] == mp_interrupt_char) {
            mp_sched_keyboard_interrupt();
        } else {
            received[head++] = bytes[i];
        }
    }
}

// There are no interrupts, so the VM calls this often, and Ctrl-C reaches a running program.
void poll_serial(void) {
    struct { int descriptor; short events, happened; } request = { SERIAL, POLLIN, 0 };
    if ((uint8_t)(head + 1) != tail && CALL(POLL, (int)&request, 1, 0) > 0) {
        receive();
    }
}

int mp_hal_stdin_rx_chr(void) {
    while (head == tail) {
        mp_handle_pending(true);
        receive();
    }
    return received[tail++];
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t size) {
    return CALL(WRITE, SERIAL, (int)text, size);
}

uintptr_t mp_hal_stdio_poll(uintptr_t flags) {
    poll_serial();
    return flags & (MP_STREAM_POLL_WR | (head == tail ? 0 : MP_STREAM_POLL_RD));
}

mp_uint_t mp_hal_ticks_us(void) {
    uint32_t time[2];
    poll_serial(); // for Ctrl-C during a sleep
    CALL(GETTIMEOFDAY, (int)time);
    return time[0] * 1000000 + time[1] - boot_us;
}

void board_start(void) {
    CALL(MMAP2, FLASH_BASE, MAILBOX_OFFSET + MAILBOX_BYTES, READ_WRITE, SHARED_AND_FIXED, FLASH, 0);
    boot_us += mp_hal_ticks_us();
}

NORETURN void board_halt(void) {
    for (;;) {
        read_serial(received, sizeof received);
    }
}
