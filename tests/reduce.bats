# `reduce`, as far as it needs no GPU: with --test, and for what `check` finds.
# shellcheck disable=SC2154,SC2016 # bats' `run` sets stderr, and a --test is for another shell

load helpers

many_memsets() {
    head -c 65536 /dev/urandom >big.bin
    graph <<'END'
buffers: {x: {dtype: u8, shape: 64}, weights: {dtype: u8, shape: 65536, init: {file: big.bin}}}
nodes:
  fill: {type: memset, for: {k: 64}, to: x(k), value: k, after: fill(k - 1) if k > 0}
  copy: {type: memcpy, from: weights(0..64), to: x, after: fill}
END
}

@test "--test keeps only what the command needs, and no data that it does not" {
    many_memsets
    tool_json reduce graph.yaml -o small --test 'grep -q "value: 37\b"'
    assert_status 0
    assert_report '.reduce | .before.nodes == 65 and .after == {nodes: 1, buffers: 1, data_bytes: 0} and .ended_by == null'
    [[ $(ls small) == graph.yaml ]]
    tool_json check small/graph.yaml
    assert_status 0
    assert_report '.graph.nodes == 1'
}

@test "--test gets the file as {} or as \$1, in a folder with any name" {
    many_memsets
    tool_json reduce graph.yaml -o 'a b;$(touch c)' --test 'grep -q "value: 3\b" {} && grep -q "value: 60\b" "$1"'
    assert_status 0
    assert_report '.reduce.after.nodes == 2'
    [[ ! -e c && -s 'a b;$(touch c)/graph.yaml' ]]
}

@test "a --test that fails for the whole graph is an error, and nothing is written" {
    many_memsets
    tool reduce graph.yaml -o small --test false
    assert_status 2
    assert_stderr 'exits with 1 for the whole graph'
    [[ ! -e small && -z $(find . -name '.cugraphrun-*') ]]
}

@test "a race is reduced to its two nodes" {
    use_stub
    export STUB_FAIL=cuInit STUB_ERROR=100
    graph <<'END'
buffers: {x: {dtype: u8, shape: 64}}
nodes:
  fill: {type: memset, for: {k: 64}, to: x(k), value: 1}
  stray: {type: memset, to: x(20), value: 2}
END
    tool_json reduce graph.yaml -o small
    assert_status 0
    tool_json check small/graph.yaml
    assert_report '.graph.nodes == 2 and [.diagnostics[].code] == ["race"]'
}

@test "a graph that CUDA would refuse is reduced to the node that it refuses" {
    graph <<'END'
buffers: {x: {dtype: u8, shape: 64}}
nodes:
  fill: {type: memset, for: {k: 20}, to: x(k), value: 1}
  loop: {type: conditional, if: 1, then: {say: {type: host, print: hello}, other: {type: empty}}, after: fill}
END
    tool_json reduce graph.yaml -o small
    assert_status 0
    tool_json check small/graph.yaml
    assert_status 2
    assert_report '.graph.nodes == 2 and [.diagnostics[].code] == ["not-allowed"]'
}

@test "--budget ends the search with the best so far" {
    many_memsets
    tool_json reduce graph.yaml -o small --budget 1s --test 'sleep 0.4; grep -q "value: 37\b" {} && grep -q "value: 5\b" {}'
    assert_status 0
    assert_report '.reduce.ended_by == "budget" and .reduce.after.nodes > 2'
    grep -q 'value: 37\b' small/graph.yaml
}

@test "Ctrl-C keeps the best so far" {
    many_memsets
    cat >test.bash <<'END'
grep -q "value: 7\b" "$1" || exit
(($(grep -c memset "$1") > 40)) || { [[ -e seen ]] && echo >ready && sleep 60; touch seen; }
END
    mkfifo ready
    env --default-signal=INT "$CUGRAPHRUN" reduce graph.yaml -o small --json --test 'bash test.bash' >report 3>&- &
    read -r <ready
    kill -INT $!
    wait $!
    jq -e '.reduce | .ended_by == "interrupt" and .after.nodes <= 40' report
    grep -q 'value: 7\b' small/graph.yaml
}

@test "a folder that is there is replaced only with --force, and never one that holds an input" {
    many_memsets
    mkdir small
    echo mine >small/notes
    tool reduce graph.yaml -o small --test true
    assert_status 2
    assert_stderr 'already exists'
    [[ -s small/notes ]]
    tool reduce graph.yaml -o small --test true --force
    assert_status 0
    [[ ! -e small/notes ]]
    tool reduce small/graph.yaml -o small --test true --force
    assert_status 2
    assert_stderr 'would remove an input'
    [[ -s small/graph.yaml ]]
}

@test "--test may have {} in quotes" {
    many_memsets
    mkdir 'a b'
    tool_json reduce graph.yaml -o 'a b/small' --test "grep -q 'value: 3\b' \"{}\" && test -s '{}'"
    assert_status 0
    assert_report '.reduce.after.nodes == 1 and .diagnostics == []'
}

@test "a lifetime error keeps the check or the launches that cause it, and one that a save causes is only reported" {
    local cause nodes='t: {type: alloc, shape: 4}, other: {type: empty}' free='f: {type: free, buffer: t, after: t}'
    for cause in "$free}, expect: {t: 0}" '}, params: {p: 0}, launches: 2, each_launch: {params: {p: launch}}'; do
        graph <<<"{nodes: {$nodes, $cause}"
        tool_json reduce graph.yaml -o small --force
        assert_status 0
        tool_json check small/graph.yaml
        assert_report '.graph.types.empty == null and [.diagnostics[].code] == ["lifetime"]'
    done
    graph <<<"{nodes: {$nodes, $free}, save: {t: t.bin}}"
    tool_json reduce graph.yaml -o none
    assert_status 2
    assert_diagnostic lifetime 1 'read after the run'
    [[ ! -e none ]]
}

@test "data that only an update brings stays if it is needed, and is counted" {
    head -c 4096 /dev/urandom >late.bin
    graph <<'END'
buffers: {x: {shape: 4096}, y: {init: [1, 2, 3]}}
nodes: {a: {type: memcpy, from: y, to: x(0..3)}}
updates: [{buffers: {x: {init: {file: late.bin}}}}]
END
    tool_json reduce graph.yaml -o small --test 'grep -q updates {} && grep -q late.bin {} && grep -q "1, 2, 3" {}'
    assert_status 0
    assert_report '.diagnostics == [] and .reduce.after.data_bytes == 4096'
    cmp late.bin small/late.bin
}

@test "one launch of each_launch starts from the file's initial data, and needs none of its checks" {
    graph <<'END'
params: {p: 1}
buffers: {x: {shape: 4, init: p}}
launches: 2
each_launch: {params: {p: launch + 2}}
nodes: {a: {type: memset, to: x(p)}}
expect: {x(0): 1}
END
    tool reduce graph.yaml -o small --test 'grep -q memset'
    assert_status 0
    grep -q 'init: 1}' small/graph.yaml
    [[ $(grep -c 'each_launch\|expect' small/graph.yaml) == 0 ]]
}

@test "--node keeps the modules that its kernel is linked with, and no other" {
    use_stub
    graph <<'END'
modules:
  callee: {source: "__device__ int twice(int x) { return 2 * x; }", options: [-rdc=true]}
  caller: {source: "__device__ int twice(int); __global__ void f() { twice(clock()); }", options: [-rdc=true]}
  unused: "__global__ void g() {}"
nodes: {a: {type: kernel, function: f}}
END
    tool reduce graph.yaml -o small --node a
    assert_status 0
    [[ $(grep -oE '^  (callee|caller|unused):' small/graph.yaml | xargs) == 'callee: caller:' ]]
}

@test "the folder has the files that only a later launch reads, and libraries that are given by path" {
    printf abcd | tee a0.bin >a1.bin
    cc -shared -xc /dev/null -o libown.so
    graph <<'END'
params: {p: 0}
modules: {k: "__global__ void f(int) {}", h: {language: c, source: "void g(void **args) {}", libraries: [./libown.so]}}
launches: 2
each_launch: {params: {p: launch}}
nodes: {a: {type: kernel, function: f, args: [{file: a$p.bin}]}, b: {type: host, function: g}}
END
    tool reduce graph.yaml -o small --test 'grep -q a1.bin {} && grep -q "function: g" {}'
    assert_status 0
    [[ -s small/a1.bin && -s small/libown.so ]]
}
