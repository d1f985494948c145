// The cores that the process may use.
#ifndef WEFT_BASE_CORES_H
#define WEFT_BASE_CORES_H

#include "base/base.h"

#include <sched.h>

// Those of the calling thread, and those of the thread that loaded the library at that time: programs pin
// their threads later. False if the system does not say.
bool cores_allowed(cpu_set_t *out);
// How many are worth a thread, which a container's quota may limit.
int cores_usable(void);
// The cores' worth of time that control groups allow, rounded up; 0 for no limit. `memberships` is the text
// of /proc/self/cgroup, and `root` where the groups are mounted.
int cores_in_quota(const char *memberships, const char *root);

#endif
