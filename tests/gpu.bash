# For bats files whose tests all run graphs on the GPU. They start with `load helpers` and `load gpu`.

setup() {
    common_setup
    require_gpu
    cp "$ROOT/tests/data/kernels.cu" .
}

# holds [ARGS...] <<EOF: the graph runs, and each of its checks holds before and after the samples.
holds() {
    graph
    tool_json -n 3 --timeout 20s graph.yaml "$@"
    assert_status 0
    assert_reports 'all(.[]; (.checks | length) > 0 and all(.checks[]; .ok))'
}

# Each run adds to pinned buffers of every kind that is reset differently, so the checks hold only if all are reset.
write_pinned_graph() {
    graph <<'END'
modules: {m: "template <class T> __global__ void add(T *x) { x[threadIdx.x] += 1; }"}
buffers:
  bytes: {dtype: u8, shape: 5, memory: pinned, init: 3}
  shorts: {dtype: i16, shape: 5, memory: pinned, init: -3}
  longs: {dtype: i64, shape: 5, memory: pinned, init: 3}
  varied: {dtype: i32, shape: 5, memory: pinned, init: i}
  placed: {dtype: i32, shape: 5, memory: pinned, init: 3, address: 0x310000000000}
  placed_varied: {dtype: i32, shape: 5, memory: pinned, init: i, address: 0x310000001000}
nodes:
  a: {type: kernel, function: add<unsigned char>, block: 5, args: bytes}
  b: {type: kernel, function: add<short>, block: 5, args: shorts}
  c: {type: kernel, function: add<long>, block: 5, args: longs}
  d: {type: kernel, function: add<int>, block: 5, args: varied}
  e: {type: kernel, function: add<int>, block: 5, args: placed}
  f: {type: kernel, function: add<int>, block: 5, args: placed_varied}
expect: {bytes: 4, shorts: -2, longs: 4, varied: initial(varied(i)) + 1, placed: 4, placed_varied: i + 1}
END
}
