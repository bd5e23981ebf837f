# A Jacobi solver that loops on the GPU until it converges: one launch, and no trip to the host.
# The border rises evenly from left to right, and so does the solution.
params: {n: 32, tolerance: 1e-6, most_steps: 5000}
modules: {solver: ../kernels/jacobi.cu}
buffers:
  u: &grid
    dtype: f32
    shape: [n, n]
    init: 0 if 0 < i // n < n - 1 and 0 < i % n < n - 1 else i % n / (n - 1)
  v: *grid
  change: {dtype: f32, shape: 1}
  steps: {dtype: i32, shape: 1}
x-sweep: &sweep {type: kernel, function: sweep, threads: [n, n], block: [16, 16]}
nodes:
  solve:
    type: conditional
    do_while: change(0) > tolerance and steps(0) < most_steps
    body:
      clear: {type: memset, to: change}
      there: {<<: *sweep, args: [n, u, v, null]}
      back: {<<: *sweep, args: [n, v, u, change], after: [there, clear]}
      count: {type: kernel, function: count, args: steps}
expect:
  u: {equals: i % n / (n - 1), atol: 1e-3}
  steps: {min: 2, max: most_steps - 1}
