// Weft for C++11 and later: handles that own the objects of the C API, and an exception for its failures.
//
//     weft::array x;
//     weft::check(weft_array_create(&desc, x.out()));
//     weft::check(weft_array_fill(x, &value));
#ifndef WEFT_WEFT_HPP
#define WEFT_WEFT_HPP

#include "weft/weft.h"

#include <stdexcept>
#include <utility>

namespace weft {

// Owns one reference, and converts to the plain pointer.
template <class Object, void (*release)(Object *)> class handle {
  public:
    handle() noexcept = default;
    explicit handle(Object *owned) noexcept : object(owned) {}
    handle(handle &&other) noexcept : object(other.detach()) {}
    handle &operator=(handle &&other) noexcept {
        reset(other.detach());
        return *this;
    }
    ~handle() { reset(); }

    Object *get() const noexcept { return object; }
    operator Object *() const noexcept { return object; }
    // For the `out` of a call. It first releases what it has.
    Object **out() noexcept {
        reset();
        return &object;
    }
    // Hands the reference to the caller.
    Object *detach() noexcept {
        Object *owned = object;
        object = nullptr;
        return owned;
    }
    void reset(Object *owned = nullptr) noexcept {
        std::swap(object, owned);
        if (owned) release(owned);
    }

  private:
    Object *object = nullptr;
};

// A struct of references, which starts as zeros: a surface, a sparse matrix, or the kernels of a typed
// header.
template <class Parts, void (*release)(Parts *)> struct owner : Parts {
    owner() noexcept : Parts() {}
    owner(owner &&other) noexcept : Parts(other) { static_cast<Parts &>(other) = Parts(); }
    owner &operator=(owner &&other) noexcept {
        std::swap<Parts>(*this, other);
        return *this;
    }
    ~owner() { release(this); }
};

using array = handle<weft_array, weft_array_release>;
using bvh = handle<weft_bvh, weft_bvh_release>;
using command = handle<weft_command, weft_command_release>;
using event = handle<weft_event, weft_event_release>;
using function = handle<weft_function, weft_function_release>;
using gl_buffer = handle<weft_gl_buffer, weft_gl_buffer_release>;
using gl_texture = handle<weft_gl_texture, weft_gl_texture_release>;
using graph = handle<weft_graph, weft_graph_release>;
using hash_grid = handle<weft_hash_grid, weft_hash_grid_release>;
using indirect = handle<weft_indirect, weft_indirect_release>;
using kernel = handle<weft_kernel, weft_kernel_release>;
using mapper = handle<weft_mapper, weft_mapper_release>;
using mesh = handle<weft_mesh, weft_mesh_release>;
using module = handle<weft_module, weft_module_release>;
using snapshot = handle<weft_snapshot, weft_snapshot_release>;
using source = handle<weft_source, weft_source_release>;
using stream = handle<weft_stream, weft_stream_release>;
using tape = handle<weft_tape, weft_tape_release>;
using texture = handle<weft_texture, weft_texture_release>;
using volume = handle<weft_volume, weft_volume_release>;
using bsr = owner<weft_bsr, weft_bsr_release>;
using boxes = owner<weft_boxes, weft_boxes_release>;
using surface = owner<weft_surface, weft_surface_release>;

#if defined(__cpp_exceptions)
class error : public std::runtime_error {
  public:
    explicit error(weft_status failure) : std::runtime_error(weft_last_error()), status(failure) {}
    weft_status status;
};

inline void check(weft_status status) {
    if (status != WEFT_OK) throw error(status);
}
#endif

} // namespace weft

#endif
