#include "py/mpconfig.h"

void linux_make_executable(void *start, size_t size);
NORETURN void linux_exit(void);
