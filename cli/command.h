// The `weft` command, for its own program and for the Python package.
#ifndef WEFT_CLI_COMMAND_H
#define WEFT_CLI_COMMAND_H

// `words` follow the command's name. Returns the exit status: 0, 1 for a failure, or 2 for wrong usage.
int run_weft_command(int count, const char *const *words);

#endif
