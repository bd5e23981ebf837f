# Upload, compute and download in chunks, so that the three overlap. Two slots on the GPU take turns.
# Try: cugraphrun graphs/pipeline.yaml --sweep chunks=1:32:x2
params: {n: 16Mi, chunks: 8, size: n // chunks}
modules:
  work: |
    __global__ void square(int n, float *x) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) x[i] *= x[i];
    }
buffers:
  input: {dtype: f32, shape: [chunks, size], memory: pinned, init: i % 1000}
  output: {dtype: f32, shape: [chunks, size], memory: pinned}
  slot: {dtype: f32, shape: [2, size]}
nodes:
  upload:
    type: memcpy
    for: {k: chunks}
    from: input(k)
    to: slot(k % 2)
    after:
      - upload(k - 1) if k > 0
      - download(k - 2) if k > 1 # without this edge, `check` reports a race on the slot
  compute: {type: kernel, for: {k: chunks}, function: square, threads: size, args: [size, slot(k % 2)], after: upload(k)}
  download: {type: memcpy, for: {k: chunks}, from: slot(k % 2), to: output(k), after: compute(k)}
expect:
  output: input(i) ** 2
