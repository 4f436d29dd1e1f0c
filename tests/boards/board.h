// What soc.c provides for each emulated chip.

#include "py/mpconfig.h"

void board_start(void);
void board_reset(void);
NORETURN void board_halt(void);
