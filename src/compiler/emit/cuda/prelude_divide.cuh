// Several divisions by one float32, after prelude_cuda.cuh. They share a reciprocal, and one step on the
// remainder rounds each correctly (Markstein, 1990), so long as nothing leaves the normal range.
FUNCTION f32 divide_any(f32 a, f32 b) { return a / b; }

template <int N> INLINE void divide_all(f32 (&values)[N], f32 divisor) {
    f32 reciprocal, least = fabsf(divisor), sum = least;
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(divisor));
#else
    reciprocal = 1 / divisor;
#endif
    reciprocal = fmaf(reciprocal, fmaf(-divisor, reciprocal, 1.0f), reciprocal);
    f32 quotients[N];
#pragma unroll
    for (int i = 0; i < N; i++) {
        f32 guess = values[i] * reciprocal;
        quotients[i] = fmaf(fmaf(-divisor, guess, values[i]), reciprocal, guess);
        least = fminf(least, fabsf(values[i]));
        sum += fabsf(values[i]);
    }
    if (__builtin_expect(!(least > 0x1p-60f & sum < 0x1p60f), 0)) {
#pragma unroll
        for (int i = 0; i < N; i++) quotients[i] = divide_any(values[i], divisor);
    }
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = quotients[i];
}
