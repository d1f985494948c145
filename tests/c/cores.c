// The CPU quota of a container, from folders laid out as control groups are.
#include "base/cores.h"

#include "base/files.h"
#include "harness.h"

#include <ftw.h>

static char root[PATH_MAX];

static void put(const char *group, const char *name, const char *text) {
    char folder[PATH_MAX], path[PATH_MAX];
    CHECK(path_join(folder, root, group) && path_join(path, folder, name));
    OK(folder_create(folder));
    OK(file_write(path, text, strlen(text)));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    OK(folder_create_temporary(root));
    put("pod/app", "cpu.max", "max 100000\n");
    CHECK(cores_in_quota("0::/pod/app\n", root) == 0);
    put("pod", "cpu.max", "450000 100000\n");
    CHECK(cores_in_quota("0::/pod/app\n", root) == 5);
    put("pod/app", "cpu.max", "10000 100000\n");
    CHECK(cores_in_quota("0::/pod/app\n", root) == 1);
    CHECK(cores_in_quota("0::/pod\n", root) == 5 && cores_in_quota("0::/\n", root) == 0);

    // A container sees its own group at the top, whatever the path says.
    static const char version_1[] = "5:memory:/docker/7f\n4:cpu,cpuacct:/docker/7f\n3:cpuset:/\n";
    put("cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    put("cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
    CHECK(cores_in_quota(version_1, root) == 0);
    put("cpu,cpuacct", "cpu.cfs_quota_us", "200000\n");
    CHECK(cores_in_quota(version_1, root) == 2);
    put(".", "cpu.max", "300000 100000\n");
    CHECK(cores_in_quota("0::/elsewhere/app", root) == 3);
    CHECK(cores_in_quota("", root) == 0 && cores_in_quota("nonsense\n:\n", root) == 0);
    CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
