# Exported programs on the GPU.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers
load gpu
load export

# program_gives STATUS FILE [ARGS...]: from another working directory, and with the file gone if it is the test's own.
program_gives() {
    rm -rf program
    export_and_make "$2" program "${@:3}"
    rm -f graph.yaml
    run --separate-stderr timeout 60 program/graph -n 3
    assert_status "$1"
}

@test "each example passes its checks as a program" {
    local example
    for example in "$ROOT"/graphs/*.yaml; do
        echo "$example"
        tool "$example" -n 0
        ((status != 5)) || continue
        program_gives 0 "$example"
        assert_stdout 'wall_us'
    done
}

@test "each kind of node and argument works, and a host node prints for the checked run alone" {
    write_varied_graph
    program_gives 0 graph.yaml
    assert_stdout '6 of 6 checks passed'
    [[ $stderr == $'got 7 and 10.5\ngot 7 and 10.5' ]]
}

@test "pinned buffers start each run of the program with their initial data" {
    write_pinned_graph
    program_gives 0 graph.yaml
    assert_stdout '6 of 6 checks passed'
}

@test "a wrong element and an overrun fail the program" {
    graph <<'END'
params: {at: 3, value: 1}
modules: {k: "__global__ void store(float *to, int at, float value) { to[at] = value; }"}
buffers: {x: {dtype: f32, shape: 4, init: 1}}
nodes: {a: {type: kernel, function: store, args: [x, at, value]}}
expect: {x: {equals: 1, rtol: 0.001}}
END
    cp graph.yaml kept.yaml
    program_gives 0 kept.yaml -D value=1.0005
    program_gives 1 kept.yaml -D value=1.002
    assert_stderr 'x is 1.002 at i = 3'
    program_gives 1 kept.yaml -D at=5
    assert_stderr "8 bytes past the end of 'x'"
}

@test "a program finds no finite value within an ulp of one that overflows" {
    echo '{params: {by: 1}, buffers: {x: {dtype: f16, init: [65504]}}, nodes: {a: {type: empty}},
        expect: {x: {equals: x(i) * by, ulp: 1}}}' >kept.yaml
    program_gives 0 kept.yaml
    program_gives 1 kept.yaml -D by=1e6
}

@test "updates give the results that the tool gets" {
    tool_json "$ROOT/graphs/updates.yaml" -n 0
    local results
    results=$(jq -r '.updates[].result' <<<"$output")
    program_gives 0 "$ROOT/graphs/updates.yaml"
    [[ $(sed -nE 's/.*the update gave ([a-z_]+).*/\1/p' <<<"$output") == "$results" ]]
}

@test "each method of changing the graph for each launch works" {
    local method
    for method in nodes graph reinstantiate; do
        graph <<END
params: {by: 0}
modules: {k: kernels.cu}
launches: 4
each_launch: {params: {by: 10 ** launch}, method: $method}
buffers: {x: {dtype: i32, shape: 1}}
nodes: {a: {type: kernel, function: increase, args: [x, by]}}
expect: {x: 1111}
END
        program_gives 0 graph.yaml
    done
}

@test "the rows of a large graph's table run in their order" {
    graph <<'END'
modules: {k: "__global__ void fold(unsigned *x, unsigned char by) { *x = *x / 2 + by; }"}
buffers: {x: {dtype: u32, shape: 2}}
nodes: {a: {type: kernel, function: fold, for: {k: 2048}, args: [x(1), 64 if k == 2045 else 0], after: a(k - 1) if k > 0}}
expect: {x: [0, 16]}
END
    program_gives 0 graph.yaml
}

@test "a captured PyTorch model passes its checks as a program" {
    python3 -c 'import torch' 2>/dev/null || skip "needs PyTorch"
    tool capture -o model -- python3 "$ROOT/tests/capture/planted.py" none
    assert_status 0
    program_gives 0 model/graph-0/graph.yaml
    assert_stdout '[1-9][0-9]* checks passed'
}
