# A first graph: y = a * x + y on the GPU, then a copy to the host, which is checked element by element.
params: {n: 1Mi, a: 3}
modules:
  vectors: |
    __global__ void saxpy(float a, const float *x, float *y, size_t n) {
      size_t k = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
      if (k < n) y[k] = fmaf(a, x[k], y[k]);
    }
buffers:
  x: {dtype: f32, shape: n, init: {random: uniform}}
  y: {dtype: f32, shape: n, init: i % 100}
  result: {dtype: f32, shape: n, memory: pinned}
nodes:
  compute: {type: kernel, function: saxpy, threads: n, args: [a, x, y, n]}
  download: {type: memcpy, from: y, to: result, after: compute}
expect:
  result: {equals: a * x(i) + initial(y(i)), ulp: 1}
