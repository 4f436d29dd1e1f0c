// What each emulated chip provides for board.c.

#include "py/mpconfig.h"

void board_start(void);
void board_reset(void);
NORETURN void board_halt(void);
