#!/usr/bin/env bats
# `buffers`, views, `expect` and `save`.

load helpers
load format

setup() {
    common_setup
    given <<<'nodes: {}'
}

with_image() {
    given <<<$'buffers: {img: {dtype: i32, shape: [4, 8]}, v: {dtype: f32, shape: 4}}\nnodes: {}'
}

@test "dtype, shape and memory, and their defaults" {
    means 'buffers: {a: {shape: 3}, b: {dtype: bfloat16, shape: [2, 3], memory: managed}}' \
        'a: {dtype: u8, shape: 3}' 'b: {dtype: bf16, shape: [2, 3], memory: managed}'
    rejects 'buffers: {a: {dtype: f32}}' missing-key "needs a 'shape'"
    rejects 'buffers: {a: {shape: 0}}' bad-value 'at least 1'
    rejects 'buffers: {a: {shape: [1, 1, 1, 1, 1, 1, 1, 1, 1]}}' bad-value '1 to 8 dimensions'
    rejects 'buffers: {a: {shape: 1, memory: host}}' bad-value "'host'"
}

@test "a list gives its shape" {
    means 'buffers: {a: {init: [[1, 2, 3], [4, 5, 6]]}}' 'shape: [2, 3], init: [1, 2, 3, 4, 5, 6]'
    means 'buffers: {a: {init: [[0, 0], &row [1, 2], [3, 4], *row]}}' '[0, 0, 1, 2, 3, 4, 1, 2]'
    rejects 'buffers: {a: {shape: 4, init: [1, 2, 3]}}' bad-value "3 elements, and 'a' has 4"
    rejects 'buffers: {a: {init: [[1, 2], [3]]}}' bad-value 'a list of 2'
    rejects 'buffers: {a: {shape: [3, 2], init: [[1, 2, 3], [4, 5, 6]]}}' bad-value 'shape \[2, 3\]'
}

@test "a .npy file gives its shape and dtype" {
    require_python numpy
    python -c 'import numpy; numpy.save("a.npy", numpy.zeros((2, 3), "int16"))'
    means 'buffers: {a: {init: {file: a.npy}}}' 'dtype: i16, shape: [2, 3]'
    rejects 'buffers: {a: {dtype: f16, init: {file: a.npy}}}' file 'holds i16'
    rejects 'buffers: {a: {shape: 7, init: {file: a.npy}}}' file '6 elements'
    rejects 'buffers: {a: {shape: 6, address: 0x7f0000000001, init: {file: a.npy}}}' bad-value 'not aligned'
}

@test "an init expression must fit at every index" {
    means 'buffers: {a: {shape: 256, init: i}}' 'init: i}'
    rejects 'buffers: {a: {shape: 257, init: i}}' bad-value '256'
    rejects 'buffers: {a: {dtype: i32, shape: 4, init: i / 2}}' bad-value '0.5'
}

@test "random data, and its defaults" {
    means 'buffers: {a: {dtype: f32, shape: 1, init: {random: uniform}}, b: {dtype: f32, shape: 1, init: {random: normal, seed: 3}}}' \
        '{random: uniform, min: 0, max: 1, seed: 0}' '{random: normal, mean: 0, std: 1, seed: 3}'
    rejects 'buffers: {a: {shape: 1, init: {random: uniform, min: 5}}}' bad-value "above its 'max'"
    rejects 'buffers: {a: {shape: 1, init: {random: uniform, max: 300}}}' bad-value '300'
    rejects 'buffers: {a: {dtype: f32, shape: 1, init: {random: normal, min: 0}}}' bad-value 'does not go with'
    rejects 'buffers: {a: {dtype: f32, shape: 1, init: {random: uniform, min: 1}}}' bad-value 'no value'
    rejects 'buffers: {a: {shape: 1, init: {seed: 1}}}' missing-key "'file' or 'random'"
}

@test "a symbol keeps its contents unless it has init" {
    given <<<$'modules: {m: {source: "__device__ int table[4]; __constant__ float gain;"}}\nnodes: {}'
    means 'buffers: {g: {dtype: f32, shape: 1, symbol: gain, init: 0}, t: {dtype: i32, shape: 4, symbol: table}}' \
        'symbol: gain, module: m, init: 0}' 'symbol: table, module: m}'
    rejects 'buffers: {t: {dtype: i32, shape: 5, symbol: table}}' bounds 'only 16'
    rejects 'buffers: {t: {shape: 1, symbol: tabel}}' unknown-name "'tabel'"
    rejects 'buffers: {t: {shape: 1, symbol: table, memory: pinned}}' bad-value 'only device memory'
}

@test "buffers at fixed addresses may not overlap" {
    means 'buffers: {a: {shape: 16, address: 0x7f0000000000}}' 'address: 0x7f0000000000'
    rejects 'buffers: {a: {shape: 17, address: 0x7f0000000000}, b: {shape: 1, address: 0x7f0000000010}}' \
        bad-value "inside 'a'"
}

@test "views" {
    with_image
    means 'expect: {img(1): 0, img(1)(2): 0, img(..2): 0, img(2..)(4..): 0, v(1..) if 0 else v(..1 + 1): 0}' \
        'img(0..2):' 'img(1):' 'img(1)(2):' 'img(2..4)(4..8):' 'v(0..2):'
    rejects 'expect: {v(4): 0}' bounds 'index 4 is outside'
    rejects 'expect: {v(-1): 0}' bounds 'index -1 is outside'
    rejects 'expect: {img(0..2)(0..9): 0}' bounds 'range 0..9'
    rejects 'expect: {v(3..2): 0}' bounds 'backwards'
    rejects 'expect: {v(0)(0): 0}' bounds '1 dimension'
    rejects 'expect: {"img(0, 1)": 0}' bad-value 'one value'
    rejects 'expect: {3: 0}' bad-value 'not a buffer'
}

@test "an empty view is an address still, wherever it lies" {
    given <<<$'modules: {m: "__global__ void f(const int *) {}"}\nbuffers: {img: {dtype: i32, shape: [4, 8]}}'
    means 'nodes: {a: {type: kernel, function: f, args: img(4..)}, b: {type: kernel, function: f, args: img(3)(8..)},
        c: {type: kernel, function: f, args: img(1..1)(2..4)}, d: {type: kernel, function: f, args: img(4..)(8..)}}' \
        'img(4..4)' 'img(4..4)' 'img(1..1)(2..2)' 'img(4..4)'
}

@test "in expect, one index counts flat, and initial reads the data before the run" {
    with_image
    means 'expect: {v: img(9) + img(1)(2) + initial(img(i))}' 'v: img(9) + img(10) + initial(img(i))'
    rejects 'expect: {v: img(32)}' bounds 'index 32'
    rejects 'expect: {v: img}' bad-value '32 elements, and one is needed'
}

@test "expect takes an expression, a list or a mapping" {
    with_image
    head -c 16 /dev/zero >v.bin
    means 'expect: {v: {file: v.bin, rtol: 1e-3}, v(0..2): [1, 2], v(2): {equals: 1, ulp: 2, atol: 1}, v(3): {min: 0, max: i}}' \
        'v.bin, rtol: 0.001}' 'v(0..2): [1, 2]' '{equals: 1, atol: 1.0, ulp: 2}' '{min: 0, max: i}'
    rejects 'expect: {v: [1, 2]}' bad-value '2 elements'
    rejects 'expect: {v: {rtol: 1}}' missing-key "'equals' or 'file'"
    rejects 'expect: {v: {equals: 1, file: v.bin}}' bad-value 'exclude each other'
    rejects 'expect: {v: {equals: 1, atol: -1}}' bad-value '0 or more'
    rejects 'expect: {img: {file: v.bin}}' file '16 bytes'
    rejects 'expect: {v: }' bad-value 'nothing is expected'
}

@test "save may not name a path twice, or one that the file reads" {
    with_image
    means 'save: {v: v.npy, img(0): row.bin}' 'img(0): ' /row.bin 'v: ' /v.npy
    [[ ! -e v.npy ]]
    rejects 'save: {v: a.bin, img: ./a.bin}' bad-value 'twice'
    head -c 16 /dev/zero >v.bin
    rejects $'save: {v: v.bin}\nexpect: {v: {file: v.bin}}' bad-value 'overwrite'
    rejects 'save: {v: graph.yaml}' bad-value 'overwrite'
}
