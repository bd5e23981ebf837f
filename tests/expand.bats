#!/usr/bin/env bats
# `expand`. The format_* suites also expand most of their files, and check that each expands to itself.
# shellcheck disable=SC2016 # $name is the file's own

load helpers
load format

# What `check` says of a file, without what a flat file is meant to lack.
summary() {
    "$CUGRAPHRUN" check --json "$1" 2>/dev/null |
        jq -c '[.ok, .flags, .graph.edges > 0, [.updates[] | .method, .predicted], ([.diagnostics[].code] | unique)]'
}

@test "every example expands to itself, is judged as before, and depends on neither key order nor layout" {
    require_python yaml
    local example count=0
    cp -r "$ROOT/graphs" "$ROOT/kernels" .
    while read -r example; do
        echo "$example"
        tool expand "$example"
        assert_status 0
        assert_expands_to_itself
        [[ $(summary flat.yaml) == "$(summary "$example")" ]]
        reverse_keys "$example" >"${example%.yaml}.json"
        "$CUGRAPHRUN" expand "${example%.yaml}.json" | diff flat.yaml -
        ((++count))
    done < <(find graphs -name '*.yaml')
    ((count > 0))
}

@test "params, for, let, when, use and aliases are gone, and -D applies" {
    graph <<'EOF'
x-spin: &spin {type: kernel, function: spin}
params: {n: 1}
graphs: {part: {nodes: {a: {<<: *spin, args: [t]}}}}
nodes:
  g: {type: graph, for: {k: n}, when: k != 1, let: {t: 10 * k}, use: part, after: g(k - 1) if k}
EOF
    tool expand graph.yaml -D n=3
    diff - <(echo "$output") <<'EOF'
nodes:
  g_0:
    type: graph
    ownership: clone
    nodes:
      a: {type: kernel, function: spin, args: [0]}
  g_2:
    type: graph
    ownership: clone
    after: [g_0]
    nodes:
      a: {type: kernel, function: spin, args: [20]}
EOF
}

@test "nodes reach the driver in the same order, though their new names sort otherwise or clash" {
    means 'nodes: {a: {type: empty, for: {i: 2}}, a2: {type: empty}}' n0_a_0: n1_a_1: n2_a2:
    means 'nodes: {a: {type: empty, for: {i: 1}}, a_0: {type: host, after: a}}' 'n0_a_0: {type: empty}' 'after: [n0_a_0]'
    means 'nodes: {a: {type: empty, for: {i: -2..0}}}' n0_a_m2: n1_a_m1:
    means 'nodes: {a: {type: empty, for: {i: 2}}, a2: {type: empty, after: a}}' ' a_0:' ' a_1:' ' a2:'
}

@test "the new name of an alloc or a conditional hides no other" {
    means '{buffers: {t_0: {shape: 4}}, nodes: {t: {type: alloc, for: {i: 1}, shape: 4},
        u: {type: memcpy, from: t_0, to: t(0), after: t}}}' 't_0_: {type: alloc' 'from: t_0, to: t_0_'
    means '{launch: [main, later], nodes: {t: {type: alloc, for: {i: 1}, shape: 4}},
        graphs: {later: {nodes: {t_0: {type: alloc, shape: 4}, u: {type: memcpy, from: t(0), to: t_0, after: t_0}}}}}' \
'from: t_0_, to: t_0,'
    means '{launch: [main, later], nodes: {t: {type: alloc, shape: 4}}, graphs: {later: {nodes: {g: {type: graph,
        let: {old: t}, nodes: {t: {type: alloc, shape: 4}, u: {type: memcpy, from: old, to: t, after: t}}}}}}}' \
        'from: t, to: t_,'
}

@test "two expectations that come to one view both stay" {
    means '{buffers: {x: {shape: 2}}, nodes: {}, expect: {x(0..2): {max: 3}, x: {min: 1}}}' 'x: {min: 1}' '(x): {max: 3}'
}

@test "an index keeps the bounds of its dimension, and of the view that it counts in" {
    given <<<'buffers: {x: {shape: [2, 3, 4], memory: pinned}, k: {shape: 1, memory: pinned}}'
    means $'nodes: {}\nexpect: {k: x(0)(i)(i + 1) + x(i)(2)(0) + x(1)(2)(3)}' 'x(0)(i)(i + 1) + x(i)(2)(0) + x(23)'
    means 'nodes: {a: {type: host, let: {row: x(0)(1)}, print: "{row(k)}"}}' \
        'x(4 + k(0) if k(0) >= 0 and k(0) < 4 else -1)'
}

@test "a NaN keeps its sign, and no buffer hides it or an infinity" {
    given <<<'modules: {m: "__global__ void f(float, float, cudaTextureObject_t) {}"}
buffers: {nan: {dtype: f32, shape: 4, init: -.nan}, inf: {dtype: f32, shape: 4}}'
    means 'nodes: {a: {type: memset, to: nan, value: -.nan}}' 'init: -.nan' 'value: -.nan'
    means $'nodes: {}\nexpect: {nan: {equals: 0, rtol: .inf, atol: .inf}}' 'rtol: .inf, atol: .inf'
    means 'nodes: {a: {type: kernel, function: f, args: [-.inf, {struct: f32(.nan)}, {texture: inf, border: .nan}]}}' \
        '-.inf, {struct: [f32(.nan)]}' 'border: [.nan,'
}

@test "text stays text" {
    printf ab >'a $b: #c.bin'
    means 'name: "x: [y] # z"
buffers: {no: {shape: 2, init: {file: "a $$b: #c.bin"}}}
nodes: {null: {type: host, print: "\"{{}}\"\n- $x"}, b: {type: empty, after: "null"}}' "'x: [y] # z'" 'a $$b: #c.bin' '"null"'
}

@test "with -o, paths start from that file; on standard output they are absolute" {
    mkdir -p project/include project/out elsewhere
    echo 'typedef int Near;' >project/near.h
    echo 'typedef int Far;' >project/include/far.h
    printf ab >project/data.bin
    graph project/graph.yaml <<'EOF'
modules:
  m:
    options: [-I, include]
    source: |
      #include "near.h"
      #include "far.h"
      __global__ void f(Near, Far) {}
buffers: {x: {shape: 2, init: {file: data.bin}}}
nodes: {a: {type: kernel, function: f, args: [1, 2]}}
save: {x: x.npy}
EOF
    tool expand project/graph.yaml -o project/out/flat.yaml
    assert_status 0
    output=$(<project/out/flat.yaml)
    assert_holds 'options: [-I.., -I, ../include]' 'file: ../data.bin' 'x: ../x.npy'
    "$CUGRAPHRUN" expand project/out/flat.yaml -o project/out/again.yaml
    cmp project/out/flat.yaml project/out/again.yaml

    "$CUGRAPHRUN" expand project/graph.yaml >elsewhere/flat.yaml
    tool check elsewhere/flat.yaml
    assert_status 0
}

@test "a flat file in another folder gets the same headers and the same C files" {
    mkdir -p old/src
    echo 'typedef int Number;' | tee old/type.h >old/named.h
    echo 'typedef int *Number;' >type.h
    echo 'void helper(void) {}' >old/helper.c
    printf '%s\n' '#include "named.h"' 'void helper(void);' 'void call(void **args) { helper(); }' >old/src/host.c
    graph old/graph.yaml <<'EOF'
modules:
  hidden: "#include \"type.h\"\n__global__ void f(Number) {}"
  macro: {source: "#include HEADER\n__global__ void g(Number) {}", defines: {HEADER: '"named.h"'}}
  host: {file: src/host.c, options: helper.c}
nodes:
  f: {type: kernel, function: f, args: 1}
  g: {type: kernel, function: g, args: 1}
  call: {type: host, function: call}
EOF
    use_stub
    "$CUGRAPHRUN" expand old/graph.yaml >absolute.yaml
    "$CUGRAPHRUN" expand old/graph.yaml -o flat.yaml
    "$CUGRAPHRUN" expand flat.yaml -o again.yaml
    cmp flat.yaml again.yaml
    tool flat.yaml -n 0
    assert_status 0
    tool absolute.yaml -n 0
    assert_status 0
}

@test "-o overwrites no input, and a wrong file prints nothing" {
    graph <<<'nodes: {}'
    tool expand graph.yaml -o ./graph.yaml
    assert_status 2
    assert_stderr 'overwrite an input'
    tool expand graph.yaml -o missing/flat.yaml
    assert_status 3
    graph <<<'nodes: {a: {type: kernel}}'
    tool expand graph.yaml
    assert_status 2
    [[ -z $output ]]
}

@test "updates become patches on the flat file, past those that are dropped" {
    means 'params: {n: 2, t: 1}
nodes: {a: {type: kernel, function: spin, for: {k: n}, args: [t]}}
updates:
  - {name: fewer, params: {n: 1}, result: topology_changed, on_failure: keep}
  - {params: {t: 5}, method: nodes}' \
        'name: fewer' 'result: topology_changed' 'on_failure: keep' 'a_1: null' \
        'method: nodes' 'a_0: {args: [5]}' 'a_1: {args: [5]}'
    [[ $output != *params* ]]
}

@test "an update whose result cannot be predicted is dropped if it says that it is refused" {
    graph <<'END'
buffers: {v: {shape: 8}}
nodes:
  tmp: {type: alloc, shape: 8}
  use: {type: memset, to: tmp, after: tmp}
  drop: {type: free, buffer: tmp, after: use}
  later: {type: alloc, shape: 8, after: drop}
  last: {type: free, buffer: later, after: later}
updates: [{nodes: {use: {value: 1}}, result: error, on_failure: keep}, {nodes: {use: {value: 1}}}]
END
    tool expand graph.yaml
    (($(grep -c 'value: 1' <<<"$output") == 2))
}

@test "an update from a file becomes a patch too" {
    graph other.yaml <<<'nodes: {a: {type: kernel, function: spin, args: [7]}}'
    means '{nodes: {a: {type: kernel, function: nop}}, updates: {file: other.yaml}}' 'a: {function: spin, args: [7]}'
}

@test "an update patches whichever section it changes" {
    means '{params: {v: 1}, buffers: {x: {shape: 1}}, setup: {a: {type: memset, to: x, value: v}}, nodes: {},
        launches: v, updates: [{params: {v: 3}}, {params: {v: 1}}]}' \
        'value: 1}' updates: 'a: {value: 3}' 'launches: 3' 'a: {value: 1}' 'launches: null'
    graph other.yaml <<<'{flags: upload, nodes: {a: {type: event_record}, b: {type: event_record}}, spans: {s: [a, b]}}'
    means '{setup: {}, nodes: {}, updates: {file: other.yaml}}' 'flags: [upload]' 's: [a, b]' 'setup: null'
}

@test "each_launch becomes a patch for each launch" {
    given <<<'params: {k: 0}
buffers: {x: {dtype: i32, shape: 8, memory: pinned}}
launches: 3
work: {items: 3}
each_launch: {params: {k: launch}, method: reinstantiate}'
    means 'nodes: {a: {type: memset, to: x(2 * k..2 * k + 2), value: -k}}' \
        'to: x(0..2), value: 0' 'method: reinstantiate' '- {}' 'a: {to: x(2..4), value: -1}' 'a: {to: x(4..6), value: -2}'
    means 'nodes: {a: {type: kernel, function: nop, grid: [2 ** k, k + 1], enabled: k != 1}}' \
        'a: {grid: [2, 2], enabled: false}' 'a: {grid: [4, 3]}'
    means 'nodes: {a: {type: host, print: "token {k}: {x(k)}"}}' 'token {1}: {x(1)}' 'token {2}: {x(2)}'
    [[ $output != *params* ]]
}

@test "launches may differ in their template arguments, their modules and their number of nodes" {
    given <<<'params: {k: 0}
launches: 2
each_launch: {params: {k: launch}, method: reinstantiate}'
    means 'nodes: {a: {type: empty, when: k}}' 'nodes: {}' '- {}' 'a: {type: empty}'
    means 'modules: {m: {source: "template <int N> __global__ void f() {}", defines: {K: $k}}}
nodes: {a: {type: kernel, function: f<$k>}}' 'function: f<0>' 'options: [-DK=1]' 'a: {function: f<1>}'
}

@test "children that nest more deeply than YAML may are written under 'graphs'" {
    local level
    {
        echo 'nodes: {a: {type: graph, use: g0}}'
        echo 'buffers: {child_0: {shape: 1}}'
        echo 'graphs:'
        for level in {0..49}; do echo "  g$level: {nodes: {a: {type: graph, use: g$((level + 1))}}}"; done
        echo '  g50: {nodes: {a: {type: memset, to: child_0}}}'
    } >graph.yaml
    tool expand graph.yaml
    assert_status 0
    assert_holds child_0_: 'use: child_1'
    assert_expands_to_itself
    tool_json check flat.yaml --strict
    assert_report '.ok and .graph.nodes == 52'
}

@test "a file that could not be read back is refused, and nothing is written" {
    local folder=$'caf\xe9'
    mkdir "$folder"
    graph "$folder/graph.yaml" <<<'{buffers: {x: {shape: 1}}, nodes: {}, save: {x: x.npy}}'
    tool expand "$folder/graph.yaml"
    assert_status 2
    assert_stderr 'caf\\xe9/x.npy., which is not UTF-8'
    [[ -z $output ]]
    tool expand "$folder/graph.yaml" -o "$folder/flat.yaml"
    assert_status 0

    # Each name nests its expression once more when it is written out.
    local lets=(e0:\ x\(0\)) level
    for level in {1..70}; do lets+=("e$level: 1 - e$((level - 1))"); done
    graph <<<"buffers: {x: {dtype: i32, shape: 1, memory: pinned}}
nodes: {a: {type: host, print: '{e70}', let: {$(IFS=, && echo "${lets[*]}")}}}"
    tool check graph.yaml
    assert_status 0
    tool expand graph.yaml -o flat.yaml
    assert_status 2
    assert_stderr 'could not be read back: the expression is nested'
    [[ ! -e flat.yaml ]]
}

@test "on a GPU, the flat form of every example gives the same results" {
    require_gpu
    local example results='[.ok, (.checks | length), [.updates[] | .result, .action, (.checks | length)]]' expected
    cp -r "$ROOT/graphs" "$ROOT/kernels" .
    for example in graphs/*.yaml; do
        echo "$example"
        tool_json run "$example" -n 0
        assert_status 0
        expected=$(jq -c "$results" <<<"$output")
        "$CUGRAPHRUN" expand "$example" -o flat.yaml
        tool_json run flat.yaml -n 0
        assert_report "$results == $expected"
    done
}
