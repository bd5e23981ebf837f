# Shared by the tests of the analysis, after `load helpers`. Lines count from 0 here, so that the first node
# under `nodes:` is on line 1.
# shellcheck disable=SC2016 # these are jq's variables

# check_graph [OPTION...] <<EOF: checks a graph, with some kernels and buffers added after it.
check_graph() {
    cat - >graph.yaml
    cat >>graph.yaml <<'EOF'
modules:
  k: |
    __global__ void put(void *to) {}
    __global__ void copy(const void *from, void *to) {}
    __global__ void set(cudaGraphConditionalHandle h) { cudaGraphSetConditional(h, 0); }
    __global__ void fire(cudaGraphExec_t g) { cudaGraphLaunch(g, cudaStreamGraphFireAndForget); }
    __global__ void follow(const void *from, void *to) { cudaGridDependencySynchronize(); }
    __device__ int counter;
    __global__ void bump() { counter++; }
buffers:
  v: {dtype: i32, shape: 8}
  w: {dtype: i32, shape: 8, init: i}
  img: {dtype: i32, shape: [8, 8]}
  big: {dtype: i32, shape: 40000}
  flag: {dtype: u32, shape: 2}
  raw: {shape: 16, init: 1}
  global: {dtype: i32, shape: 1, symbol: counter}
  pinned: {dtype: i32, shape: 8, memory: pinned}
  pageable: {dtype: i32, shape: 8, memory: pageable}
  managed: {dtype: i32, shape: 8, memory: managed}
EOF
    tool_json check graph.yaml "$@"
}

# assert_found 'CODE:LINE ...': these are all the diagnostics, in the order of their lines.
assert_found() {
    assert_report '.diagnostics | sort_by(.line, .code) | map("\(.code):\(.line - 1)") | join(" ") == $all' --arg all "$1"
}

# assert_only CODE LINE REGEX: there is one diagnostic, with a message that matches.
assert_only() {
    assert_found "$1:$2"
    assert_diagnostic "$1" $(($2 + 1)) "$3"
}

assert_clean() {
    assert_status 0
    assert_found ''
}
