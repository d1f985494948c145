// Chooses the architecture whose code a form gets on a device: the best that a bundle has, else the device's
// own.
#include "runtime/kernels/forms.h"

// A kernel's forms on the CPU all fuse multiplications into additions, or none does: an adjoint has to find
// the values, and the log, that the forward kernel had.
static bool rounds_alike(const weft_kernel *kernel, int arch) {
    int settled = kernel->cpu_arch;
    return !settled || arch > 0 || target_for(arch).has_fma == target_for(settled).has_fma;
}

// A later GPU may have less shared memory.
static bool is_offered(weft_kernel *kernel, const weft_device *device, kernel_form form, int arch) {
    form_build b;
    digest key;
    cache_entry entry;
    form.target.arch = arch;
    if (!rounds_alike(kernel, arch) || form_plan(kernel, &form, &b, &key) != WEFT_OK) return false;
    bool fits = cache_take_offer(arch, key, &entry) &&
                (!device_is_gpu(device) || ((const kernel_facts *)entry.facts)->tile_bytes <=
                                               target_for(device->info.arch).block_memory_bytes);
    cache_entry_free(&entry);
    return fits;
}

int form_bundled_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form) {
    int arch = cache_next_offered_arch(device->info.arch, 0);
    while (arch && !is_offered(kernel, device, *form, arch))
        arch = cache_next_offered_arch(device->info.arch, arch);
    return arch;
}

int form_choose_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form) {
    int bundled = form_bundled_arch(kernel, device, form);
    if (bundled) return bundled;
    return rounds_alike(kernel, device->info.arch) ? device->info.arch : kernel->cpu_arch;
}

// Another thread may settle it first, and then the choice is made again.
int form_settle_arch(weft_kernel *kernel, const weft_device *device, const kernel_form *form) {
    int arch = form_choose_arch(kernel, device, form), none = 0;
    if (device_is_gpu(device) || kernel->cpu_arch == target_for(arch).arch ||
        atomic_compare_exchange_strong(&kernel->cpu_arch, &none, target_for(arch).arch))
        return arch;
    return form_choose_arch(kernel, device, form);
}
