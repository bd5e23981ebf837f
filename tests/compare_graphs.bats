# `compare` with profiles, and with graph files, which it runs itself.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers

# profiled WALL_US [NODE FUNCTION LABEL COUNT TOTAL_US]...
profiled() {
    jq -n --argjson wall "$1" '{version: 1, ok: true, file: "g.yaml",
        timing: {wall_us: {median: $wall, ci95: [$wall, $wall], min: $wall, p5: $wall, p95: $wall},
                 gpu_us: {median: ($wall - 5), ci95: [$wall - 5, $wall - 5]}, launch_us: {median: 2, min: 2}},
        profile: {nodes: [$ARGS.positional | _nwise(5) | {node: .[0], type: (if .[1] == "" then "memcpy" else "kernel" end),
            function: (.[1] | select(. != "") // null), "label": (.[2] | select(. != "") // null),
            count: (.[3] | tonumber), total_us: (.[4] | tonumber)}]}}' --args "${@:2}"
}

# The stub takes a millisecond for a graph of three nodes.
counted() {
    use_stub
    export STUB_SLOW=3
    graph <<'END'
params: {n: 2}
nodes: {a: {type: kernel, function: nop, for: {k: n}}}
END
}

@test "kernels are matched by function and label, and listed by their share of the change" {
    profiled 200 n0 _Z4gemmv layers.0/q 1 50 n1 _Z4gemmv layers.1/q 1 50 n2 _Z4gemmv head 1 40 n3 softmax '' 1 30 n4 '' '' 1 10 >old.json
    profiled 240 n0 fused '' 1 20 n1 _Z4gemmv layers.0/q 1 80 n2 _Z4gemmv layers.1/q 1 75 n3 _Z4gemmv head 1 40 n4 '' '' 1 5 >new.json
    tool_json compare old.json new.json
    assert_status 1
    assert_report '[.comparisons[0].kernels[] | [.function, .label, .change, .change_us, .share]] == [
        ["gemm", "layers.*/q", "slower", 55, 0.5], ["softmax", null, "removed", -30, 0.273],
        ["fused", null, "added", 20, 0.182], ["memcpy", null, "faster", -5, 0.045]]'
    tool compare old.json new.json
    assert_stdout '^    gemm +layers\.\*/q +slower +2 +100.0 µs +155.0 µs +\+55.00 µs +50%$'
    assert_stdout '^    fused +added +0 → 1 +20.00 µs'
}

@test "kernels that changed against the verdict are not given as its cause" {
    profiled 200 n0 gemm '' 2 100 >chain.json
    profiled 150 n0 gemm '' 2 120 >forked.json
    tool compare chain.json forked.json
    assert_stdout 'Together these take 20.00 µs more, so the graph is faster for another reason'
    tool compare forked.json chain.json
    assert_stdout 'Together these take 20.00 µs less, so the graph is slower for another reason'
    profiled 250 n0 gemm '' 2 150 >slow.json
    tool compare chain.json slow.json
    [[ $output == *gemm* && $output != *Together* ]]
}

@test "labels count only if both sides have some, and no profile gives no list" {
    profiled 200 n0 gemm layers.0 1 50 >old.json
    profiled 240 n0 gemm '' 1 90 >new.json
    tool_json compare old.json new.json
    assert_report '[.comparisons[0].kernels[] | [.label, .change]] == [[null, "slower"]]'
    tool_json compare old.json <(jq 'del(.profile)' new.json)
    assert_report '.comparisons[0].kernels == null'
}

@test "two graph files are run in several contexts, with new executable graphs" {
    counted
    sed 's/n: 2/n: 3/' graph.yaml >slow.yaml
    STUB_LOG=calls tool_json compare graph.yaml slow.yaml --budget 0
    assert_status 1
    assert_report '.comparisons | length == 1 and (.[0] | .verdict == "slower" and .old.reports >= 3 and .new.median > 1000
        and .change_ci95[0] > 0 and .change_ci95[0] <= .change_percent)'
    (($(grep -c cuDevicePrimaryCtxRetain calls) >= 3 && $(grep -c cuGraphInstantiate calls) >= 12))
}

@test "--sweep compares two values of a param" {
    counted
    tool compare graph.yaml --sweep n=3,2 --budget 0
    assert_status 0
    assert_stdout '^graph.yaml n=3 → graph.yaml n=2'
    assert_stdout '1 faster'
    tool compare graph.yaml --sweep n=1:3
    assert_status 2
    assert_stderr 'two values'
}

@test "updates are paired by name, and sides with other limits get contexts of their own" {
    counted
    cp graph.yaml other.yaml
    echo 'updates: [{name: both}, {name: gone}]' >>graph.yaml
    printf '%s\n' 'limits: {stack: 4096}' 'updates: [{name: both, params: {n: 3}}]' >>other.yaml
    tool_json compare graph.yaml other.yaml --budget 0 --threshold 500
    assert_report '[.comparisons[1:][] | [.update, .verdict]] == [["both", "slower"], ["gone", "only_old"]]'
}

@test "a new graph that fails its check is not timed, and an old one is warned of" {
    counted
    { cat graph.yaml && printf '%s\n' 'buffers: {x: {shape: 1}}' 'expect: {x: 1}'; } >wrong.yaml
    tool_json compare graph.yaml wrong.yaml --budget 0
    assert_status 1
    assert_report '.comparisons == [] and .diagnostics[0].code == "expect"'
    tool_json compare wrong.yaml graph.yaml --budget 0
    assert_report '(.comparisons | length) == 1 and .diagnostics[0].severity == "warning"'
}

@test "graph files and reports do not mix" {
    counted
    profiled 200 n0 gemm "" 1 50 >old.json
    tool compare old.json graph.yaml
    assert_status 2
    assert_stderr 'not one of each'
    tool compare old.json old.json -D n=1
    assert_status 2
    echo '{"nodes": {"a": {"type": "kernel", "function": "missing"}}}' >graph.json
    tool compare graph.yaml graph.json
    assert_status 2
    assert_stderr 'graph.json:1:.*missing'
}

@test "on a GPU, the kernel that got slower is named" {
    require_gpu
    graph <<'END'
params: {ns: 0}
nodes: {a: {type: kernel, function: spin, args: ns}, b: {type: kernel, function: nop, after: a}}
END
    tool_json compare graph.yaml --sweep ns=1e3,5e6 --budget 0 --metric gpu
    assert_status 1
    assert_report '.comparisons[0].kernels[0] | .function == "spin" and .change == "slower"'
}

@test "on a GPU, graphs whose buffers ask for the same address, or for a lower one, are compared" {
    require_gpu
    for step in 0 -1Gi; do
        graph <<END
params: {ns: 0}
buffers: {x: {dtype: i32, shape: 1, init: ns, address: 0x300000000000 + (ns > 1000) * $step}}
nodes: {a: {type: kernel, function: spin, args: ns}}
expect: {x: ns}
END
        tool_json compare graph.yaml --sweep ns=1000,100000 --budget 0 --metric gpu
        assert_status 1
        assert_report '.diagnostics == [] and .comparisons[0].verdict == "slower"'
    done
}

@test "on a GPU, two captures of a model differ in the kernels of its attention" {
    require_gpu
    python3 -c 'import transformers' 2>/dev/null || skip "needs PyTorch and transformers"
    for attention in math fused; do
        "$CUGRAPHRUN" capture -o $attention -- python3 "$ROOT/tests/capture/llama.py" $attention 1 1 &>$attention.log 3>&- &
    done
    wait
    # With no threshold, any difference is explained.
    tool_json compare {math,fused}/graph-0/graph.yaml --threshold 0 --metric gpu
    assert_report '.comparisons[0].kernels | any(.change == "removed" and (.function | test("softmax"; "i")))
        and any(.change == "added") and (map(select(.label // "" | test("self_attn")).share) | add) > 0.5'
}
