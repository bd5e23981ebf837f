# `export`, as far as it needs no GPU: the programs are written and built.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers
load export

@test "a graph with each kind of node and argument builds without warnings" {
    write_varied_graph
    export_and_make graph.yaml program
    [[ -x program/graph ]]
}

@test "each example's source compiles without warnings" {
    local example toolkit
    toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
    for example in "$ROOT"/graphs/*.yaml; do
        tool export "$example" -o program --force
        assert_status 0
        cc -c -Wall -Wextra -Werror -Iprogram -isystem "$toolkit/include" program/graph.c program/main.c
    done
}

@test "graph.c and its header need no other file, in C11 and from C++" {
    local toolkit
    toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
    tool export "$ROOT/graphs/saxpy.yaml" -o program
    mkdir application
    cp program/graph.[ch] application
    cd application
    cat >use.cpp <<'END'
#include "graph.h"
CUresult build(Graph *graph, CUfunction saxpy, CUdeviceptr x, CUdeviceptr y, CUdeviceptr result) {
    GraphInputs in = {};
    in.saxpy = saxpy, in.x = x, in.y = y, in.result = result;
    return graph_build(graph, &in);
}
END
    cc -std=c11 -pedantic -Wall -Wextra -Werror -fPIC -isystem "$toolkit/include" -c graph.c
    c++ -Wall -Werror -fPIC -isystem "$toolkit/include" -c use.cpp
    cc -shared -Wl,--no-undefined -o both.so graph.o use.o -L"$toolkit/lib64/stubs" -lcuda
}

@test "names and text from the file do not become code" {
    graph <<'END'
name: "*/ oops \\\n#error name ??/"
buffers: {NULL_: {shape: 4}, errno: {shape: 4}, cuMemAlloc: {shape: 4}, CUDA_VERSION: {shape: 4}, stream: {shape: 4}, class: {shape: 4}}
nodes:
  COUNT: {type: memset, to: errno, label: "a \\\n#error label"}
  a: {type: memset, to: cuMemAlloc, for: {k: 2}, allow: race, label: "??/"}
  a_0: {type: memcpy, from: CUDA_VERSION, to: stream, label: "in->class */"}
  say: {type: host, print: "\"); abort(); %s%n ??/ \\ \u00e9 \e[1m"}
updates: [{name: "\"}; $(shell touch made)\n#error update", nodes: {COUNT: {to: class}}}]
END
    export_and_make graph.yaml program
    [[ ! -e program/made ]]
[[ $(nm program/graph.o | grep -cw printf) == 0 ]]
}

@test "a large graph has its kernels in tables" {
    graph <<'END'
modules: {k: "__global__ void store(float *to, float value) { *to = value; }"}
buffers: {x: {dtype: f32, shape: 3000}}
nodes: {a: {type: kernel, function: store, for: {k: 3000}, args: [x(k), k]}}
END
    export_and_make graph.yaml program
    grep -q 'kernel_nodes(b, .*, 3000);' program/graph.c
}

@test "a mount point, which no folder can replace, is refused before the work" {
    tool export "$ROOT/graphs/saxpy.yaml" -o /proc
    assert_status 2
    assert_stderr '/proc is a mount point'
}

@test "a folder that is there is replaced only with --force" {
    mkdir program
    echo mine >program/notes
    tool export "$ROOT/graphs/saxpy.yaml" -o program
    assert_status 2
    assert_stderr 'already exists'
    [[ $(ls program) == notes ]]
    tool_json export "$ROOT/graphs/saxpy.yaml" -o program/ --force --arch sm_80
    assert_status 0
    assert_report '.export == {output: "program/", arch: "sm_80"}'
    [[ ! -e program/notes && -s program/Makefile ]]
}

@test "after an error no folder appears" {
    graph <<'END'
modules: {h: {language: c, source: "void f(void **args) { oops; }"}}
nodes: {a: {type: host, function: f}}
END
    tool export graph.yaml -o program
    assert_status 2
    assert_stderr oops
    [[ ! -e program && -z $(find . -name '.cugraphrun-*') ]]
}

@test "a graph without nodes compiles without warnings" {
    graph <<<'nodes: {}'
    tool export graph.yaml -o program
    make -s -C program CFLAGS='-O2 -Wall -Wextra -Werror'
}

# on_stub ARGS...: runs the program. A stub that was built with AddressSanitizer needs that runtime to be loaded first.
on_stub() {
    local runtime
    use_stub
    runtime=$(ldd "$PROGRAMS/stub/libcuda.so.1" | awk '/libasan/ { print $3 }')
    LD_PRELOAD=$runtime LD_BIND_NOW=1 program/graph "$@"
}

@test "the program makes as many streams as the graph is launched on, and refuses any bad option" {
    { echo 'nodes: {a: {type: empty}}' && echo 'launch:' && seq -f '- {graph: main, stream: s%g}' 1100; } | graph
    export_and_make graph.yaml program
    STUB_LOG=$PWD/calls on_stub -n 0
    [[ $(grep -cx cuStreamCreate calls) == 1101 ]]
    run on_stub -x -n 0
    assert_status 2
}

@test "the program waits for each launch of a graph that allocates before it updates the graph" {
    graph <<'END'
params: {k: 0}
nodes: {a: {type: alloc, shape: 1}, b: {type: free, buffer: a, after: a}}
launches: 3
each_launch: {params: {k: launch}, method: graph}
END
    export_and_make graph.yaml program
    STUB_LOG=$PWD/calls on_stub -n 0
    [[ $(grep -A1 -x cuGraphLaunch calls | grep -cx cuStreamSynchronize) == 3 ]]
}

@test "the program has the GPU reset a pinned buffer" {
    graph <<<'{buffers: {y: {shape: 4, memory: pinned}}, nodes: {a: {type: memset, to: y, value: 1}}}'
    export_and_make graph.yaml program
    STUB_LOG=$PWD/calls on_stub -n 50
    (($(grep -cx cuMemcpyAsync calls) >= 50))
}

@test "an item of a list is evaluated for its own index alone, and a formula that faults fails its check" {
    graph <<'END'
buffers: {x: {dtype: i32, shape: 3}, y: {dtype: i32, shape: 3}}
nodes: {}
expect: {x: [0, y(i - 1), y(i - 1)]}
updates: [{name: faulty, expect: {y: 1 // x(i)}}]
END
    export_and_make graph.yaml program
    run --separate-stderr on_stub -n 0
    assert_status 1
    assert_stdout 'graph: 1 of 1 checks passed'
    assert_stdout 'faulty: FAILED'
    assert_stderr 'y fails at i = 0: division by zero'
}
