"""Takes from MicroPython 1.25 what stock builds of 1.23 lack, going by the history between the two releases."""

STACK_BYTES = 7700  # what an nRF52840 gives Python; an RP2040 gives a little more

_WITHOUT = "MICROPY_PY_BUILTINS_NEXT2 MICROPY_PY_MICROPYTHON_RINGIO MICROPY_VFS_ROM MICROPY_VFS_ROM_IOCTL"
_CONFIG = "".join(f"#undef {name}\n#define {name} (0)\n" for name in _WITHOUT.split())

# Each is a file, a pattern, and its replacement.
EDITS = [
    ("ports/qemu/main.c", r"mp_stack_set_limit\(\d+\)", f"mp_stack_set_limit({STACK_BYTES})"),
    ("ports/qemu/mpconfigport.h", "#define MP_STATE_PORT ", _CONFIG + r"\g<0>"),
    ("py/mpconfig.h", "MICROPY_VERSION_MINOR 25", "MICROPY_VERSION_MINOR 23"),
    # No sys.implementation._build, os.sep, or vfs.mount() without arguments.
    ("py/modsys.c", r"defined\(MICROPY_BOARD_BUILD_NAME\)", "0"),
    ("extmod/modos.c", r".*MP_QSTR_sep\b.*", ""),
    ("extmod/vfs.c", r"(mp_vfs_mount_obj, )0", r"\g<1>2"),
    # to_bytes and from_bytes need all their arguments.
    ("py/objint.c", r"(int_to_bytes_obj|int_from_bytes_fun_obj), \d, 4", r"\1, 3, 4"),
    # startswith and endswith take no tuple and no end, and endswith no start. fromhex takes no spaces.
    ("py/objstr.c", r"mp_obj_is_type\(args\[1\], &mp_type_tuple\)", "false"),
    ("py/objstr.c", "str_startswith_obj, 2, 4", "str_startswith_obj, 2, 3"),
    ("py/objstr.c", "str_endswith_obj, 2, 4", "str_endswith_obj, 2, 2"),
    ("py/objstr.c", r"unichar_isspace\(ch1 = \*in\+\+\)", "ch1 = *in++, false"),
    # Arithmetic on a large integer gives one on the heap, however small its value.
    ("py/objint_mpz.c", r"MP_SMALL_INT_FITS\(res_small\)", "false"),
    # Addresses are signed.
    ("extmod/moductypes.c", r"mp_obj_new_int_from_uint\(\(uintptr_t\)", "mp_obj_new_int((mp_int_t)"),
    # The __init__ of a built-in base class takes no keywords.
    (
        "py/objtype.c",
        r"static mp_obj_t native_base_init_wrapper\(.*",
        r"\g<0> mp_arg_check_num(n_args, kw_args->used, 1, MP_OBJ_FUN_ARGS_MAX, false);",
    ),
]
