#!/usr/bin/env bats
# `dot`, as Graphviz reads it.
# shellcheck disable=SC2016 # these are jq's variables

load helpers

# draw ARGS...: $output becomes {nodes: {ID: attributes}, clusters: {NAME: [ID]}, edges: [attributes, from, to]}.
draw() {
    command -v dot >/dev/null || skip "needs Graphviz"
    tool dot "$@"
    assert_status 0
    run --separate-stderr dot -Tjson <<<"$output"
    assert_status 0
    [[ -z $stderr ]] || fail_showing_run 'no warning from Graphviz'
    output=$(jq -c '(.objects // []) as $all | {
        nodes: ($all[._subgraph_cnt:] | map(.text = [._ldraw_[].text // empty]) | INDEX(.name)),
        clusters: ($all[:._subgraph_cnt] | INDEX(.name) | map_values([$all[.nodes[]].name] | sort)),
        edges: (.edges // [] | map(.from = $all[.tail].name | .to = $all[.head].name))}' <<<"$output")
}

@test "every example can be drawn" {
    local example count=0
    while read -r example; do
        echo "$example"
        draw "$example"
        assert_report '.nodes | length > 0'
        ((++count))
    done < <(find "$ROOT/graphs" -name '*.yaml')
    ((count > 0))
}

@test "labels frame their nodes, and repeated layers are drawn once" {
    local layer part before=first
    {
        echo 'nodes:'
        echo '  first: {type: empty}'
        for layer in 0 1 2; do
            for part in fc1 fc2; do
                echo "  n${layer}_$part: {type: empty, label: 'net/block$layer/$part <&\">', after: $before}"
                before=n${layer}_$part
            done
        done
    } | graph
    draw graph.yaml
    assert_report '(.nodes | keys) == ["first", "n0_fc1", "n0_fc2"] and (.edges | length) == 3'
    assert_report '[.clusters[]] | sort == [["n0_fc1"], ["n0_fc1", "n0_fc2"], ["n0_fc1", "n0_fc2"], ["n0_fc2"]]'
    tool dot graph.yaml
    assert_stdout 'block\*  ×3'
    draw graph.yaml --unfold
    assert_report '(.nodes | length) == 7 and (.clusters | length) == 10'
}

@test "with too many boxes, the nodes of a label that follow each other share one" {
    local k parts=(norm attention norm mlp)
    {
        echo 'nodes:'
        echo '  n0: {type: empty}'
        for ((k = 0; k < 160; k++)); do
            echo "  n$((k + 1)): {type: kernel, function: nop, label: layers.$((k / 40))/${parts[k / 10 % 4]}, after: n$k}"
        done
    } | graph
    draw graph.yaml
    assert_report '[.nodes.n1, .nodes.n11, .nodes.n21, .nodes.n31 | .text | join("") | gsub(" +"; " ")] ==
        ["norm 10 nodes", "attention 10 nodes", "norm 10 nodes", "mlp 10 nodes"] and (.nodes | length) == 5'
}

@test "each of the fourteen types has its own look" {
    graph <<'EOF'
buffers: {x: {dtype: u32, shape: 4}}
semaphores: {s: {signal: 1}}
nodes:
  a: {type: kernel, function: nop, threads: 512}
  b: {type: memcpy, from: x(0), to: x(1)}
  c: {type: memset, to: x(2)}
  d: {type: host}
  e: {type: graph, nodes: {}}
  f: {type: empty}
  g: {type: event_record}
  h: {type: event_wait, event: g, after: g}
  i: {type: semaphore_wait, values: {s: 1}}
  j: {type: semaphore_signal, values: {s: 2}, after: i}
  k: {type: alloc, shape: 1Ki}
  l: {type: free, buffer: k, after: k}
  m: {type: batch_mem_op, ops: {write: x(3), value: 1}}
  n: {type: conditional, if: 1, then: {}}
EOF
    draw graph.yaml
    assert_report '[.nodes[] | select(.name | length == 1) | [.shape, .style]] | unique | length == 14'
    assert_report '.nodes.a.text == ["a", "nop <<<2, 256>>>"] and .nodes.b.text[1] == "memcpy from x(0) to x(1)"'
}

@test "a repeated node is one box, unless it is unfolded" {
    graph <<<'nodes: {step: {type: kernel, function: nop, for: {i: 3}, grid: i + 1, after: step(i - 1) if i},
        last: {type: empty, after: step}}'
    draw graph.yaml
    assert_report '(.nodes | keys) == ["last", "step"] and (.nodes.step.text | add) == "step(0..3)  ×3nop"'
    assert_report '[.edges[] | [.from, .to]] | sort == [["step", "last"], ["step", "step"]]'
    draw graph.yaml --unfold
    assert_report '(.nodes | keys) == ["last", "step(0)", "step(1)", "step(2)"] and (.edges | length) == 5'
}

@test "children, bodies and several graphs are clusters" {
    graph <<'EOF'
setup: {a: {type: empty}}
nodes:
  child: {type: graph, for: {k: 2}, nodes: {a: {type: empty}, b: {type: empty, when: k}}}
  pick: {type: conditional, after: child, if: 1, then: {a: {type: empty}}, else: {a: {type: empty}}}
EOF
    draw graph.yaml
    assert_report '.clusters["cluster_child"] == ["child", "child/a", "child/b"]'
    assert_report '.clusters["cluster_pick/else/"] == ["pick/else/a"] and .clusters["cluster_/setup/"] == ["/setup/a"]'
    assert_report 'any(.edges[]; .ltail == "cluster_child" and .lhead == "cluster_pick")'
}

@test "ports and disabled nodes show" {
    graph <<<'nodes: {a: {type: kernel, function: nop, enabled: no},
        b: {type: kernel, function: nop, after: {node: a, port: programmatic}}}'
    draw graph.yaml
    assert_report '.nodes.a.text[-1] == "disabled" and (.edges[0].label | test("programmatic"))'
}

@test "a race is marked" {
    graph <<<'{buffers: {x: {shape: 4}}, nodes: {a: {type: memset, to: x}, b: {type: memset, to: x(1)}, c: {type: empty}}}'
    draw graph.yaml
    assert_report '(.edges | length == 1 and (.[0] | [.from, .to] | sort) == ["a", "b"]) and (.edges[0].label | test("race on x"))'
    assert_report '.nodes.a.color == .edges[0].color and .nodes.c.color != .edges[0].color'
}

@test "text stays text" {
    graph <<'EOF'
name: "<b>\"; a -> b"
nodes:
  node: {type: host, print: "</font> & \"q\" \\N\tü"}
  edge: {type: empty, after: node}
EOF
    draw graph.yaml
    assert_report '(.nodes | keys) == ["edge", "node"] and .nodes.node.text[1] == "host print </font> & \"q\" \\N ü"'
}

@test "--report colours nodes by their time" {
    graph <<<'nodes: {a: {type: kernel, function: nop, for: {i: 2}}, b: {type: kernel, function: nop}, c: {type: empty}}'
    echo '{"profile": {"critical_path": ["b"], "nodes": [{"node": "a(0)", "total_us": 10}, {"node": "a(1)", "total_us": 30},
        {"node": "b", "total_us": 20}, {"node": "loop.test", "total_us": 99}]}}' >report.json
    draw graph.yaml --report report.json
    assert_report '(.nodes.a.text[-1] | test("^40")) and .nodes.b.penwidth != .nodes.a.penwidth'
    assert_report '[.nodes[].fillcolor] == ["#ff7832", "#ffbc99", "#ffffff"]'
}

@test "a report that cannot serve is an error" {
    graph <<<'nodes: {a: {type: empty}}'
    local report
    for report in '{"ok": true}=has no profile' 'ok=is not JSON' '{"profile": {"nodes": [{"node": "z", "total_us": 1}]}}=times none'; do
        echo "${report%=*}" >report.json
        tool dot graph.yaml --report report.json
        assert_status 2
        assert_stderr "report.json ${report#*=}"
    done
}
