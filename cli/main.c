#include "command.h"

int main(int count, char **words) { return run_weft_command(count - 1, (const char *const *)words + 1); }
