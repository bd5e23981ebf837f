# For the tests of `export`.

# export_and_make FILE FOLDER [ARGS...]: the program must build without a warning.
export_and_make() {
    command -v make >/dev/null || skip "needs make"
    tool export "$1" -o "$2" "${@:3}"
    assert_status 0
    run make -j4 -C "$2" CFLAGS='-O1 -Wall -Wextra -Werror'
    assert_status 0
}

# A graph with all node types but those for semaphores, and most kinds of argument. All its checks hold.
write_varied_graph() {
    graph <<'END'
flags: [use_node_priority, auto_free_on_launch]
limits: {stack: 2048}
partitions: {few: {sms: 16}}
launches: 2
modules:
  k: |
    #include <cuda_fp16.h>
    struct Pair { char tag; const float *from; double scale; };
    __device__ int calls = 10;
    __global__ void scale(Pair pair, __half more, float *to) { to[threadIdx.x] = pair.from[threadIdx.x] * pair.scale + float(more) + pair.tag; }
    __global__ void count(int *to) { *to = ++calls; }
    __global__ void add(int *to, long long by) { *to += by >> 62; }
    __global__ void sample(cudaTextureObject_t image, float *to) { to[threadIdx.x] = tex2D<float>(image, threadIdx.x + 1, 0.5); }
  h: {language: c, source: "void twice(void **args) { **(int **)args[0] = 2 * *(int *)args[1]; }"}
buffers:
  x: {dtype: f32, shape: 8, init: {random: normal}}
  y: {dtype: f32, shape: 8}
  z: {dtype: f32, shape: 4}
  image: {dtype: f32, shape: [2, 8], memory: array, init: i}
  int: {dtype: i32, shape: 6, init: [0, 1, 2, 3, 4, 5]}
  grid: {dtype: bf16, shape: [4, 8], init: i / 3}
  flag: {dtype: u32, shape: 1}
  host: {dtype: i32, shape: 2, memory: pinned}
setup: {first: {type: memset, to: int(5), value: 50}}
nodes:
  scale: {type: kernel, function: scale, block: 8, priority: -1, args: [{struct: {tag: 3, from: x, scale: 2}}, 0.5, y]}
  sample: {type: kernel, function: sample, block: 4, args: [{texture: image, filter: linear}, z], partition: few}
  count: {type: kernel, function: count, args: int(0)}
  off: {type: memset, to: int(1), value: 99, enabled: false}
  box: {type: memset, to: grid(1..3)(2..4), value: 1.5}
  scratch: {type: alloc, dtype: i32, shape: 1}
  child: {type: graph, after: scratch, nodes: {put: {type: memset, to: scratch, value: 7}}}
  fetch: {type: memcpy, from: scratch, to: host(0), after: child}
  free: {type: free, buffer: scratch, after: fetch}
  twice: {type: host, function: twice, args: [host(1), i32(21)], after: fetch}
  say: {type: host, print: "got {host(0)} and {host(1) / 4}", after: twice}
  rest: {type: host, sleep: 20us}
  mark: {type: event_record, event: done, after: say}
  meet: {type: event_wait, event: done, after: mark}
  raise: {type: batch_mem_op, ops: [{write: flag(0), value: 4}, {wait: flag(0), geq: 4}]}
  loop: {type: conditional, while: int(2) > -5, body: {down: {type: kernel, function: add, args: [int(2), -(2 ** 63)]}}}
  pick: {type: conditional, switch: int(3) - 2, cases: [{a: {type: memset, to: int(4), value: 10}}, {b: {type: memset, to: int(4), value: 11}}]}
  end: {type: empty, after: [meet, raise, loop, pick]}
expect:
  y: {equals: 2 * x(i) + 3.5, atol: 1e-5}
  z: i + 0.5
  int: [12, 1, -6, 3, 11, 50]
  grid: 1.5 if 1 <= i // 8 < 3 and 2 <= i % 8 < 4 else initial(grid(i))
  host: [7, 42]
  flag: {min: "max(k for k in range(5))", max: 4}
END
}
