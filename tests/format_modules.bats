#!/usr/bin/env bats
# `modules`, and how nodes find their functions.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

@test "a string with a newline or a brace is source, and any other a path" {
    given <<<'nodes: {a: {type: kernel, function: f}}'
    echo '__global__ void f() {}' >f.cu
    means 'modules: {m: "__global__ void f() {}"}' 'source: __global__ void f() {}'
    means 'modules: {m: f.cu}' 'file: ' /f.cu
    means $'params: {stem: f}\nmodules: {m: "${stem}.cu"}' /f.cu
    rejects 'modules: {m: gone.cu}' file 'gone.cu'
    rejects 'modules: {m: f.txt}' bad-value 'what kind of module'
    cp f.cu f.txt
    means 'modules: {m: {file: f.txt, language: cuda}}' 'language: cuda'
    rejects 'modules: {m: {file: f.cu, source: x}}' bad-value "either 'file' or 'source'"
    rejects 'modules: {m: {options: [-G]}}' missing-key "either 'file' or 'source'"
}

@test "defines and options reach the compiler" {
    given <<<'nodes: {a: {type: kernel, function: f, args: [0.5, 2]}}'
    means 'modules: {m: {source: "__global__ void f(A, B) {}", defines: {B: int}, options: -DA=float}}' \
        'options: [-DA=float, -DB=int]'
    rejects 'modules: {m: {source: "__global__ void f(float, int) {}", options: [--time=x.csv]}}' bad-value 'write files'
}

@test "namespaces and templates need no extern \"C\"" {
    means 'params: {T: float}
modules: {m: "namespace ops { template <class T, int N> __global__ void swish(T) {} }"}
nodes: {a: {type: kernel, function: "ops::swish<$T, 4>", args: [0.5]}}' "'ops::swish<float, 4>'"
}

@test "a compile error points at its line in the file, and nothing follows from it" {
    rejects 'modules:
  m: |
    __global__ void f() {
      nothing();
    }
nodes: {a: {type: kernel, function: f, args: [1]}}' compile 'nothing' 4
}

@test "nop and spin need no module, and a module's own function wins" {
    accepts 'nodes: {a: {type: kernel, function: nop}, b: {type: kernel, function: spin, args: 1000}}'
    means '{modules: {m: "__global__ void nop(int) {}"}, nodes: {a: {type: kernel, function: nop, args: 1}}}' \
        'function: nop, module: m'
}

@test "module chooses between several that have the function" {
    given <<<'modules: {one: "__global__ void scale() {}", two: "__global__ void scale(int) {}"}'
    rejects 'nodes: {a: {type: kernel, function: scale}}' missing-key "'one' or in 'two'"
    accepts 'nodes: {a: {type: kernel, function: scale, module: two, args: 1}}'
    rejects 'nodes: {a: {type: kernel, function: scale, module: too}}' unknown-name "no module 'too'"
    rejects 'nodes: {a: {type: kernel, function: scael}}' unknown-name "'scael'"
    assert_stderr "did you mean 'scale'"
}

@test "check, dot and expand do not build host source" {
    graph <<<'{modules: {h: {language: c, source: "void f(void **a) {}"}}, nodes: {a: {type: host, function: f}}}'
    printf '#!/bin/sh\ntouch built\n' >cc
    chmod +x cc
    local command
    for command in check dot expand; do
        CC=$PWD/cc tool "$command" graph.yaml
        assert_status 0
    done
    [[ ! -e built ]]
}

@test "a kernel is no host function" {
    rejects '{modules: {m: "__global__ void f() {}"}, nodes: {a: {type: host, function: f}}}' \
        unknown-name "host function 'f'"
}
