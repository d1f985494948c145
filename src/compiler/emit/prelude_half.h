// float16 and bfloat16 are kept as their bits, and computed in float32. Both targets, and the compiler
// itself, convert with this, rounding to nearest with ties to even. It needs INLINE.
typedef unsigned short f16, bf16;
typedef union half_pun {
    unsigned bits;
    float real;
} half_pun;

INLINE float from_f16(f16 half) {
    half_pun wide = {(half & 0x7fffu) << 13};
    if ((half & 0x7c00) == 0x7c00)
        wide.bits |= 0x7f800000;
    else
        wide.real *= 0x1p112f; // moves the exponent's bias, and normalizes a subnormal
    wide.bits |= (half & 0x8000u) << 16;
    return wide.real;
}

INLINE f16 to_f16(float real) {
    half_pun x;
    x.real = real;
    unsigned sign = x.bits >> 16 & 0x8000;
    x.bits &= 0x7fffffff;
    if (x.bits >= 0x47800000) return (f16)(sign | (x.bits > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (x.bits >= 0x38800000) return (f16)(sign | (x.bits - 0x38000000 + 0xfff + (x.bits >> 13 & 1)) >> 13);
    x.real += 0.5f; // its last place is that of a subnormal
    return (f16)(sign | (x.bits - 0x3f000000));
}

INLINE float from_bf16(bf16 half) {
    half_pun wide = {(unsigned)half << 16};
    return wide.real;
}

INLINE bf16 to_bf16(float real) {
    half_pun x;
    x.real = real;
    if ((x.bits & 0x7fffffff) > 0x7f800000) return (bf16)(x.bits >> 16 | 0x40);
    return (bf16)((x.bits + 0x7fff + (x.bits >> 16 & 1)) >> 16);
}
