version: 1
name: version 1
params: {n: 8, pos: 0, T: float}
modules:
  scaling:
    language: cuda
    defines: {FACTOR: 2}
    options: [-std=c++17]
    source: |
      __device__ int calls = 5;
      struct Shift { int by; double unused; };
      template <typename T> __global__ void scale(const T *x, T *y, Shift shift) {
        y[threadIdx.x] = FACTOR * x[threadIdx.x] + shift.by;
      }
      __global__ void add(int *to, int by) { *to += by; }
  host: {language: c, source: "void set(void **args) { **(int **)args[0] = *(int *)args[1]; }"}
buffers:
  x: {dtype: float32, shape: n, init: i}
  y: {dtype: f32, shape: [2, n]}
  dice: {dtype: u8, shape: 8, init: {random: uniform, min: 1, max: 6, seed: 3}}
  noise: {dtype: f32, shape: 64, memory: managed, init: {random: normal, mean: 10, std: 0.1}}
  calls: {dtype: i32, shape: 1, symbol: calls, module: scaling}
  counts: {dtype: i32, init: [0, 0, 0, 0]}
  flag: {dtype: u32, shape: 1}
  seen: {dtype: i32, shape: 2, memory: pinned}
semaphores: {frame: {signal: 1, wait: 2}}
setup: {ones: {type: memset, to: counts(3), value: 1}}
x-add: &add {type: kernel, function: add}
graphs:
  bump: {nodes: {a: {<<: *add, args: [target, 1]}}}
  early: {nodes: {begin: {type: event_record}}, flags: [upload]}
nodes:
  wait: {type: event_wait, event: begin}
  acquire: {type: semaphore_wait, values: {frame: 1}, after: wait}
  row:
    type: kernel
    for: {k: 2}
    function: scale<$T>
    block: n
    args: [x, y(k), {struct: [i32(k), f64(0)]}]
    after: [acquire, row(k - 1) if k > 0]
  child: {type: graph, use: bump, let: {target: calls}, ownership: clone}
  never: {type: memset, to: x, when: n > 100}
  off: {<<: *add, args: [counts(0), 100], enabled: false}
  loop: {type: conditional, while: counts(0) < 3 * (pos + 1), body: {a: {<<: *add, args: [counts(0), 1]}}, after: off}
  pick: {type: conditional, switch: 1, cases: [{}, {a: {<<: *add, args: [counts(1), 2]}}]}
  own: {type: alloc, dtype: i32, shape: 1}
  drop: {type: free, buffer: own, after: own}
  raise: {type: batch_mem_op, ops: [{write: flag(0), value: 7}, {barrier: sys}, {wait: flag(0), eq: 7}]}
  note: {type: host, function: set, args: [seen(pos), i32(pos + 1)]}
  copy: {type: memcpy, from: counts(3), to: counts(2)}
  join: {type: empty, after: [row, child, loop, pick, drop, raise, note, copy]}
  release: {type: semaphore_signal, values: {frame: 2}, after: join}
  end: {type: event_record, after: release}
flags: [CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD]
launch: [{graph: early, stream: side}, main]
launches: 2
each_launch: {params: {pos: launch}, method: nodes}
spans: {all: [begin, end]}
expect:
  y: {equals: 2 * x(i % n) + i // n, ulp: 1}
  dice: [1, 5, 3, 3, 5, 1, 5, 5]
  noise: {min: 9, max: 11}
  calls: initial(calls(0)) + 2
  counts: [6, 4, 1, 1]
  flag: 7
  seen: [1, 2]
updates:
  - {name: wider, params: {n: 16}, result: success}
  - {name: one more, nodes: {extra: {type: empty}}, result: topology_changed, on_failure: keep}
