# What a live executable graph takes, and what it refuses. Each step is a patch on the file as the last one left it.
# `cugraphrun check` predicts and explains every result without a GPU; see cugraphrun-updates(7).
name: updates
params: {n: 1000, a: 2, columns: 16}

modules:
  blas: |
    __global__ void scale(int n, float a, const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = a * x[i];
    }
    __global__ void shift(int n, float a, const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = a + x[i];
    }

buffers:
  x: {dtype: f32, shape: n, init: i % 100}
  y: {dtype: f32, shape: n}
  out: {dtype: f32, shape: n, memory: pinned}
  image: {dtype: i32, shape: [4, 64]}

nodes:
  compute: {type: kernel, function: scale, threads: n, args: [n, a, x, y]}
  fill: {type: memset, to: image(..)(..columns), value: 7}
  fetch: {type: memcpy, from: y, to: out, after: [compute, fill]}

expect:
  out: a * x(i)
  image: 7 if i % 64 < columns else 0

updates:
  - {name: another argument, params: {a: 3}, result: success}
  - {name: the same with one call, params: {a: 4}, method: nodes, result: success}
  - {name: larger buffers, params: {n: 1Mi}, result: success}
  - name: another function
    nodes: {compute: {function: shift}}
    expect: {out: a + x(i)}
    result: success

  # After these the old graph goes on.
  - name: a cooperative kernel
    nodes: {compute: {cooperative: true, threads: 1024}}
    result: attributes_changed
    on_failure: keep
  - name: the same edges in another order
    nodes: {fetch: {after: [fill, compute]}}
    result: node_type_changed
    on_failure: keep

  # After these the new graph is instantiated.
  - {name: a wider rectangle, params: {columns: 32}, result: parameters_changed}
  - {name: one more node, nodes: {done: {type: empty, after: fetch}}, result: topology_changed}

  # Switching a node off needs no new topology.
  - {name: no fill, nodes: {fill: {enabled: false}}, expect: {image: 0}, result: success}
