#!/usr/bin/env bats
# The rules for a whole graph file.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

@test "only nodes is required, and it may be empty" {
    accepts 'nodes: {}' '.graph.nodes == 0'
    rejects 'name: lonely' missing-key "needs 'nodes'"
    rejects 'nodes:' missing-key "needs 'nodes'"
    rejects '[a, b]' bad-value 'must be a mapping'
}

@test "version is 1" {
    accepts '{version: 1, name: "a: b", nodes: {}}' '.name == "a: b"'
    rejects '{version: 2, knots: {}}' bad-value 'version 2'
}

@test "an unknown key is an error, with the key that was meant" {
    given <<<'nodes: {}'
    rejects 'bufers: {}' unknown-key "'bufers'"
    assert_stderr "did you mean 'buffers'"
    rejects 'buffers: {x: {shape: 1, colour: }}' unknown-key "'colour'"
    rejects 'buffers: {x: {shape: 1, x-note: 1}}' unknown-key "'x-note'"
}

@test "the tail of a value that YAML split asks for quotes" {
    given <<<'nodes: {}'
    rejects 'buffers: {x: {shape: 1,000}}' unknown-key 'quote'
    local text
    for text in 'buffers: {x: {shape: min(4, 5)}}' 'params: {n: min(4, 5)}' 'setup: {a: {type: kernel, function: f<int, 4>}}'; do
        write_case "$text"
        tool_json check graph.yaml
        assert_diagnostic unknown-key 1 quote
    done
}

@test "a duplicate key, a second document and a foreign tag are errors" {
    rejects 'nodes: {a: {type: empty}, a: {type: empty}}' duplicate-key "'a'"
    rejects $'nodes: {}\n---\nnodes: {}' syntax 'second document' 2
    rejects 'nodes: {a: !kernel {type: empty}}' syntax 'unknown tag'
    accepts 'nodes: !!map {a: {type: !!str empty}}'
}

@test "anchors, aliases and merge keys work, with x- keys to hold them" {
    means '{x-base: &k {type: kernel, function: nop, grid: 4}, nodes: {a: *k, b: {<<: *k, grid: 5}}}' \
        'a: {type: kernel, function: nop, grid: 4}' 'b: {type: kernel, function: nop, grid: 5}'
}

@test "a known key whose value is null is absent" {
    means '{params: , flags: ~, buffers: {x: {shape: 2, dtype: null}}, nodes: {a: {type: empty, after: , for: ~}}}' \
        'x: {dtype: u8, shape: 2}' 'a: {type: empty}'
}

@test "a scalar is read by its field, not by YAML's guess" {
    means '{params: {n: 2, on: 3}, buffers: {y: {shape: n}, no: {dtype: f32, shape: on, init: 1e-5}}, nodes: {}}' \
        '"no": {dtype: f32, shape: 3, init: 1e-05}' 'y: {dtype: u8, shape: 2}'
    means "{buffers: {x: {shape: '4', init: \"0x10\"}}, nodes: {}}" 'shape: 4, init: 16'
}

@test "booleans are true/false, yes/no, on/off or an expression" {
    local word
    for word in true yes On '2 > 1'; do
        accepts "nodes: {a: {type: empty, when: $word}}" '.graph.nodes == 1'
    done
    for word in False NO off 'not 3'; do
        accepts "nodes: {a: {type: empty, when: $word}}" '.graph.nodes == 0'
    done
    rejects 'nodes: {a: {type: empty, when: maybe}}' unknown-name "'maybe'"
}

@test "a param may be a boolean in any of those spellings" {
    given <<<'nodes: {a: {type: empty, when: fused}}'
    accepts 'params: {fused: yes}' '.graph.nodes == 1'
    accepts 'params: {fused: off}' '.graph.nodes == 0'
}

@test "one item may stand for a list" {
    means '{flags: upload, launch: main, nodes: {a: {type: kernel, function: spin, args: 5}, b: {type: empty, after: a}}}' \
        'args: [5]' 'after: [a]' 'flags: [upload]'
}

@test "words ignore case and take - for _, and CUDA's names work" {
    means '{flags: [CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD, Auto-Free-On-Launch], nodes: {
        a: {type: CU_GRAPH_NODE_TYPE_MEM_ALLOC, shape: 1, dtype: Float32},
        b: {type: cudaGraphNodeTypeMemAlloc, shape: 1}, c: {type: EVENT-RECORD}},
        updates: {result: CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, nodes: {d: {type: empty}}}}' \
        'a: {type: alloc, dtype: f32' 'b: {type: alloc' 'c: {type: event_record' \
        'flags: [auto_free_on_launch, upload]' 'result: topology_changed'
    rejects 'nodes: {a: {type: kernal}}' bad-value "'kernal'"
    assert_stderr "did you mean 'kernel'"
}

@test "names are C identifiers" {
    rejects 'nodes: {my-node: {type: empty}}' bad-value 'cannot name a node'
    rejects '{nodes: {}, buffers: {2x: {shape: 1}}}' bad-value 'cannot name a buffer'
    rejects '{nodes: {}, params: {if: 1}}' bad-value 'cannot name a param'
}

@test "params, buffers, graphs, and alloc and conditional nodes share a namespace" {
    rejects '{params: {x: 1}, buffers: {x: {shape: 1}}, nodes: {}}' duplicate-key 'already names a param'
    rejects '{params: {x: 1}, graphs: {x: {nodes: {}}}, nodes: {}}' duplicate-key 'already names a param'
    rejects '{buffers: {x: {shape: 1}}, nodes: {x: {type: alloc, shape: 1}}}' duplicate-key 'already names a buffer'
    rejects 'nodes: {c: {type: conditional, if: 1, then: {c: {type: conditional, if: 1, then: {}}}}}' \
        duplicate-key 'already names'
    accepts '{params: {n: 1}, buffers: {x: {shape: 1}}, nodes: {n: {type: empty}, x: {type: memset, to: x}}}'
}

@test "main is a name like any other for a param or a buffer" {
    means '{buffers: {main: {shape: 1}}, launch: [main], launches: 2, nodes: {a: {type: memset, to: main}}}' 'to: main'
    rejects '{graphs: {main: {nodes: {}}}, nodes: {}}' duplicate-key "'main'"
}

@test "indexes and let names shadow those, and any name shadows a built-in" {
    means '{params: {k: 9, min: 4, nan: 5}, nodes: {a: {type: kernel, function: spin, for: {k: 1}, let: {min: min + 1},
        args: k + min + nan}}}' 'args: [10]'
    means '{params: {i: 7}, buffers: {x: {shape: 2, init: i}}, nodes: {}}' 'init: 7'
}

@test "paths start from the file that holds them, and on the command line from the working directory" {
    mkdir sub
    printf abcd >sub/near.bin
    printf abcd >far.bin
    graph sub/graph.yaml <<<'{params: {data: near.bin}, buffers: {x: {shape: 4, init: {file: $data}}}, nodes: {}}'
    tool expand sub/graph.yaml
    assert_stdout '/sub/near.bin'
    tool expand sub/graph.yaml -D data=far.bin
    assert_holds "$(pwd -P)/far.bin"
}

@test "one pass reports every independent error, and a node that repeats once" {
    graph <<'EOF'
buffers:
  x: {dtype: f33, shape: 4}
  y: {shape: 4}
nodes:
  a: {type: memset, to: x}
  b: {type: memset, for: {k: 100}, to: y(k)}
  c: {type: kernel, function: nope, after: d}
EOF
    tool_json check graph.yaml
    assert_report '[.diagnostics[] | select(.severity == "error") | [.line, .code]] | sort ==
        [[2, "bad-value"], [6, "bounds"], [7, "unknown-name"], [7, "unknown-name"]]'
    assert_report 'any(.diagnostics[]; .node == "b(4)")'
}

@test "the usual slips get their remedies" {
    given <<<'nodes: {}'
    rejects 'buffers: {x: {init: data.npy}}' bad-value "unexpected '.'"
    assert_stderr 'file: data.npy'
    rejects 'buffers: {x: {shape: 1, init: random}}' unknown-name "'random'"
    assert_stderr 'random: uniform'
    rejects 'buffers: {x: {shape: 1, init: tanh(i)}}' unknown-name "'tanh'"
    assert_stderr 'the functions are min max ceil'
    printf PK >data.npz
    rejects 'buffers: {x: {init: {file: data.npz}}}' file 'zip archive'
    given <<<'modules: {m: "template <int N> __global__ void f() {} __device__ void helper() {}"}'
    rejects 'nodes: {a: {type: kernel, function: f<n>}}' unknown-name 'is undefined'
    assert_stderr 'a param needs its'
    rejects 'nodes: {a: {type: kernel, function: helper}}' unknown-name "kernel 'helper'"
    assert_stderr 'is a __global__ function'
}

@test "an update's param that nothing uses draws a warning" {
    given <<<$'params: {scale: 1}\nbuffers: {x: {shape: 4, init: scale}}\nnodes: {}'
    accepts 'updates: {params: {scael: 2}}' '[.diagnostics[] | .code, .help] == ["ignored", "did you mean \u0027scale\u0027?"]'
    accepts 'updates: {params: {scale: more, more: 2}}' '.diagnostics == []'
    accepts 'updates: {params: {end: 2}, expect: {x(0..end): {equals: 1}}}' '.diagnostics == []'
}
