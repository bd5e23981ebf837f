# Launch attributes, edge types, limits, partitions, aliases and labels, as far as they need no GPU.
# shellcheck disable=SC2016,SC2154 # graph files have their own $; bats' `run` sets stderr
load helpers
load format

# kernel KEYS
kernel() {
    echo "nodes: {k: {type: kernel, function: nop, $1}}"
}

@test "each launch attribute is kept, and its rules are named" {
    given <<<'buffers: {x: {shape: [8, 1024]}}'
    local keys
    for keys in 'carveout: 0' 'cache: prefer_equal' 'sync_domain: remote' 'sync_domain_map: {default: 0, remote: 0}' \
        'nvlink_scheduling: true' 'device_updatable: true' 'grid: 4, cluster: 2, preferred_cluster: 4' \
        'cluster_scheduling: spread' 'access_policy: {window: x(1), hit_ratio: 0.25, hit: normal, miss: normal}'; do
        means "$(kernel "$keys")" "$keys"
    done
    rejects "$(kernel 'carveout: 101')" bad-value 100
    rejects "$(kernel 'access_policy: {window: x(..)(0..8)}')" bad-value contiguous
    rejects "$(kernel 'access_policy: {window: x, miss: persisting}')" bad-value 'normal or streaming'
    rejects "$(kernel 'access_policy: {window: x, hit_ratio: 2}')" bad-value 'from 0 to 1'
    rejects "$(kernel 'grid: 6, cluster: 2, preferred_cluster: 3')" bad-value multiple
    rejects 'nodes: {g: {type: graph, nodes: {k: {type: kernel, function: nop, device_updatable: true}}}}' not-allowed \
        'device-updatable.* child graph'
}

@test "an edge has a port and a type, in the pairs that CUDA allows" {
    local start='nodes: {a: {type: kernel, function: nop}, b: {type: kernel, function: nop, after: {node: a,'
    means "$start port: launch_order, type: programmatic}}}" 'port: launch_order, type: programmatic}'
    means "$start port: programmatic, type: programmatic}}}" 'port: programmatic}'
    rejects "$start port: programmatic, type: default}}}" not-allowed 'does not allow the type default'
}

@test "limits and partitions are kept, and belong to the context" {
    means $'limits: {stack: 4Ki, heap: 1Gi}\n'"$(kernel '')" 'stack: 4096' 'heap: 1073741824'
    rejects $'limits: {stack: 1Mi}\n'"$(kernel '')" bad-value stack
    given <<<'partitions: {few: {sms: 16}}'
    means 'nodes: {g: {type: graph, partition: few, nodes: {k: {type: kernel, function: nop}}}}' 'function: nop, partition: few'
    rejects "$(kernel 'partition: fwe')" unknown-name "no 'fwe'"
    rejects 'nodes: {h: {type: host, partition: few}}' not-allowed 'use no SMs'
    echo 'nodes: {}' >other.yaml
    rejects $'updates: [{file: other.yaml}]\nnodes: {}' not-allowed "cannot change 'limits' or 'partitions'"
}

@test "what the driver cannot do with partitions is refused" {
    given <<'EOF'
partitions: {few: {sms: 16}}
nodes:
  a: {type: kernel, function: nop, device_updatable: updatable}
  b: {type: kernel, function: nop, partition: few, after: {node: a, port: $port}}
EOF
    rejects $'flags: device_launch\nparams: {updatable: false, port: default}' not-allowed 'another partition' 6
    local -r update=$'\nupdates: [{method: nodes, nodes: {b: {block: 2}}}]'
    accepts "params: {updatable: true, port: default}$update" '.updates[0].predicted == "success"'
    accepts "params: {updatable: true, port: launch_order}$update" '.updates[0].reason | test("may crash")'
}

@test "an update that would move a node to another partition, or hides a device-updatable node, is explained" {
    given <<'EOF'
partitions: {few: {sms: 16}}
buffers: {x: {shape: 8}}
nodes:
  k: {type: kernel, function: nop}
  m: {type: memset, to: x}
  c: {type: conditional, if: 1, then: {k: {type: kernel, function: nop}}}
EOF
    accepts 'updates: [{nodes: {k: {partition: few}}}]' '.updates[0].predicted == "unsupported_function_change"'
    accepts 'updates: [{nodes: {m: {partition: few}}}]' '.updates[0] | .predicted == "not_supported" and .node == "m"'
    write_case 'updates: [{nodes: {c: {then: {k: {device_updatable: true}}}}, result: not_supported, on_failure: keep}]'
    use_stub
    STUB_SMS=132 STUB_LOG=calls tool graph.yaml -n 0
    assert_status 0
    run -1 grep cuGraphExecUpdate calls
}

@test "the limit on shared memory is that of the GPU, where there is one" {
    write_case "$(kernel 'shared: 150Ki')"
    use_stub
    STUB_SHARED=101376 tool check graph.yaml
    assert_status 2
    assert_stderr '101,?376'
    STUB_SHARED=232448 tool check graph.yaml
    assert_status 0
}

@test "an alias is its original in races" {
    given <<<'buffers: {a: {shape: 2Mi, address: 0x300000000000}, b: {shape: 2Mi, address: 0x300000200000, alias: a}}'
    accepts 'nodes: {m: {type: memset, to: a(5)}, n: {type: memset, to: b(5)}}' '.diagnostics[0].code == "race"'
    accepts 'nodes: {m: {type: memset, to: a(5)}, n: {type: memset, to: b(6)}}' '.diagnostics == []'
}

@test "a label can hold indexes, passes to the nodes within, and shows in diagnostics" {
    given <<<'buffers: {x: {shape: 8}}'
    means 'nodes: {g: {type: graph, for: {k: 2}, label: "layer.$k/$$", nodes: {a: {type: empty}, b: {type: empty, label: ""}}}}' \
        'label: layer.0/$$' 'a: {type: empty}' 'b: {type: empty, label: ""}' 'label: layer.1/$$'
    accepts $'nodes:\n  a: {type: memset, to: x, label: one}\n  g: {type: graph, label: "two\\e", nodes: {b: {type: memset, to: x}}}' \
        '.diagnostics[0].label == "two\u001b"'
    [[ $stderr == *"= label of 'g/b': two\\x1b"*"= label of 'a': one"* ]]
}
