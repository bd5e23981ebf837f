#!/usr/bin/env bats
# Arguments, against the signatures of their kernels.

load helpers
load format

setup() {
    common_setup
    given <<'EOF'
modules:
  m: |
    struct Pair { char tag; double value; };
    enum Mode { FAST, EXACT };
    enum class Step : signed char { BACK = -1 };
    __global__ void numbers(unsigned char, int, float, bool) {}
    __global__ void floats(const float *) {}
    __global__ void anything(void *) {}
    __global__ void pair(Pair) {}
    __global__ void modes(Mode, Step) {}
    __global__ void decide(cudaGraphConditionalHandle) {}
    __global__ void start(cudaGraphExec_t) {}
  h: {language: c, source: "void on_host(void **args) {}"}
buffers:
  x: {dtype: f32, shape: 4}
  wide: {dtype: f64, shape: 4}
  raw: {shape: 16}
  paged: {dtype: f32, shape: 4, memory: pageable}
graphs: {other: {nodes: {a: {type: kernel, function: nop}}}}
EOF
}

# call FUNCTION ARGS
call() {
    echo "nodes: {a: {type: kernel, function: $1, args: $2}}"
}

@test "a number is converted to the declared type, and must fit" {
    accepts "$(call numbers '[255, 1e3, 1, true]')"
    rejects "$(call numbers '[256, 0, 0, 0]')" arguments 'argument 1.*256, which does not fit'
    rejects "$(call numbers '[0, 0.5, 0, 0]')" arguments "argument 2.*'int'"
    rejects "$(call numbers '[0, 0, 1e39, 0]')" arguments 'argument 3'
    rejects "$(call numbers '[0, 0, 0, 2]')" arguments 'argument 4'
}

@test "a bool takes the words for true and false" {
    means "$(call numbers '[0, 0, 0, yes]')" 'args: [0, 0, 0, 1]'
}

@test "a wrong count shows the signature" {
    rejects "$(call floats '[x, x]')" arguments 'takes 1 argument, and is given 2'
    assert_stderr 'floats\(const float \*\)'
    rejects 'nodes: {a: {type: kernel, function: floats}}' arguments 'is given 0'
}

@test "an enum takes a plain number" {
    accepts "$(call modes '[1, -1]')"
    rejects "$(call modes '[1, 128]')" arguments 'argument 2.*does not fit'
}

@test "a pointer takes a view of its dtype, or null" {
    means "$(call floats 'x(1..)')" 'args: [x(1..4)]'
    means "$(call floats '[null]')" 'args: [null]'
    means "$(call floats '["null"]')" 'args: [null]'
    accepts "$(call floats 'raw(4..)')"
    accepts "$(call anything wide)"
    rejects "$(call floats wide)" arguments 'holds f64'
    rejects "$(call floats 0)" arguments 'is given a number'
    rejects "$(call floats 'raw(1..)')" arguments 'not aligned'
    rejects "$(call floats paged)" arguments 'pageable'
    rejects "$(call numbers '[0, x(0), 0, 0]')" arguments 'is given an address'
}

@test "a struct's list is held against its fields, and its numbers need a type only where those are not known" {
    means "$(call pair '{struct: [i8(1), f64(0.5)]}')" '{struct: [i8(1), f64(0.5)]}'
    rejects "$(call pair '{struct: [i8(1), f32(0.5)]}')" arguments "takes 'double', and is given a number of the type f32"
    means "$(call pair '{struct: [1, 0.5]}')" '{struct: [1, 0.5]}'
    rejects "$(call numbers '[0, {struct: [1]}, 0, 0]')" arguments 'cannot be known'
    rejects "$(call pair '{struct: [i8(200), f64(0)]}')" bad-value '200'
    rejects "$(call pair '{fields: []}')" unknown-key "'fields'"
}

@test "fields without 'struct' give one error, which shows the form" {
    rejects "$(call pair '{tag: 1, value: 0.5, tile: 2}')" unknown-key "'tag'"
    assert_report '.diagnostics[0].help | contains("{struct: {tag: ")'
    rejects "$(call pair '{size: 1, offset: 2}')" missing-key "'struct'"
    assert_report '.diagnostics[0].help | contains("{struct: {size: ")'
    rejects "$(call pair '{strcut: [1, 0.5]}')" unknown-key "'strcut'"
    assert_report '.diagnostics[0].help | contains("did you mean")'
}

@test "bytes stand for anything of their size" {
    means "$(call numbers '[{bytes: FF}, {bytes: "01 00 0000"}, 0, 0]')" '{bytes: ff}, {bytes: 01 00 00 00}'
    rejects "$(call pair '{bytes: "01"}')" arguments 'is given 1 byte'
    rejects "$(call pair '{bytes: "1 2"}')" bad-value 'two hexadecimal digits'
}

@test "a conditional with a constant is its handle, beside it and inside it" {
    means 'nodes: {a: {type: kernel, function: decide, args: c}, c: {type: conditional, while: 1, after: a,
        body: {b: {type: kernel, function: decide, args: c}}}}' 'args: [c]' 'args: [c]'
    rejects 'nodes: {a: {type: kernel, function: decide, args: c}, c: {type: conditional, if: x(0), then: {}}}' \
        arguments 'its condition reads buffers'
    rejects 'nodes: {a: {type: kernel, function: floats, args: c}, c: {type: conditional, if: 1, then: {}}}' \
        arguments 'handle'
}

@test "a name from graphs is its executable graph" {
    means "$(call start other)" 'args: [other]'
    rejects "$(call floats other)" arguments 'is given a graph'
    rejects "$(call start main)" cycle 'its own handle'
}

@test "a host function takes typed numbers and what the host can reach" {
    accepts 'nodes: {a: {type: host, function: on_host, args: [paged, i32(3), null]}}'
    rejects 'nodes: {a: {type: host, function: on_host, args: [3]}}' arguments 'cannot be known'
    rejects 'nodes: {a: {type: host, function: on_host, args: [x]}}' arguments 'device memory'
}

@test "a call that YAML split at its comma asks for quotes" {
    write_case "$(call numbers '[0, min(1, 2), 0, 0]')"
    tool check graph.yaml
    assert_status 2
    assert_stderr 'quot'
}

@test "a fixed address counts in the alignment of a pointer" {
    given <<<'modules: {m: "__global__ void f(float *) {}"}
buffers: {x: {shape: 16, address: 0x7000000002}}'
    rejects 'nodes: {a: {type: kernel, function: f, args: x}}' arguments 'not aligned'
    accepts 'nodes: {a: {type: kernel, function: f, args: x(2..)}}'
}
