# Writes graph.yaml, a chain of `count` random kernels, and wanted.json, which has the views that each reads and writes.
# A kernel makes one access for each thread to each of some buffers. `same` is only ever given the value that it has.
function below(limit) {
    seed = (seed * 16807) % 2147483647
    return int(seed / 7) % limit
}

function add_view(side, name, first, size) {
    views[side] = views[side] sprintf(",\"%s(%d..%d)\"", name, first, first + size)
    bytes[side] += size
}

function add_access(name, sides, width, statement,    stride, first, side, t) {
    if (below(3) == 0)
        return
    stride = below(2) ? 1 : 2 + below(40)
    first = below(16384 / width - threads * stride) * width
    body = body sprintf("{ using T = %s; T *p = (T *)(%s + %d) + threadIdx.x * %d; %s; } ", TYPES[width], name, first, stride, statement)
    for (side in views)
        for (t = 0; index(sides, side) && t < (stride == 1 ? 1 : threads); t++)
            add_view(side, name, first + t * stride * width, stride == 1 ? threads * width : width)
}

BEGIN {
    TYPES[1] = "unsigned char"; TYPES[2] = "unsigned short"; TYPES[4] = "unsigned"
    TYPES[8] = "unsigned long long"; TYPES[16] = "uint4"
    print "buffers:" >"graph.yaml"
    split("loaded copied stored same updated sums", names)
    for (i = 1; i <= 6; i++)
        printf "  %s: {dtype: u8, shape: 16384, init: %s}\n", names[i], names[i] == "same" ? 7 : "i % 251" >"graph.yaml"
    print "modules:\n  m: |" >"graph.yaml"
    print "    template <class T> __device__ char sum(T x) { char b[sizeof x], s = 0; memcpy(b, &x, sizeof x); for (char c : b) s += c; return s; }" >"graph.yaml"
    print "    template <class T> __device__ T all(int byte) { T x; memset(&x, byte, sizeof x); return x; }" >"graph.yaml"
    for (k = 0; k < count; k++) {
        threads = 1 + below(16)
        body = views["r"] = views["w"] = ""
        bytes["r"] = bytes["w"] = 0
        add_access("loaded", "r", 2 ^ below(5), "s += sum(*p)")
        add_access("copied", "r", 2 ^ (2 + below(3)), "__shared__ T near[16]; asm volatile(\"cp.async.ca.shared.global [%0], [%1], %2; cp.async.wait_all;\" :: \"r\"((unsigned)__cvta_generic_to_shared(near + threadIdx.x)), \"l\"(p), \"n\"(sizeof(T)) : \"memory\"); s += sum(near[threadIdx.x])")
        add_access("stored", "w", 2 ^ below(5), "*p = all<T>(s)")
        add_access("same", "w", 2 ^ below(5), "*p = all<T>(7)")
        add_access("updated", "rw", 2 ^ (2 + below(2)), below(2) ? "atomicAdd(p, (T)s % 2)" : "s += atomicExch(p, (T)s)")
        add_view("w", "sums", k * 16, threads)
        printf "    __global__ void k%d(char *loaded, char *copied, char *stored, char *same, char *updated, char *sums) { char s = %d; %ssums[%d + threadIdx.x] = s; }\n", k, below(100), body, k * 16 >"graph.yaml"
        nodes = nodes sprintf("  k%d: {type: kernel, function: k%d, block: %d, args: [loaded, copied, stored, same, updated, sums]%s}\n", k, k, threads, k ? ", after: k" (k - 1) : "")
        printf "{\"node\": \"k%d\", \"reads\": [%s], \"writes\": [%s], \"read_bytes\": %d, \"written_bytes\": %d}\n", k, substr(views["r"], 2), substr(views["w"], 2), bytes["r"], bytes["w"] >"wanted.json"
    }
    printf "nodes:\n%s", nodes >"graph.yaml"
}
