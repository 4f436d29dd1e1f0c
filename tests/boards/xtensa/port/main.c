// MicroPython's start-up and memory on a windowed Xtensa core. linux.c gives it a clock, a serial port and flash.

#include <string.h>

#include "linux.h"
#include "py/cstack.h"
#include "py/gc.h"
#include "py/persistentcode.h"
#include "py/runtime.h"
#include "shared/runtime/pyexec.h"

#define STACK_BYTES (32 << 10)

static uint32_t heap[MOST_HEAP_BYTES / 4];
static uint8_t iram[64 << 10] __attribute__((aligned(4096)));
static size_t iram_used;

// Calls deep enough to push every register window to the stack.
__attribute__((noinline)) void spill_windows(volatile int depth) {
    if (depth) {
        spill_windows(depth - 1);
    }
    depth = 0;
}

void gc_collect(void) {
    gc_collect_start();
    spill_windows(8);
    void **bottom = __builtin_frame_address(0);
    gc_collect_root(bottom - 4, (void **)MP_STATE_THREAD(stack_top) - bottom + 4);
    gc_collect_end();
}

// As on an ESP32, code is copied out of the heap, and only a reset frees it.
void *commit_code(void *code, size_t size, void *relocations) {
    uint8_t *home = iram + iram_used;
    if (size > sizeof iram - iram_used) {
        m_malloc_fail(size);
    }
    iram_used += (size + 3) & ~3;
    if (relocations) {
        mp_native_relocate(relocations, code, (uintptr_t)home);
    }
    return memcpy(home, code, size);
}

void nlr_jump_fail(void *value) {
    linux_exit();
}

int main(void) {
    linux_make_executable(iram, sizeof iram);
    mp_cstack_init_with_top((char *)__builtin_frame_address(0) + 64, STACK_BYTES);
    for (;; iram_used = 0) {
        gc_init(heap, heap + MP_ARRAY_SIZE(heap));
        mp_init();
        while (!(pyexec_mode_kind == PYEXEC_MODE_RAW_REPL ? pyexec_raw_repl() : pyexec_friendly_repl())) {
        }
        mp_printf(&mp_plat_print, "MPY: soft reboot\n");
        gc_sweep_all();
        mp_deinit();
    }
}
