// For a kernel that records its sums; see records.c. This is the sum_records of base/abi.h.
typedef struct sum_records {
    char *next, *end;
    void (*flush)(struct sum_records *self);
    void (*apply)(const char *arguments, const char *first, const char *end);
} sum_records;

INLINE void *new_record(sum_records *records, u64 size_bytes) {
    if (__builtin_expect(records->next + size_bytes > records->end, 0)) records->flush(records);
    records->next += size_bytes;
    return records->next - size_bytes;
}

// What scalar code records for each addition.
typedef struct one_sum {
    void *address;
    union {
        i8 as_i8;
        u8 as_u8;
        i16 as_i16;
        u16 as_u16;
        i32 as_i32;
        u32 as_u32;
        i64 as_i64;
        u64 as_u64;
        f32 as_f32;
        f64 as_f64;
    };
    i32 type;
} one_sum;

#define RECORD_SUM(records, name, number, to, x)                                                             \
    *(one_sum *)new_record(records, sizeof(one_sum)) = (one_sum) { to, {.as_##name = x}, number }
