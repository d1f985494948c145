// `weft header`.
#ifndef WEFT_CLI_HEADER_H
#define WEFT_CLI_HEADER_H

#include <weft/status.h>

// Without a `path`, it writes to stdout. `depfile` is optional, and gets a rule for Make with the files that
// were read.
weft_status write_header(const char *kernel_file, const char *prefix, const char *path, const char *depfile);

#endif
