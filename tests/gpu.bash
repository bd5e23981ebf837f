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
