// Each emulated chip's clock and serial input. Input comes by interrupt, so Ctrl-C reaches a running
// program, and a program that receives nothing executes no instruction of ours.

#include "board.h"
#include "py/mphal.h"
#include "py/runtime.h"
#include "uart.h"

#define REG(address) (*(volatile uint32_t *)(address))

#if defined(__riscv)
#define INTERRUPT_HANDLER __attribute__((interrupt("machine")))
#define mask_interrupts() __asm volatile ("csrci mstatus, 8" : : : "memory")
#define allow_interrupts() __asm volatile ("csrsi mstatus, 8" : : : "memory")
#define listen() __asm volatile ("csrs mie, %0" : : "r" (1 << 11))
#define stop_listening() __asm volatile ("csrc mie, %0" : : "r" (1 << 11))
void board_reset(void) {
    REG(0x00100000) = 0x7777;
}
#else
#define INTERRUPT_HANDLER
#define mask_interrupts() __asm volatile ("cpsid i" : : : "memory")
#define allow_interrupts() __asm volatile ("cpsie i" : : : "memory")
#define listen() (REG(0xE000E100 + UART_IRQ / 32 * 4) = 1 << UART_IRQ % 32)
#define stop_listening() (REG(0xE000E180 + UART_IRQ / 32 * 4) = 1 << UART_IRQ % 32)
void board_reset(void) {
    REG(0xE000ED0C) = 0x05FA0004;
}
#endif

#if defined(QEMU_SOC_MPS2)
#if defined(QEMU_SOC_MPS3)
#define UART_IRQ 33
#define UART 0x49303000
#define COUNTER_MHZ 20
#define start_counter()
#define read_counter() REG(0x49302018) // the FPGA's
#else
#define UART_IRQ 0
#define UART 0x40004000
#define COUNTER_MHZ 25
#define start_counter() (REG(0x40000008) = 0xFFFFFFFF, REG(0x40000000) = 1) // CMSDK timer 0, which counts down
#define read_counter() ~REG(0x40000004)
#endif
static void start_peripherals(void) {
    REG(0xE000ED88) |= 0xF << 20; // enable the FPU, and with it any vector unit
    start_counter();
    REG(UART + 0x08) |= 1 << 3;
}
static void acknowledge_interrupt(void) {
    REG(UART + 0x0C) = 1 << 1;
}
mp_uint_t mp_hal_ticks_us(void) {
    static uint64_t total;
    static uint32_t last;
    uint32_t now = read_counter();
    total += now - last;
    last = now;
    return total / COUNTER_MHZ;
}
#elif defined(QEMU_SOC_NRF51)
#define UART_IRQ 2
static void start_peripherals(void) {
    REG(0x40008508) = 3; // TIMER0: 32 bits at 1 MHz
    REG(0x40008510) = 4;
    REG(0x40008000) = 1;
    REG(0x40002304) = 1 << 2;
}
static void acknowledge_interrupt(void) {
}
// The port's version does not wait for TXDRDY, so it drops bytes when the host reads slowly.
void __wrap_uart_tx_strn(const char *data, size_t length) {
    while (length--) {
        REG(0x4000211C) = 0;
        REG(0x4000251C) = *data++;
        while (!REG(0x4000211C)) {
        }
    }
}
mp_uint_t mp_hal_ticks_us(void) {
    REG(0x40008040) = 1;
    return REG(0x40008540);
}
#else
static void start_peripherals(void) {
    REG(0x0C000028) = 1; // PLIC source 10 is the UART
    REG(0x0C002000) = 1 << 10;
    *(volatile uint8_t *)0x10000001 = 1;
}
static void acknowledge_interrupt(void) {
    REG(0x0C200004) = REG(0x0C200004);
}
mp_uint_t mp_hal_ticks_us(void) {
    return *(volatile uint64_t *)0x0200BFF8 / 10; // CLINT mtime, 10 MHz
}
#endif

static uint8_t received[256];
static volatile uint8_t head, tail;

// Move bytes from the UART to the ring. While the ring is full they wait in the host, as they do over USB.
static void drain_uart(void) {
    while ((uint8_t)(head + 1) != tail) {
        int c = uart_rx_chr();
        if (c < 0) {
            return;
        }
        if (c == mp_interrupt_char) {
            mp_sched_keyboard_interrupt();
        } else {
            received[head++] = c;
        }
    }
    stop_listening();
}

INTERRUPT_HANDLER void board_uart_interrupt(void) {
    acknowledge_interrupt();
    drain_uart();
}

// Sleeps while it waits, so that an idle board costs the host nothing.
int __wrap_mp_hal_stdin_rx_chr(void) {
    for (;;) {
        mp_handle_pending(true);
        mask_interrupts();
        if (head == tail) {
            listen();
            drain_uart();
        }
        int c = head == tail ? -1 : received[tail++];
        if (c < 0 && MP_STATE_THREAD(mp_pending_exception) == MP_OBJ_NULL) {
            __asm volatile ("wfi");
        }
        allow_interrupts();
        if (c >= 0) {
            return c;
        }
    }
}

void board_start(void) {
    start_peripherals();
    listen();
    allow_interrupts();
}

NORETURN void board_halt(void) {
    mask_interrupts();
    stop_listening();
    for (;;) {
        __asm volatile ("wfi");
    }
}
