#!/usr/bin/env bats
# Expressions and params in a graph file. The arithmetic itself has unit tests.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

setup() {
    common_setup
    given <<<'nodes: {}'
}

@test "operators read like Python" {
    accepts 'params: {a: 7 // -2, b: -7 % 3, c: -2 ** 2, d: 1 << 4 | 3 ^ 1, e: 1 < 2 < 2, f: 0 or 5, g: 1 if 0 else 2,
        h: 7 / 2}' '.params == {a: -4, b: 2, c: -4, d: 18, e: 0, f: 5, g: 2, h: 3.5}'
    accepts 'params: {a: ceil(1000 / 256), b: "max(1, 9, 3)", c: log2(8) + sqrt(16) + abs(-1) + cos(0)}' \
        '.params == {a: 4, b: 9, c: 9}'
}

@test "literals" {
    accepts 'params: {a: 1_000, b: 0xff, c: 1e-5, d: 2Ki, e: 1Gi, f: true}' \
        '.params == {a: 1000, b: 255, c: 1e-5, d: 2048, e: 1073741824, f: 1}'
    means 'buffers: {x: {dtype: f32, init: [inf, -.inf, Infinity, nan, .NaN]}}' '[.inf, -.inf, .inf, .nan, .nan]'
    rejects 'params: {a: 010}' bad-value 'zero|octal'
}

@test "integers are exact over i64 and u64, and overflow is an error" {
    means 'buffers: {x: {dtype: u64, init: [2 ** 63 + (2 ** 63 - 1)]}, y: {dtype: i64, init: [-(2 ** 63)]}}' \
        18446744073709551615 -9223372036854775808
    rejects 'params: {a: 2 ** 64}' bad-value 'overflow'
    rejects 'params: {a: 1 // 0}' bad-value 'division by zero'
}

@test "where an integer is needed, a whole real serves" {
    means 'buffers: {x: {shape: 1e3}, y: {shape: 8 / 2}}' 'shape: 1000' 'shape: 4'
    rejects 'buffers: {x: {shape: 7 / 2}}' bad-value '3.5.*not a whole number'
    rejects 'buffers: {x: {shape: 4, init: 256}}' bad-value '256'
}

@test "durations have a unit" {
    given </dev/null
    means 'nodes: {a: {type: host, sleep: 500ns}, b: {type: host, sleep: 3ms}, c: {type: host, sleep: 2s}}' \
        0.5us 3000us 2000000us
    means '{params: {t: 20us, n: 3}, nodes: {a: {type: host, sleep: t}, b: {type: host, sleep: "${n}ms"}}}' 20us 3000us
    rejects 'nodes: {a: {type: host, sleep: 50}}' bad-value 'not a duration'
}

@test "params use each other in any order" {
    accepts 'params: {a: b + 1, c: 2, b: c * c}' '.params == {a: 5, b: 4, c: 2}'
    rejects 'params: {a: b + 1, b: a}' cycle 'itself'
    rejects 'params: {a: a}' cycle 'itself'
    rejects 'params: {size: 4, a: sise + 1}' unknown-name "'sise'"
    assert_stderr "did you mean 'size'"
}

@test "-D overrides a param, and those that use it follow" {
    graph <<<'{params: {n: 1, twice: 2 * n}, nodes: {}}'
    tool_json check graph.yaml -D n=4Ki
    assert_report '.params == {n: 4096, twice: 8192}'
    tool_json check graph.yaml -D m=4
    assert_status 2
}

@test "\$name stands for a param in a word or a path" {
    printf ab >data_2.bin
    means 'params: {T: f16, where: pinned, n: 1 + 1}
buffers: {x: {dtype: $T, shape: 1, memory: $where, init: {file: "data_${n}.bin"}}}' 'dtype: f16' pinned data_2.bin
    rejects 'buffers: {x: {dtype: $T, shape: 1}}' unknown-name "no param 'T'"
}

@test "a param that is only used as text may be any text" {
    accepts 'params: {T: unsigned long, U: __half}
modules: {m: {source: "__global__ void f(X) {}", defines: {X: $T}}}' '.params == {T: "unsigned long", U: "__half"}'
    rejects 'params: {T: 1 +}' bad-value ''
    rejects $'params: {T: __half}\nbuffers: {x: {shape: T}}' unknown-name '__half'
}

@test "a text param keeps its spelling" {
    means 'params: {std: c++17, mode: off, fast: true}
modules: {m: {source: "__global__ void f() {}", options: "--std=$std", defines: {A: $mode, B: $fast}}}' \
        '[--std=c++17, -DA=off, -DB=true]'
}

@test "a param that is sm_count is a number in a word too" {
    means 'params: {n: sm_count, k: sm_count + 0}
modules: {m: {source: "__global__ void f() {}", defines: {M: $k, N: $n}}}'
    [[ $output =~ -DM=([0-9]+) ]]
    assert_holds "-DN=${BASH_REMATCH[1]}"
}

@test "brackets get the advice to use parentheses" {
    rejects $'buffers: {x: {shape: 4}}\nexpect: {x: "x[0]"}' bad-value '' 2
    assert_stderr 'parenthes'
}

@test "only expect, conditions and print read contents" {
    rejects 'buffers: {a: {shape: 1}, b: {shape: 1, init: a(0)}}' bad-value "cannot read the buffer 'a'"
    rejects 'buffers: {a: {shape: z(0)}, z: {shape: 1}}' bad-value 'is a view'
    rejects 'setup: {a: {type: kernel, function: nop, grid: x(0)}}
buffers: {x: {shape: 1}}' bad-value 'is a view'
}
