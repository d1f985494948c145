// Follows prelude_rows.h where all lanes are active and their rows lie `step` bytes apart. Rows of up to
// three words move as pairs and single words, which takes fewer shuffles; rows of three with no gaps move as
// whole registers.
#if LANES == 8
#define JOINED(low, high) __builtin_ia32_vinsertf128_ps256(WIDEN_ROW(low), high, 1)
#define HALF(v, h) __builtin_ia32_vextractf128_ps256(v, h)
#define FOR_HALVES(action) action(0), action(1)
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define JOINED(low, high) (low)
#define HALF(v, h) (v)
#define FOR_HALVES(action) action(0)
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

// The compiler would work out each multiple of a step in front of the loop, and then lack the registers for
// them.
#define HIDE(x)                                                                                              \
    if (!__builtin_constant_p(step)) __asm__("" : "+r"(x) : "r"(base))
#define FIND_PLACES                                                                                          \
    char *places[4] = {base, base + 2 * step, base + 4 * step, base + 6 * step};                             \
    HIDE(step);                                                                                              \
    HIDE(places[1]);                                                                                         \
    HIDE(places[2]);                                                                                         \
    HIDE(places[3])
#define PLACE(k) (places[(k) / 2] + (k) % 2 * step)

#define PAIRS(k) ((row)(row_halves){*(loose_half *)PLACE(k), *(loose_half *)PLACE(k + 1)})
#define THIRD(k) ((f32 *)PLACE(k))[2]
#define WHOLE(k) JOINED(read4(PLACE(k)), read4(PLACE(k + 4)))
#define READ_PAIRS                                                                                           \
    vf32 p = JOINED(PAIRS(0), PAIRS(4)), q = JOINED(PAIRS(2), PAIRS(6));                                     \
    words turned = {HALVES(p, q, 0, 2, 0, 2), HALVES(p, q, 1, 3, 1, 3)}
#define FIRST(k) *(f32 *)PLACE(k)
#define READ_EVEN1 words turned = {{EACH_LANE(FIRST)}}
#define READ_EVEN2 READ_PAIRS
#define READ_EVEN3                                                                                           \
    READ_PAIRS;                                                                                              \
    turned.c = (vf32) { EACH_LANE(THIRD) }
#define READ_EVEN4                                                                                           \
    vf32 p = WHOLE(0), q = WHOLE(1), r = WHOLE(2), s = WHOLE(3);                                             \
    TURNED(p, q, r, s)
#define DEFINE_READ_EVEN_ROWS(count)                                                                         \
    INLINE words read_even_rows##count(char *base, i64 step) {                                               \
        FIND_PLACES;                                                                                         \
        READ_EVEN##count;                                                                                    \
        return turned;                                                                                       \
    }

#define PUT_PAIRS(k, v)                                                                                      \
    *(loose_half *)PLACE(k) = ((row_halves)v)[0], *(loose_half *)PLACE(k + 1) = ((row_halves)v)[1]
#define PUT_EVEN2(h) PUT_PAIRS(4 * h, HALF(first, h)), PUT_PAIRS(4 * h + 2, HALF(second, h))
#define PUT_THIRD(h, k) THIRD(4 * h + k) = HALF(r, h)[k]
#define PUT_EVEN3(h) PUT_EVEN2(h), PUT_THIRD(h, 0), PUT_THIRD(h, 1), PUT_THIRD(h, 2), PUT_THIRD(h, 3)
#define PUT_WHOLE(h, k, v) write4(PLACE(4 * h + k), HALF(turned.v, h))
#define PUT_EVEN4(h) PUT_WHOLE(h, 0, a), PUT_WHOLE(h, 1, b), PUT_WHOLE(h, 2, c), PUT_WHOLE(h, 3, d)
#define DEFINE_STORE_EVEN_ROWS(count)                                                                        \
    INLINE void store_even_rows##count(char *base, i64 step, vf32 p, vf32 q, vf32 r, vf32 s) {               \
        FIND_PLACES;                                                                                         \
        vf32 first = ZIP(p, q, 0), second = ZIP(p, q, 2);                                                    \
        TURNED(p, q, r, s);                                                                                  \
        FOR_HALVES(PUT_EVEN##count);                                                                         \
    }

// Four rows of three are the words xyzx yzxy zxyz.
#define THIRD_OF_PACK(k) JOINED(read4(base + 16 * k), read4(base + 48 + 16 * k))
#define DEFINE_READ_PACKED_ROWS(count)                                                                       \
    INLINE words read_packed_rows##count(char *base, i64 unused_step) {                                      \
        vf32 p = THIRD_OF_PACK(0), q = THIRD_OF_PACK(1), r = THIRD_OF_PACK(2);                               \
        vf32 xy = HALVES(q, r, 2, 3, 1, 2), yz = HALVES(p, q, 1, 2, 0, 1);                                   \
        return (words){HALVES(p, xy, 0, 3, 0, 2), HALVES(yz, xy, 0, 2, 1, 3), HALVES(yz, r, 1, 3, 0, 3)};    \
    }
#define PUT_PACK(h)                                                                                          \
    write4(base + 48 * h, HALF(first, h)), write4(base + 48 * h + 16, HALF(second, h)),                      \
        write4(base + 48 * h + 32, HALF(third, h))
#define DEFINE_STORE_PACKED_ROWS(count)                                                                      \
    INLINE void store_packed_rows##count(char *base, i64 unused_step, vf32 x, vf32 y, vf32 z, vf32 unused) { \
        vf32 xy = HALVES(x, y, 0, 2, 0, 2), yz = HALVES(y, z, 1, 3, 1, 3), zx = HALVES(z, x, 0, 2, 1, 3);    \
        vf32 first = HALVES(xy, zx, 0, 2, 0, 2), second = HALVES(yz, xy, 0, 2, 1, 3),                        \
             third = HALVES(zx, yz, 1, 3, 1, 3);                                                             \
        FOR_HALVES(PUT_PACK);                                                                                \
    }
