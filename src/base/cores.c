#include "base/cores.h"

#include "base/files.h"

#include <stdio.h>
#include <unistd.h>

static cpu_set_t cores_at_loading;

__attribute__((constructor)) static void note_cores(void) {
    sched_getaffinity(0, sizeof cores_at_loading, &cores_at_loading);
}

bool cores_allowed(cpu_set_t *out) {
    if (sched_getaffinity(0, sizeof *out, out) != 0) return false;
    CPU_OR(out, out, &cores_at_loading);
    return true;
}

// Empty if it cannot be read.
static void read_short_file(const char *path, char *out, size_t capacity) {
    FILE *file = fopen(path, "re");
    out[file ? fread(out, 1, capacity - 1, file) : 0] = 0;
    if (file) fclose(file);
}

// The first two numbers of a group's file. A word, such as "max", reads as 0.
static void read_numbers(const char *group, const char *name, int64_t out[2]) {
    char path[PATH_MAX], text[64] = "", *rest;
    if (path_join(path, group, name)) read_short_file(path, text, sizeof text);
    out[0] = strtoll(text, &rest, 10);
    out[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_of_group(const char *group) {
    int64_t unified[2], quota[2], period[2];
    read_numbers(group, "cpu.max", unified);
    if (unified[0] > 0 && unified[1] > 0) return (unified[0] - 1) / unified[1] + 1;
    read_numbers(group, "cpu.cfs_quota_us", quota);
    read_numbers(group, "cpu.cfs_period_us", period);
    return quota[0] > 0 && period[0] > 0 ? (quota[0] - 1) / period[0] + 1 : INT_MAX;
}

// The least quota of a group and those above it. A container may see only some of them.
static int64_t quota_along_path(const char *root, const char *controllers, const char *path) {
    char group[PATH_MAX];
    if (snprintf(group, sizeof group, "%s/%s%s", root, controllers, path) >= PATH_MAX) return INT_MAX;
    const char *top = group + strlen(root) + 1 + strlen(controllers);
    int64_t least = quota_of_group(group);
    for (char *slash; (slash = strrchr(top, '/'));) {
        *slash = 0;
        least = min_i64(least, quota_of_group(group));
    }
    return least;
}

// A line is "number:controllers:path". Version 2 of control groups names no controllers.
int cores_in_quota(const char *memberships, const char *root) {
    int64_t least = INT_MAX;
    char *lines = strdup(memberships), *rest = lines;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, "cpu")))
            least = min_i64(least, quota_along_path(root, controllers, line));
    }
    free(lines);
    return least == INT_MAX ? 0 : (int)least;
}

int cores_usable(void) {
    cpu_set_t cores;
    int count = cores_allowed(&cores) ? CPU_COUNT(&cores) : (int)sysconf(_SC_NPROCESSORS_ONLN);
    char memberships[4096];
    read_short_file("/proc/self/cgroup", memberships, sizeof memberships);
    int quota = cores_in_quota(memberships, "/sys/fs/cgroup");
    return quota && quota < count ? quota : count;
}
