// Follows prelude_lanes.h: the conversions of prelude_half.h, step by step, for vectors.
INLINE vf32 lanes_from_f16(vf16 half) {
    vi32 wide = (half & 0x7fff) << 13;
    wide = BLEND(i32, (half & 0x7c00) == 0x7c00, wide | 0x7f800000, (vi32)((vf32)wide * 0x1p112f));
    return (vf32)(wide | (half & 0x8000) << 16);
}

INLINE vf16 lanes_to_f16(vf32 real) {
    vi32 sign = (vi32)real >> 16 & 0x8000, x = (vi32)real & 0x7fffffff;
    vi32 huge = ((x > 0x7f800000) & 0x200) | 0x7c00, normal = (x - 0x38000000 + 0xfff + (x >> 13 & 1)) >> 13;
    vi32 subnormal = (vi32)((vf32)x + 0.5f) - 0x3f000000;
    vi32 half = BLEND(i32, x >= 0x47800000, huge, BLEND(i32, x >= 0x38800000, normal, subnormal));
    return sign | half;
}

INLINE vf32 lanes_from_bf16(vbf16 half) { return (vf32)((vu32)half << 16); }

INLINE vbf16 lanes_to_bf16(vf32 real) {
    vu32 x = (vu32)real, rounded = (x + 0x7fff + (x >> 16 & 1)) >> 16;
    return (vbf16)BLEND(u32, (x & 0x7fffffff) > 0x7f800000, x >> 16 | 0x40, rounded);
}
