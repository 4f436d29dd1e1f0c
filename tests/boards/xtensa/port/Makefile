# build.py sets CLANG, XTENSA_LD and DEFINES.
include ../../py/mkenv.mk
MICROPY_VFS_LFS2 = 1
MICROPY_VFS_FAT = 1
include $(TOP)/py/py.mk
include $(TOP)/extmod/extmod.mk

FEATURES = windowed density mul32 div32 fp bool nsa sext
CC = $(CLANG) --target=xtensa -fintegrated-as $(foreach f,$(FEATURES),$(foreach x,-Xclang -Xclangas,$x -target-feature $x +$f))
CFLAGS += -I. -I$(TOP) -I$(BUILD) -nostdlibinc -idirafter /usr/include/newlib -D__IEEE_LITTLE_ENDIAN -D__xtensa__ -DNDEBUG
CFLAGS += -O1 -std=gnu99 -w -fno-builtin -fomit-frame-pointer -fno-strict-aliasing -ffunction-sections -fdata-sections
CFLAGS += $(DEFINES)
WRAPPED = gc_init mp_init f_open f_close f_unlink f_mkdir f_rename
SRC_C = main.c linux.c board.c builtins.c
SRC_C += shared/libc/string0.c shared/readline/readline.c $(SRC_LIB_LIBM_C) $(SRC_LIB_LIBM_SQRT_SW_C)
SRC_C += $(addprefix shared/runtime/,interrupt_char.c pyexec.c stdout_helpers.c sys_stdio_mphal.c)
SRC_C += shared/timeutils/timeutils.c
SRC_QSTR += $(SRC_C)
OBJ = $(PY_O) $(addprefix $(BUILD)/,$(SRC_C:.c=.o) start.o)

all: $(BUILD)/firmware.elf
$(BUILD)/firmware.elf: $(OBJ)
	$(XTENSA_LD) --no-relax --gc-sections $(addprefix --wrap=,$(WRAPPED)) -T link.ld -e _start -o $@ $^

include $(TOP)/py/mkrules.mk

# Clang 22 crashes when it has combined two float constants into a table.
$(addprefix $(BUILD)/,py/objcomplex.o lib/libm/asinfacosf.o lib/libm/nearbyintf.o lib/libm/sf_erf.o): \
    CFLAGS += -O0 -mllvm -combiner-disabled
# It aligns literals only when it goes through assembly text.
$(BUILD)/%.o: CFLAGS += -via-file-asm
