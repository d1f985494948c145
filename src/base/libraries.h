// Finds the shared libraries that Weft opens at run time.
#ifndef WEFT_BASE_LIBRARIES_H
#define WEFT_BASE_LIBRARIES_H

#include "base/files.h"

weft_status shared_library_add_folder(const char *folder);

typedef struct library_search {
    const char *variable; // of the environment; if it is set, only the file that it names is tried
    const char *names[6]; // the best first; `*` stands for any text
    const char *symbol;   // one that the library has, if the system's loader is to be asked too
    bool is_of_cuda;      // the toolkit has it
} library_search;

// Looks in $LD_LIBRARY_PATH, the added folders and the toolkit. Only after those does it ask the loader,
// which loads the library.
bool shared_library_find(const library_search *search, char out[PATH_MAX]);

#endif
