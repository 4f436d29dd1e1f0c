// What the qemu and Xtensa ports lack beside a real board: delays, a flash filesystem, a ROMFS partition,
// boot.py and main.py, and a way to lose power. "Flash" is RAM outside the heap, so it survives a reset.
// The addresses come from specs.py.

#include <string.h>

#include "board.h"
#include "extmod/vfs.h"
#include "lib/oofatfs/ff.h"
#include "py/compile.h"
#include "py/mperrno.h"
#include "py/mphal.h"
#include "py/objarray.h"
#include "py/runtime.h"
#include "shared/runtime/pyexec.h"

#define ROMFS ((uint8_t *)(FLASH_BASE + ROMFS_OFFSET))
#define CONTROL ((volatile control_t *)(FLASH_BASE + CONTROL_OFFSET))
#define BLOCK_BYTES (CONTROL->fat ? 512 : 4096)

// The host writes this before it lets the CPU run.
typedef struct {
    uint32_t heap_bytes;
    uint32_t filesystem_bytes;
    uint32_t fat;
    uint32_t changes; // counts block writes on littlefs, and file operations on FAT
    uint32_t cut_at; // the change at which the power fails, or 0
} control_t;

static bool power_fails(void) {
    return ++CONTROL->changes == CONTROL->cut_at;
}

static NORETURN void power_off(void) {
    mp_hal_stdout_tx_str("<power cut>");
    board_halt();
}

// The port's exit() ends QEMU and loses the flash. Reset for machine.reset(); halt after a crash.
NORETURN void __wrap_exit(int status) {
    if (status == 0) {
        board_reset();
    }
    board_halt();
}

mp_uint_t mp_hal_ticks_ms(void) {
    return mp_hal_ticks_us() / 1000;
}

mp_uint_t mp_hal_ticks_cpu(void) {
    return mp_hal_ticks_us();
}

uint64_t mp_hal_time_ns(void) {
    return (uint64_t)mp_hal_ticks_us() * 1000;
}

void mp_hal_delay_us(mp_uint_t us) {
    for (mp_uint_t start = mp_hal_ticks_us(), passed; (passed = mp_hal_ticks_us() - start) < us;) {
        // QEMU is slow to read a timer, so count down part of what is left between readings.
        for (mp_uint_t n = MIN(us - passed, 1000) * 100; n; n--) {
            __asm volatile ("");
        }
    }
}

void mp_hal_delay_ms(mp_uint_t ms) {
    while (ms--) {
        mp_hal_delay_us(1000);
        mp_handle_pending(true);
    }
}

#if MICROPY_VFS_ROM
static const mp_obj_array_t romfs_view = {
    .base = { &mp_type_memoryview }, .typecode = 'B', .len = ROMFS_BYTES, .items = ROMFS,
};

mp_obj_t mp_vfs_rom_ioctl(size_t n_args, const mp_obj_t *args) {
    mp_buffer_info_t data;
    switch (mp_obj_get_int(args[0])) {
        case MP_VFS_ROM_IOCTL_GET_NUMBER_OF_SEGMENTS:
            return MP_OBJ_NEW_SMALL_INT(1);
        case MP_VFS_ROM_IOCTL_GET_SEGMENT:
            return MP_OBJ_FROM_PTR(&romfs_view);
        case MP_VFS_ROM_IOCTL_WRITE_PREPARE:
            memset(ROMFS, 0xFF, ROMFS_BYTES);
            return MP_OBJ_NEW_SMALL_INT(4);
        case MP_VFS_ROM_IOCTL_WRITE:
            mp_get_buffer_raise(args[3], &data, MP_BUFFER_READ);
            if (power_fails()) {
                power_off();
            }
            memcpy(ROMFS + mp_obj_get_int(args[2]), data.buf, data.len);
            return MP_OBJ_NEW_SMALL_INT(0);
        case MP_VFS_ROM_IOCTL_WRITE_COMPLETE:
            return MP_OBJ_NEW_SMALL_INT(0);
        default:
            return MP_OBJ_NEW_SMALL_INT(-MP_EINVAL);
    }
}
#endif

static uint8_t *flash_address(size_t n_args, const mp_obj_t *args) {
    return (uint8_t *)FLASH_BASE + mp_obj_get_int(args[0]) * BLOCK_BYTES + (n_args > 2 ? mp_obj_get_int(args[2]) : 0);
}

static mp_obj_t flash_read(size_t n_args, const mp_obj_t *args) {
    mp_buffer_info_t data;
    mp_get_buffer_raise(args[1], &data, MP_BUFFER_WRITE);
    memcpy(data.buf, flash_address(n_args, args), data.len);
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(flash_read_obj, 2, 3, flash_read);

static mp_obj_t flash_write(size_t n_args, const mp_obj_t *args) {
    mp_buffer_info_t data;
    mp_get_buffer_raise(args[1], &data, MP_BUFFER_READ);
    if (!CONTROL->fat && power_fails()) {
        memcpy(flash_address(n_args, args), data.buf, CONTROL->changes % 24); // a torn write
        power_off();
    }
    memcpy(flash_address(n_args, args), data.buf, data.len);
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(flash_write_obj, 2, 3, flash_write);

static mp_obj_t flash_ioctl(mp_obj_t operation, mp_obj_t argument) {
    switch (mp_obj_get_int(operation)) {
        case MP_BLOCKDEV_IOCTL_BLOCK_COUNT:
            return MP_OBJ_NEW_SMALL_INT(CONTROL->filesystem_bytes / BLOCK_BYTES);
        case MP_BLOCKDEV_IOCTL_BLOCK_SIZE:
            return MP_OBJ_NEW_SMALL_INT(BLOCK_BYTES);
        default:
            return MP_OBJ_NEW_SMALL_INT(0);
    }
}
static MP_DEFINE_CONST_FUN_OBJ_2(flash_ioctl_obj, flash_ioctl);

// A cut in mid-write can damage FAT itself, so there the power fails only between file operations.
#define MAY_CUT_BEFORE(name, changes_files, parameters, arguments) \
    FRESULT __real_##name parameters; \
    FRESULT __wrap_##name parameters { \
        if ((changes_files) && power_fails()) { \
            power_off(); \
        } \
        return __real_##name arguments; \
    }
MAY_CUT_BEFORE(f_open, mode & FA_WRITE, (FATFS *fs, FIL *file, const TCHAR *path, BYTE mode), (fs, file, path, mode))
MAY_CUT_BEFORE(f_close, file->flag & FA_WRITE, (FIL *file), (file))
MAY_CUT_BEFORE(f_unlink, true, (FATFS *fs, const TCHAR *path), (fs, path))
MAY_CUT_BEFORE(f_mkdir, true, (FATFS *fs, const TCHAR *path), (fs, path))
MAY_CUT_BEFORE(f_rename, true, (FATFS *fs, const TCHAR *from, const TCHAR *to), (fs, from, to))

DWORD get_fattime(void) {
    return (2025 - 1980) << 25 | 1 << 21 | 1 << 16;
}

// Memory that the host reads and writes directly, which is far faster than the serial port.
static const mp_obj_array_t mailbox_view = {
    .base = { &mp_type_memoryview }, .typecode = 'B' | MP_OBJ_ARRAY_TYPECODE_FLAG_RW,
    .len = MAILBOX_BYTES, .items = (void *)(FLASH_BASE + MAILBOX_OFFSET),
};

static const mp_rom_map_elem_t emulator_globals_table[] = {
    { MP_ROM_QSTR(MP_QSTR___name__), MP_ROM_QSTR(MP_QSTR__emulator) },
    { MP_ROM_QSTR(MP_QSTR_mailbox), MP_ROM_PTR(&mailbox_view) },
    { MP_ROM_QSTR(MP_QSTR_readblocks), MP_ROM_PTR(&flash_read_obj) },
    { MP_ROM_QSTR(MP_QSTR_writeblocks), MP_ROM_PTR(&flash_write_obj) },
    { MP_ROM_QSTR(MP_QSTR_ioctl), MP_ROM_PTR(&flash_ioctl_obj) },
};
static MP_DEFINE_CONST_DICT(emulator_globals, emulator_globals_table);
const mp_obj_module_t emulator_module = { .base = { &mp_type_module }, .globals = (mp_obj_dict_t *)&emulator_globals };
MP_REGISTER_MODULE(MP_QSTR__emulator, emulator_module);

// At /, as on an RP2040 or ESP32.
static const char mount_littlefs[] =
    "def _mount():\n"
    " import sys, vfs, _emulator as flash\n"
    " try:\n"
    "  fs = vfs.VfsLfs2(flash, progsize=256, mtime=False)\n"
    " except OSError:\n"
    "  vfs.VfsLfs2.mkfs(flash, progsize=256)\n"
    "  fs = vfs.VfsLfs2(flash, progsize=256, mtime=False)\n"
    " vfs.mount(fs, '/')\n"
    " sys.path.append('/lib')\n"
    "_mount()\n"
    "del _mount\n";

// At /flash, as on an STM32.
static const char mount_fat[] =
    "def _mount():\n"
    " import os, sys, vfs, _emulator as flash\n"
    " vfs.mount(vfs.VfsFat(flash), '/flash', mkfs=True)\n"
    " os.chdir('/flash')\n"
    " sys.path += ['/flash', '/flash/lib']\n"
    "_mount()\n"
    "del _mount\n";

void __real_gc_init(void *start, void *end);
void __wrap_gc_init(void *start, void *end) {
    board_start(); // once per hard reset: a soft reset must leave the clock alone
    __real_gc_init(start, (char *)start + CONTROL->heap_bytes);
}

void __real_mp_init(void);
void __wrap_mp_init(void) {
    __real_mp_init();
    mp_hal_set_interrupt_char(-1);
    const char *script = CONTROL->fat ? mount_fat : mount_littlefs;
    mp_lexer_t *lexer = mp_lexer_new_from_str_len(MP_QSTR__lt_stdin_gt_, script, strlen(script), 0);
    mp_parse_compile_execute(lexer, MP_PARSE_FILE_INPUT, mp_globals_get(), mp_locals_get());
    pyexec_file_if_exists("boot.py");
    if (pyexec_mode_kind == PYEXEC_MODE_FRIENDLY_REPL) {
        pyexec_file_if_exists("main.py");
    }
}
