#!/usr/bin/env bats
# How graphs are launched, and the steps of `updates`.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

@test "flags, and --flags in their place" {
    accepts '{flags: [use_node_priority, upload], nodes: {}}' '.flags == ["upload", "use_node_priority"]'
    tool_json check graph.yaml --flags none
    assert_report '.flags == []'
    rejects '{flags: [uplaod], nodes: {}}' bad-value "'uplaod'"
}

@test "launch names graphs and their streams" {
    given <<<$'graphs: {side: {nodes: {a: {type: empty}}, flags: upload}}\nnodes: {a: {type: empty}}'
    means 'launch: [{graph: side, stream: copy}, main, main]' 'flags: [upload]' \
        'launch: [{graph: side, stream: copy}, main, main]'
    rejects 'launch: [sied]' unknown-name "'sied'"
    rejects 'launch: []' bad-value 'no graph'
    rejects 'launch: [{stream: a}]' missing-key "'graph'"
    rejects 'launches: 0' bad-value 'at least 1'
}

@test "a later graph may use and free what an earlier one allocated" {
    given <<<'graphs: {later: {nodes: {a: {type: memset, to: t}, f: {type: free, buffer: t, after: a}}}}
nodes: {t: {type: alloc, shape: 4}}'
    accepts 'launch: [main, later]'
    write_case 'launch: [later, main]'
    tool_json check graph.yaml
    assert_status 2
    assert_diagnostic lifetime 2 "'t'.*'main'"
}

@test "expect may read graph memory that is left over" {
    means '{nodes: {t: {type: alloc, for: {k: 1}, shape: 4}, a: {type: memset, to: t(0), after: t}}, expect: {t(0): 0}}' 't_0: 0'
}

@test "a graph that nothing uses is checked all the same" {
    rejects '{graphs: {idle: {nodes: {a: {type: memset, to: gone}}}}, nodes: {}}' unknown-name "'gone'"
}

@test "setup is a graph of its own" {
    means '{buffers: {x: {shape: 1}}, setup: {a: {type: memset, to: x}}, nodes: {a: {type: empty}}}' 'setup:' memset 'nodes:'
    rejects '{setup: {s: {type: empty}}, nodes: {a: {type: empty, after: s}}}' unknown-name "'s'"
}

@test "each_launch changes params, and every launch is checked" {
    given <<<'params: {pos: 0}
buffers: {x: {shape: 4}}
nodes: {a: {type: memset, to: x(pos)}}'
    accepts $'launches: 4\neach_launch: {params: {pos: launch}}'
    rejects $'launches: 5\neach_launch: {params: {pos: launch}}' bounds 'index 4' 5
    assert_stderr 'launch 4'
    rejects 'each_launch: {params: {pso: launch}}' unknown-name "'pso'"
    rejects 'each_launch: {params: {pos: launch}, method: fast}' bad-value "'fast'"
    rejects 'launches: launch' unknown-name "'launch'"
}

@test "semaphores" {
    given <<<'nodes: {}'
    means 'semaphores: {a: {signal: 1, wait: 2}, b: {fd: 3}}' '{signal: 1, wait: 2}' '{fd: 3, timeline: false}'
    rejects 'semaphores: {a: {fd: 3, signal: 1}}' bad-value 'do not go with it'
    rejects 'semaphores: {a: {signal: 0}}' bad-value 'at least 1'
}

@test "a span joins two recorded events" {
    given <<<'nodes: {start: {type: event_record}, stop: {type: event_record, after: start}}'
    means 'spans: {all: [start, stop]}' 'all: [start, stop]'
    rejects 'spans: {all: [start, stpo]}' unknown-name "'stpo'"
    rejects 'spans: {all: start}' bad-value 'two events'
}

@test "an update is a merge patch on the file as the last step left it" {
    given <<<'params: {n: 1}
buffers: {x: {shape: 4}}
nodes: {a: {type: kernel, function: spin, args: [n], grid: 2}}'
    means 'updates: [{params: {n: 2}}, {nodes: {a: {grid: null}}}, {nodes: {a: {type: memset, to: x, value: n}}}]' \
        'a: {args: [2]}' 'a: {grid: null}' 'a: {type: memset, to: x, value: 2}'
    rejects 'updates: [{nodes: {a: {args: [1, 2]}}}]' arguments 'is given 2'
    rejects 'updates: [{save: {x: x.npy}}]' unknown-key "'save'"
    rejects 'updates: [{method: reinstantiate}]' bad-value "'reinstantiate'"
    rejects 'updates: [{result: fine}]' bad-value "'fine'"
    rejects 'updates: [{file: graph.yaml, params: {n: 2}}]' bad-value 'whole file'
    rejects 'updates: [{file: gone.yaml}]' file 'gone.yaml'
}

@test "a param may choose an update's method" {
    means '{params: {how: nodes}, nodes: {}, updates: {method: $how}}' 'method: nodes'
}

@test "each_launch takes a patch for each launch, which gives their number" {
    given <<<'params: {n: 1, k: 0}
buffers: {x: {shape: 4}}
nodes: {a: {type: kernel, function: spin, args: [n + k]}}'
    means 'each_launch: {patches: [{params: {n: 5}}, {}, {nodes: {a: {grid: 2}}}]}' \
        'launches: 3' 'a: {args: [5]}' '- {}' 'a: {grid: 2}'
    means 'each_launch: {params: {k: 10 * launch}, patches: [{}, {params: {n: 2}}]}' '- {}' 'a: {args: [12]}'
    rejects $'each_launch: {patches: [{}, {}]}\nlaunches: 3' bad-value "has 2 items, and 'launches' is 3"
    rejects 'each_launch: {patches: []}' bad-value 'has 0 items'
    rejects 'each_launch: {method: graph}' missing-key "'params' or 'patches'"
    rejects 'each_launch: {patches: [{expect: {x: 1}}]}' unknown-key "'expect'"
    rejects 'each_launch: {patches: [{}, {nodes: {a: {args: [1, 2]}}}]}' arguments 'is given 2'
    rejects 'each_launch: {patches: [{}, {nodes: {b: {type: empty}}}]}' not-allowed 'cannot make the change for launch'
    rejects 'each_launch: {patches: [{buffers: {x: null}}]}' not-allowed 'cannot add or remove a buffer'
    rejects 'each_launch: {patches: [{launch: {graph: main, stream: s}}]}' not-allowed 'or a stream'
}
