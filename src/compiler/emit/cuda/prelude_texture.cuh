// The `sample` operation. A GPU has one instruction for all formats, which gives the bits of a 32-bit integer
// unchanged.
#ifdef __CUDA_ARCH__
#define CHANNELS(of) "=f"(of.x), "=f"(of.y), "=f"(of.z), "=f"(of.w)

INLINE float4 texture_unit(u64 sampler, float u, float lod) {
    float4 found;
    asm volatile("tex.level.1d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5}], %6;"
                 : CHANNELS(found)
                 : "l"(sampler), "f"(u), "f"(lod));
    return found;
}

INLINE float4 texture_unit(u64 sampler, float u, float v, float lod) {
    float4 found;
    asm volatile("tex.level.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], %7;"
                 : CHANNELS(found)
                 : "l"(sampler), "f"(u), "f"(v), "f"(lod));
    return found;
}

INLINE float4 texture_unit(u64 sampler, float u, float v, float w, float lod) {
    float4 found;
    asm volatile("tex.level.3d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6, %7, %7}], %8;"
                 : CHANNELS(found)
                 : "l"(sampler), "f"(u), "f"(v), "f"(w), "f"(lod));
    return found;
}
#endif

// A sampler of 0 gives zeros.
template <typename... T> INLINE float4 sample(u64 sampler, T... place) {
    return sampler ? texture_unit(sampler, place...) : float4{0, 0, 0, 0};
}

// For a sampler that differs between the threads of a warp. Some releases of NVIDIA's compiler give a thread
// the wrong value if one function has several such samples.
template <typename... T> FUNCTION float4 sample_apart(u64 sampler, T... place) {
    return sample(sampler, place...);
}
