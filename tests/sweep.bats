#!/usr/bin/env bats
# --sweep and --csv, through the stub.

load helpers
load measure

setup() {
    common_setup
    use_logged_stub
    chain
}

@test "lists and ranges give their values" {
    while read -r values expected; do
        tool_json graph.yaml -n 0 --sweep "other=$values"
        assert_status 0
        assert_reports "map(.params.other) == $expected"
    done <<'EOF'
3,1,2 [3,1,2]
0..3 [0,1,2]
1:3,10 [1,2,3,10]
0:100:50 [0,50,100]
1Ki:4Ki:x2 [1024,2048,4096]
0.1:0.3:0.1 [0.1,0.2,0.3]
-0.3:0:0.1 [-0.3,-0.2,-0.1,0]
-1:1 [-1,0,1]
min(4,5),2*3 [4,6]
EOF
}

@test "several make a product, the last changing fastest, and each point has a context of its own" {
    tool_json graph.yaml -n 1 --sweep n=1,2 --sweep other=5,6
    assert_reports 'map([.graph.nodes, .params.other]) == [[1, 5], [1, 6], [2, 5], [2, 6]]'
    [[ $(grep -o 'CtxRe.*' "$STUB_LOG" | paste -sd,) == "$(printf 'CtxRetain,CtxRelease,%.0s' 1 2 3)CtxRetain" ]]
}

@test "a wrong sweep is refused before anything runs" {
    while read -r sweep message; do
        tool graph.yaml --sweep "$sweep"
        assert_status 2
        assert_stderr "$message"
    done <<'EOF'
n takes NAME=
n=1,,2 a value is empty
n=5:1 is empty
n=1:8:x1 does not rise
n=1:2:3:4 is no range
n=0..1e9 more than the limit
m=1,2 'm'
EOF
    tool graph.yaml --sweep n=1 --sweep n=2
    assert_stderr 'swept twice'
    assert_calls cuGraphLaunch 0
}

@test "a wrong point does not stop the others, and a fault does" {
    tool_json graph.yaml -n 0 --sweep n=1,0.5,2
    assert_status 2
    assert_reports 'map(.ok) == [true, false, true]'
    STUB_FAIL=cuGraphLaunch:2 tool_json graph.yaml -n 0 --sweep n=1,2,3
    assert_status 3
    assert_reports 'map(.ok) == [true, false]'
}

@test "text is one table, with a row for each point and update" {
    echo 'updates: [{name: again}]' >>graph.yaml
    tool - -n 2 --sweep n=10,20 --streams <graph.yaml
    assert_status 0
    assert_stdout '^ +n +update +nodes +wall +95% CI +gpu +launch +streams +speed-up +instantiate +samples +outcome$'
    assert_stdout '^ +20 +20 .* 1.000 ms .*× .* 2 +ok$'
    assert_stdout '^ +20 +again .* 2 +success, ok$'
}

@test "a point with an error that no row shows is not called ok" {
    STUB_FAIL=cuLaunchKernelEx tool graph.yaml -n 2 --sweep n=1,2 --streams
    assert_status 3
    assert_stdout '^ +1 .* ran with errors$'
    echo 'updates: [{name: again, result: topology_changed}]' >>graph.yaml
    tool graph.yaml -n 2 --sweep n=1,2
    assert_status 1
    assert_stdout '^ +2 +again .* success, ran with errors$'
}

@test "the same error in another point's file is shown too" {
    echo '__global__ void f() { oops; }' | tee a.cu >b.cu
    graph <<'EOF'
params: {source: a.cu}
modules: {k: $source}
nodes: {a: {type: kernel, function: f}}
EOF
    tool graph.yaml -n 0 --sweep source=a.cu,b.cu
    assert_stderr '^a.cu:1:.*oops'
    assert_stderr '^b.cu:1:.*oops'
}

@test "CSV has the swept params, and keeps a name as text" {
    echo "updates: [{name: '=a,\"b\"'}]" >>graph.yaml
    tool graph.yaml -n 2 --sweep n=4,5 --csv
    assert_status 0
    assert_stdout '^file,n,update,result,device,ok,samples,wall_us_median,'
    assert_stdout '^graph.yaml,5,,,Stub,true,2,'
    assert_stdout "^graph.yaml,5,\"'=a,\"\"b\"\"\",success,"
    [[ $(sed -E 's/".*"//; s/[^,]//g' <<<"$output" | uniq -c | awk '{print $1}') == 5 ]]
}

@test "points that would save to one file are refused" {
    printf '%s\n' 'buffers: {x: {shape: 1}}' 'save: {x: out.bin}' >>graph.yaml
    tool_json graph.yaml -n 0 --sweep n=1,2
    assert_diagnostic bad-value 5 'several points'
    sed -i 's/shape: 1/shape: n/' graph.yaml
    tool graph.yaml -n 0 --sweep n=0.5,1,2
    assert_stderr 'several points'
    [[ ! -e out.bin ]]
    # shellcheck disable=SC2016 # the graph file's own $
    sed -i 's/out.bin/out-$n.bin/' graph.yaml
    tool graph.yaml -n 0 --sweep n=1,2
    [[ -e out-1.bin && -e out-2.bin ]]
}

@test "every point gets an update that comes through a pipe" {
    tool_json graph.yaml -n 0 --sweep n=1,2 --update <(cat graph.yaml)
    assert_status 0
    assert_reports 'map(.updates[0].result) == ["success", "success"]'
}
