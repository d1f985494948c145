// The threads of an emulated block: each is a fibre that runs until it has to wait for others.
namespace emulated {

struct index {
    unsigned x, y, z;
};
enum state { READY, AT_BARRIER, IN_EXCHANGE, NAPPING, ENDED };
enum { WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 256 << 10 };

struct fibre {
    state now;
    void *stack_pointer;
    char *stack;
    unsigned mask; // of an exchange; 0 takes whichever lanes have come with the same offer
    unsigned long long offered, shown;
};

static index thread, block, block_size, grid_size;
static fibre fibres[MOST_THREADS];
static char *spare_stacks[MOST_THREADS];
static int spare_count, barrier_votes, barrier_voters;
static void *scheduler;
static void (*body)();

extern "C" __attribute__((visibility("hidden"))) void switch_stacks(void **save, void *resume);
asm(".text; .hidden switch_stacks; switch_stacks:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp;"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

static void pause(state reason, unsigned mask = 0, unsigned long long value = 0) {
    fibre &f = fibres[thread.x];
    f.now = reason, f.mask = mask, f.offered = value;
    switch_stacks(&f.stack_pointer, scheduler);
}

static void start() {
    body();
    pause(ENDED);
}

static void resume(unsigned number) {
    fibre &f = fibres[number];
    if (!f.stack) {
        f.stack = spare_count ? spare_stacks[--spare_count] : (char *)__builtin_malloc(STACK_BYTES);
        void **top = (void **)(f.stack + STACK_BYTES) - 2;
        *top = (void *)start;
        f.stack_pointer = top - 6;
    }
    thread = {number, 0, 0};
    switch_stacks(&scheduler, f.stack_pointer);
    if (f.now == ENDED) spare_stacks[spare_count++] = f.stack, f.stack = nullptr;
}

// Lets the lanes of one exchange go on, if all that it names have come or ended.
static bool release_exchange(fibre *lanes, unsigned count) {
    for (unsigned first = 0; first < count; first++) {
        if (lanes[first].now != IN_EXCHANGE) continue;
        unsigned mask = lanes[first].mask, present = 0, missing = 0;
        for (unsigned i = 0; i < count; i++) {
            if (lanes[i].now == IN_EXCHANGE && lanes[i].mask == mask &&
                (mask || lanes[i].offered == lanes[first].offered))
                present |= 1u << i;
            else if (lanes[i].now != ENDED)
                missing |= mask & 1u << i;
        }
        if (missing) continue;
        for (unsigned i = 0; i < count; i++) {
            if (present >> i & 1)
                lanes[i].now = READY, lanes[i].shown = lanes[i].offered, lanes[i].mask = present;
        }
        return true;
    }
    return false;
}

static void run_warp(unsigned first) {
    unsigned count = block_size.x - first < WARP ? block_size.x - first : WARP;
    do {
        for (unsigned i = first; i < first + count; i++) {
            if (fibres[i].now == READY) resume(i);
        }
    } while (release_exchange(fibres + first, count));
}

static bool wake_nappers() {
    bool has_nappers = false;
    for (fibre *f = fibres; f < fibres + block_size.x; f++) {
        if (f->now == NAPPING) f->now = READY, has_nappers = true;
    }
    return has_nappers;
}

// Warps take turns in changing order, so that a missing barrier shows. Returns false on a deadlock.
static bool run_block() {
    unsigned warps = (block_size.x + WARP - 1) / WARP;
    for (unsigned i = 0; i < block_size.x; i++) fibres[i].now = READY;
    for (unsigned round = block.x;; round++) {
        for (unsigned w = 0; w < warps; w++) run_warp((round % 2 ? warps - 1 - w : w) * WARP);
        if (wake_nappers()) continue;
        barrier_votes = barrier_voters = 0;
        for (unsigned i = 0; i < block_size.x; i++) {
            if (fibres[i].now == IN_EXCHANGE) return false;
            if (fibres[i].now == ENDED) continue;
            fibres[i].now = READY;
            barrier_voters++, barrier_votes += fibres[i].offered != 0;
        }
        if (!barrier_voters) return true;
    }
}

template <typename Arguments> constexpr unsigned long argument_bytes(void (*)(Arguments)) {
    return sizeof(Arguments);
}

template <auto kernel, typename Arguments>
static bool launch(void (*)(Arguments), const void *arguments, unsigned blocks, unsigned threads) {
    static const Arguments *given;
    given = (const Arguments *)arguments;
    body = [] { kernel(*given); };
    grid_size = {blocks, 1, 1}, block_size = {threads, 1, 1};
    bool has_ended = true;
    for (block = {}; has_ended && block.x < blocks; block.x++) has_ended = run_block();
    while (spare_count) __builtin_free(spare_stacks[--spare_count]);
    return has_ended;
}

} // namespace emulated

// What emulation.c looks up.
#define EMULATE(kernel)                                                                                      \
    extern "C" const unsigned long emulated_argument_bytes = emulated::argument_bytes(kernel);               \
    extern "C" bool emulated_launch(const void *arguments, unsigned blocks, unsigned threads) {              \
        return emulated::launch<kernel>(kernel, arguments, blocks, threads);                                 \
    }
