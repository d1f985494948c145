// Follows prelude_rows.h where all lanes are active and their rows lie `step` bytes apart. Rows of up to
// three words move as pairs and single words, which takes fewer shuffles; rows of three with no gaps move as
// whole registers.
// The compiler would work out each multiple of a step in front of the loop, and then lack the registers for
// them.
#define HIDE(x)                                                                                              \
    ({                                                                                                       \
        if (!__builtin_constant_p(step)) __asm__("" : "+r"(x) : "r"(base));                                  \
    })
#define HIDE_PLACES(first, unused) first ? HIDE(places[first / 2]) : HIDE(step), HIDE(places[first / 2 + 1])
#define TWO_PLACES(first, unused) base + first *step, base + (first + 2) * step
#define FIND_PLACES                                                                                          \
    char *places[] = {FOR_QUARTETS(TWO_PLACES, )};                                                           \
    FOR_QUARTETS(HIDE_PLACES, )
#define PLACE(k) (places[(k) / 2] + (k) % 2 * step)

#define PAIRS(k) ((row)(row_halves){*(loose_half *)PLACE(k), *(loose_half *)PLACE(k + 1)})
#define THIRD(k) ((f32 *)PLACE(k))[2]
#define WHOLE(k) read4(PLACE(k))
#define READ_PAIRS                                                                                           \
    vf32 p = JOINED(PAIRS, 0), q = JOINED(PAIRS, 2);                                                         \
    words turned = {HALVES(p, q, 0, 2, 0, 2), HALVES(p, q, 1, 3, 1, 3)}
#define FIRST(k) *(f32 *)PLACE(k)
#define READ_EVEN1 words turned = {{EACH_LANE(FIRST)}}
#define READ_EVEN2 READ_PAIRS
#define READ_EVEN3                                                                                           \
    READ_PAIRS;                                                                                              \
    turned.c = (vf32) { EACH_LANE(THIRD) }
#define READ_EVEN4                                                                                           \
    vf32 p = JOINED(WHOLE, 0), q = JOINED(WHOLE, 1), r = JOINED(WHOLE, 2), s = JOINED(WHOLE, 3);             \
    TURNED(p, q, r, s)
#define DEFINE_READ_EVEN_ROWS(count)                                                                         \
    INLINE words read_even_rows##count(char *base, i64 step) {                                               \
        FIND_PLACES;                                                                                         \
        READ_EVEN##count;                                                                                    \
        return turned;                                                                                       \
    }

#define PUT_PAIRS(k, v)                                                                                      \
    *(loose_half *)PLACE(k) = ((row_halves)v)[0], *(loose_half *)PLACE(k + 1) = ((row_halves)v)[1]
#define PUT_EVEN2(k, unused) PUT_PAIRS(k, ROW_AT(first, k)), PUT_PAIRS(k + 2, ROW_AT(second, k))
#define PUT_THIRD(k) THIRD(k) = ROW_AT(r, k)[(k) % 4]
#define PUT_EVEN3(k, unused) PUT_EVEN2(k, ), QUARTET(k, PUT_THIRD)
#define PUT_WHOLE(k, v) write4(PLACE(k), ROW_AT(turned.v, k))
#define PUT_EVEN4(k, unused) PUT_WHOLE(k, a), PUT_WHOLE(k + 1, b), PUT_WHOLE(k + 2, c), PUT_WHOLE(k + 3, d)
#define DEFINE_STORE_EVEN_ROWS(count)                                                                        \
    INLINE void store_even_rows##count(char *base, i64 step, vf32 p, vf32 q, vf32 r, vf32 s) {               \
        FIND_PLACES;                                                                                         \
        vf32 first = ZIP(p, q, 0), second = ZIP(p, q, 2);                                                    \
        TURNED(p, q, r, s);                                                                                  \
        FOR_QUARTETS(PUT_EVEN##count, );                                                                     \
    }

// Four rows of three are the words xyzx yzxy zxyz.
#define THIRD_OF_PACK(k) read4(base + (k) / 4 * 48 + (k) % 4 * 16)
#define DEFINE_READ_PACKED_ROWS(count)                                                                       \
    INLINE words read_packed_rows##count(char *base, i64 unused_step) {                                      \
        vf32 p = JOINED(THIRD_OF_PACK, 0), q = JOINED(THIRD_OF_PACK, 1), r = JOINED(THIRD_OF_PACK, 2);       \
        vf32 xy = HALVES(q, r, 2, 3, 1, 2), yz = HALVES(p, q, 1, 2, 0, 1);                                   \
        return (words){HALVES(p, xy, 0, 3, 0, 2), HALVES(yz, xy, 0, 2, 1, 3), HALVES(yz, r, 1, 3, 0, 3)};    \
    }
#define PUT_PACK(k, unused)                                                                                  \
    write4(base + 12 * k, ROW_AT(first, k)), write4(base + 12 * k + 16, ROW_AT(second, k)),                  \
        write4(base + 12 * k + 32, ROW_AT(third, k))
#define DEFINE_STORE_PACKED_ROWS(count)                                                                      \
    INLINE void store_packed_rows##count(char *base, i64 unused_step, vf32 x, vf32 y, vf32 z, vf32 unused) { \
        vf32 xy = HALVES(x, y, 0, 2, 0, 2), yz = HALVES(y, z, 1, 3, 1, 3), zx = HALVES(z, x, 0, 2, 1, 3);    \
        vf32 first = HALVES(xy, zx, 0, 2, 0, 2), second = HALVES(yz, xy, 0, 2, 1, 3),                        \
             third = HALVES(zx, yz, 1, 3, 1, 3);                                                             \
        FOR_QUARTETS(PUT_PACK, );                                                                            \
    }
