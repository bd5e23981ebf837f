# The kernels of an ordinary program: a template with a type that main() never uses, a static kernel, and a struct.
name: cumulative histogram
params: {n: 64Ki, bins: 16}
modules: {program: histogram.cu}
buffers:
  values: {dtype: f32, shape: n, init: i * i % 1024}
  counts: {dtype: u32, shape: bins}
  totals: {dtype: u32, shape: bins}
nodes:
  count:
    type: kernel
    function: count<float>
    grid: sm_count
    block: 256
    args: [values, n, {struct: {counts: counts, number: bins, range: {low: 0, high: 1024}}}]
  accumulate: {type: kernel, function: accumulate, block: bins, args: [counts, totals], after: count}
expect:
  totals: sum(1 for j in range(n) if values(j) < (i + 1) * 1024 / bins)
