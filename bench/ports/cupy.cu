// The workloads in CUDA C++, for cupy.py, which defines the constants. A thread has one item.

#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (blockIdx.y * blockDim.y + threadIdx.y)

__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 cross(float3 a, float3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

struct Matrix {
    float3 x, y, z; // rows
    __device__ float3 operator*(float3 v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
};

// The three quadratic weights along each axis, for a particle at `f` from node `base`.
struct Spline {
    int3 base;
    float3 f;
    __device__ explicit Spline(float3 x)
        : base{int(x.x - 0.5f), int(x.y - 0.5f), int(x.z - 0.5f)},
          f{x.x - float(base.x), x.y - float(base.y), x.z - float(base.z)} {}
    __device__ static float along(int n, float f) {
        float d = f - (n == 0 ? 1.5f : n == 1 ? 1.0f : 0.5f);
        return n == 1 ? 0.75f - d * d : 0.5f * d * d;
    }
    __device__ float weight(int n) const {
        return along(n / 9, f.x) * along(n / 3 % 3, f.y) * along(n % 3, f.z);
    }
    __device__ float3 offset(int n) const { return make_float3(n / 9, n / 3 % 3, n % 3) - f; }
    __device__ int node(int n, int height, int depth) const {
        return ((base.x + n / 9) * height + base.y + n / 3 % 3) * depth + base.z + n % 3;
    }
};

extern "C" {

__global__ void multiply(int count, const float *a, const float *b, float *out) {
    if (int i = ITEM; i < count) out[i] = a[i] * b[i];
}

__global__ void blend(int count, const float4 *a, const float4 *b, float4 *out) {
    int i = ITEM;
    if (i >= count) return;
    float4 p = a[i], q = b[i];
    out[i] = {p.x + SHARE * (q.x - p.x), p.y + SHARE * (q.y - p.y), p.z + SHARE * (q.z - p.z),
              p.w + SHARE * (q.w - p.w)};
}

__global__ void ripple(int rows, int columns, const float *__restrict__ before, const float *__restrict__ now,
                       float *after) {
    int i = ROW, j = ITEM, at = i * columns + j;
    if (i >= rows || j >= columns) return;
    float around = now[max(i - 1, 0) * columns + j] + now[min(i + 1, rows - 1) * columns + j] +
                   now[i * columns + max(j - 1, 0)] + now[i * columns + min(j + 1, columns - 1)];
    after[at] = 2 * now[at] - before[at] + COURANT * (around - 4 * now[at]);
}

__global__ void trace(int rows, int columns, float *depth) {
    int i = ROW, j = ITEM;
    if (i >= rows || j >= columns) return;
    float3 ray = {float(i) / rows, float(j) / columns, 1};
    ray = ray * (1 / sqrtf(dot(ray, ray)));
    float t = 0;
    for (int step = 0; step < MARCH_STEPS; step++) {
        float3 p = ray * t;
        float distance =
            0.3f * (sinf(p.x) * cosf(p.y) + sinf(p.y) * cosf(p.z) + sinf(p.z) * cosf(p.x) + 1.2f);
        if (distance < MARCH_HIT) break;
        t += distance;
    }
    depth[i * columns + j] = t;
}

__global__ void attract(int count, const float4 *__restrict__ bodies, float3 *pull) {
    int i = ITEM;
    if (i >= count) return;
    float4 own = bodies[i];
    float3 total = {};
    for (int j = 0; j < count; j++) {
        float4 other = bodies[j];
        float3 d = {other.x - own.x, other.y - own.y, other.z - own.z};
        float square = dot(d, d) + SOFTENING;
        total = total + d * (other.w / (square * sqrtf(square)));
    }
    pull[i] = total;
}

__global__ void deposit(int count, const float2 *points, float *density) {
    if (ITEM >= count) return;
    float2 p = points[ITEM];
    float x = p.x * (DENSITY_SIDE - 2), y = p.y * (DENSITY_SIDE - 2), fx = x - int(x), fy = y - int(y);
    float *cell = density + int(x) * DENSITY_SIDE + int(y);
    atomicAdd(cell, (1 - fx) * (1 - fy));
    atomicAdd(cell + 1, (1 - fx) * fy);
    atomicAdd(cell + DENSITY_SIDE, fx * (1 - fy));
    atomicAdd(cell + DENSITY_SIDE + 1, fx * fy);
}

__global__ void to_grid(int count, int height, int depth, const float3 *x, const float3 *v,
                        const Matrix *affine, const Matrix *strain, float4 *grid) {
    int p = ITEM;
    if (p >= count) return;
    Spline spline(x[p]);
    Matrix s = strain[p], c = affine[p];
    float diagonal = MPM_LAMBDA * logf(dot(s.x, cross(s.y, s.z))) - MPM_MU, scale = 4 * MPM_DT;
    Matrix spread = {c.x - (s * s.x * MPM_MU + float3{diagonal, 0, 0}) * scale,
                     c.y - (s * s.y * MPM_MU + float3{0, diagonal, 0}) * scale,
                     c.z - (s * s.z * MPM_MU + float3{0, 0, diagonal}) * scale};
    float3 velocity = v[p];
#pragma unroll
    for (int n = 0; n < 27; n++) {
        float weight = spline.weight(n);
        float3 m = (velocity + spread * spline.offset(n)) * weight;
        float4 *node = grid + spline.node(n, height, depth);
#if __CUDA_ARCH__ >= 900
        atomicAdd(node, float4{m.x, m.y, m.z, weight});
#else
        atomicAdd(&node->x, m.x), atomicAdd(&node->y, m.y), atomicAdd(&node->z, m.z),
            atomicAdd(&node->w, weight);
#endif
    }
}

__global__ void update(int count, int height, int depth, const float4 *grid, float3 *flow) {
    int i = ITEM;
    if (i >= count) return;
    float4 node = grid[i];
    bool moves = node.w > 0 && i / depth % height >= MPM_WALL;
    flow[i] = moves ? float3{node.x / node.w, node.y / node.w - MPM_DT, node.z / node.w} : float3{};
}

__global__ void to_particles(int count, int height, int depth, const float3 *x,
                             const float3 *__restrict__ flow, float3 *v, Matrix *affine) {
    int p = ITEM;
    if (p >= count) return;
    Spline spline(x[p]);
    float3 velocity = {};
    Matrix m = {};
#pragma unroll
    for (int n = 0; n < 27; n++) {
        float3 share = flow[spline.node(n, height, depth)] * spline.weight(n), d = spline.offset(n);
        velocity = velocity + share;
        m = {m.x + d * share.x, m.y + d * share.y, m.z + d * share.z};
    }
    v[p] = velocity;
    affine[p] = {m.x * 4, m.y * 4, m.z * 4};
}

__global__ void count_cells(int count, int height, int depth, const float3 *x, int *cells, int *counts) {
    int i = ITEM;
    if (i >= count) return;
    cells[i] = (int(x[i].x) * height + int(x[i].y)) * depth + int(x[i].z);
    atomicAdd(counts + cells[i], 1);
}

// Turns the end of each cell into its first place.
__global__ void sort_by_cell(int count, const int *cells, int *first, int *order) {
    if (int i = ITEM; i < count) order[atomicSub(first + cells[i], 1) - 1] = i;
}

__global__ void find_density(int count, int height, int depth, const int *cells, const int *first,
                             const int *order, const float3 *x, float *density) {
    if (ITEM >= count) return;
    int i = order[ITEM];
    float3 own = x[i];
    float total = 0;
    for (int row = 0; row < 9; row++) {
        int cell = cells[i] + ((row / 3 - 1) * height + row % 3 - 1) * depth;
        for (int place = first[cell - 1], end = first[cell + 2]; place < end; place++) {
            float3 d = own - x[order[place]];
            float gap = fmaxf(1 - dot(d, d), 0);
            total += gap * gap * gap;
        }
    }
    density[i] = total;
}

__global__ void find_force(int count, int height, int depth, const int *cells, const int *first,
                           const int *order, const float3 *x, const float3 *v, const float *density,
                           float3 *force) {
    if (ITEM >= count) return;
    int i = order[ITEM];
    float3 own = x[i], velocity = v[i], total = {};
    float excess = density[i] - 2 * SPH_REST;
    for (int row = 0; row < 9; row++) {
        int cell = cells[i] + ((row / 3 - 1) * height + row % 3 - 1) * depth;
        for (int place = first[cell - 1], end = first[cell + 2]; place < end; place++) {
            int j = order[place];
            float3 d = own - x[j];
            if (dot(d, d) >= 1 || j == i) continue;
            float r = sqrtf(dot(d, d)), push = SPH_STIFFNESS * (excess + density[j]) * (1 - r) / r;
            total = total + (d * push + (v[j] - velocity) * SPH_VISCOSITY) * ((1 - r) / density[j]);
        }
    }
    force[i] = total;
}

__global__ void diverge(int rows, int columns, const float *u, const float *v, float *source) {
    int pitch = columns + 2, at = (ROW + 1) * pitch + ITEM + 1;
    if (ROW < rows && ITEM < columns) source[at] = u[at + pitch] - u[at] + v[at + 1] - v[at];
}

__global__ void relax(int rows, int columns, const float *p, const float *source, float *out) {
    int pitch = columns + 2, at = (ROW + 1) * pitch + ITEM + 1;
    if (ROW < rows && ITEM < columns)
        out[at] = 0.25f * (p[at - pitch] + p[at + pitch] + p[at - 1] + p[at + 1] - source[at]);
}

__global__ void project(int rows, int columns, const float *u, const float *v, const float *p, float2 *out) {
    int pitch = columns + 2, at = (ROW + 1) * pitch + ITEM + 1;
    if (ROW < rows && ITEM < columns)
        out[ROW * columns + ITEM] = {u[at] - p[at] + p[at - pitch], v[at] - p[at] + p[at - 1]};
}
}
