# Real programs, captured and then replayed in new processes. They are slow to start, so the first test runs them all
# at once, and each test looks at what one of them left.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load helpers

SOURCES=$ROOT/tests/capture

# record NAME CAPTURE_ARGUMENT...: leaves NAME/{status,stdout,stderr}, the graphs in NAME/moved, and their replays.
record() {
    local folder=$1 status=0 file
    mkdir -p "$folder"
    timeout 600 "$CUGRAPHRUN" capture -o "$folder/out" "${@:2}" >"$folder/stdout" 2>"$folder/stderr" || status=$?
    echo $status >"$folder/status"
    mv "$folder/out" "$folder/moved"
    for file in "$folder"/moved/*/graph.yaml; do
        grep -qs '^expect:' "$file" || continue
        "$CUGRAPHRUN" run "$file" -n 3 --json >>"$folder/replays" 2>>"$folder/replay-errors"
    done
}

# record_beside_plain_run NAME COMMAND...: also leaves NAME/plain, what the command prints on its own.
record_beside_plain_run() {
    mkdir "$1"
    timeout 600 "${@:2}" >"$1/plain" &
    record "$1" -- "${@:2}"
    wait
}

record_cuda() {
    local toolkit scene
    toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
    if ! nvcc -arch=native -o "$1.exe" "$SOURCES/$1.cu" -lcuda "${@:2}" -I"$toolkit/extras/CUPTI/include" \
        -L"$toolkit/extras/CUPTI/lib64" -Xlinker -rpath="$toolkit/lib64:$toolkit/extras/CUPTI/lib64"; then
        return
    fi
    case $1 in
    awkward)
        record computed --graph 0 --all-memory -- ./awkward.exe &
        record waiting --graph 1 --timeout 1s -- ./awkward.exe &
        wait
        return
        ;;
    state)
        for scene in tensor_maps textures device_nodes hints limits partition; do
            record_beside_plain_run $scene ./state.exe $scene &
        done
        record memory --all-memory -- ./state.exe memory
        wait
        return
        ;;
    broken)
        for scene in fault freed refused update escaped spoiled nested; do record $scene -- ./broken.exe $scene & done
        record failing --launch failing -- ./broken.exe fault
        wait
        return
        ;;
    blas) record warm --launch 1 -- ./blas.exe & ;;
    updates)
        record later --graph 0 --launch 2 -- ./updates.exe &
        record children -- sh -c './updates.exe & ./updates.exe; wait' &
        ;;
    esac
    record_beside_plain_run "$1" "./$1.exe"
}

has_python_module() {
    python3 -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$1" 2>/dev/null
}

record_models() {
    local model models=(python3 "$SOURCES/models.py")
    export XLA_PYTHON_CLIENT_MEM_FRACTION=0.05 TORCHINDUCTOR_CACHE_DIR=$PWD/inductor TORCHINDUCTOR_COMPILE_THREADS=1 \
        CUPY_CACHE_DIR=$PWD/cupy
    if has_python_module torch; then
        record compiled -- "${models[@]}" compiled &
        record training -- "${models[@]}" training &
        for model in with_wait without_wait decoder experts; do record $model -- "${models[@]}" $model & done
        record_beside_plain_run transformer "${models[@]}" transformer &
        PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True record expandable -- "${models[@]}" transformer &
    fi
    if has_python_module transformers; then record llama -- python3 "$SOURCES/llama.py" fused 1 1 2 & fi
    if has_python_module torchvision; then record resnet -- "${models[@]}" resnet & fi
    if has_python_module triton; then record device_descriptor -- "${models[@]}" device_descriptor & fi
    if has_python_module cupy; then record cupy_stencil -- "${models[@]}" cupy_stencil & fi
    if has_python_module jax; then record jax_layers -- "${models[@]}" jax_layers & fi
    wait
}

record_examples() {
    local file
    for file in "$ROOT"/graphs/*.yaml; do
        while (($(jobs -rp | wc -l) >= 4)); do wait -n; done
        record "examples/$(basename "$file" .yaml)" --graph 0..2 -- "$CUGRAPHRUN" run "$file" -n 0 -q &
    done
    wait
}

record_all() (
    set +e
    local program
    cd "$BATS_FILE_TMPDIR" || return
    exec 9>lock
    flock 9
    mkdir started 2>/dev/null || return 0
    record_models &
    record_examples &
    if command -v nvcc >/dev/null; then
        for program in attributes awkward nodes pointers state twins unfaithful unsteady updates; do record_cuda $program & done
        record_cuda blas -lcublas &
        record_cuda broken -rdc=true -lcudadevrt &
        record_cuda profiled -lcupti &
    fi
    wait
)

# captured NAME [NEED]: enters its folder, and sets $status, $output and $stderr as the capture left them.
captured() {
    require_gpu
    if [[ ${2-} == nvcc ]]; then
        command -v nvcc >/dev/null || skip "needs nvcc"
    elif [[ ${2-} ]]; then
        has_python_module "$2" || skip "needs $2"
    fi
    record_all
    cd "$BATS_FILE_TMPDIR/$1" || return
    status=$(<status) output=$(<stdout) stderr=$(<stderr)
}

# assert_replays JQ_FILTER: of the list of the replays' reports.
assert_replays() {
    output=$(<replays) stderr=$stderr$(<replay-errors) assert_reports "$1"
}

# The capture has no warning, the program printed what it does on its own, and every replay checked something.
assert_faithful() {
    assert_status 0
    refute_stderr '\[capture\]'
    [[ ! -e plain || $output == "$(<plain)" ]] || fail_showing_run "the output $(<plain)"
    assert_replays '.[] | .ok and (.checks | length > 0)'
}

assert_exact() {
    assert_faithful
    refute_stderr 'not deterministic'
    assert_stderr 'the replay matches .* bit for bit$'
}

assert_written() {
    grep -Eq -- "$2" "moved/graph-$1/graph.yaml" || { echo "expected: $2" && cat "moved/graph-$1/graph.yaml" && false; }
}

@test "capture: stream capture around cuBLAS" {
    captured blas nvcc
    assert_exact
    assert_written 0 'memory: pinned'
}

@test "capture: expect fails once an input is changed" {
    captured blas nvcc
    cp -r moved/graph-0 "$BATS_TEST_TMPDIR/changed"
    cd "$BATS_TEST_TMPDIR/changed"
    printf '\0\0\200\102' | dd of=device_0.bin conv=notrunc status=none
    tool run graph.yaml -n 0
    assert_status 1
}

@test "capture: a launch that rewrites the results of the one before" {
    captured warm nvcc
    assert_exact
    assert_written 0 '^  device_0: \{file: device_0.bin'
}

@test "capture: --all-memory saves what a kernel reaches by a computed address" {
    captured computed nvcc
    assert_exact
}

@test "capture: a graph that waits for the program is saved after --timeout, and the program goes on" {
    captured waiting nvcc
    assert_status 0
    [[ $output == "$(<../computed/stdout)" ]]
    assert_stderr "warning: launch 0 did not end within the time that --timeout gives; there is no 'expect'"
    assert_written 1 'wait: pinned_0'
}

@test "capture: each type of node" {
    captured nodes nvcc
    assert_status 0
    [[ $output == "$(<plain)" ]]
    assert_stderr 'n17_memcpy: .* one node a row'
    assert_stderr 'the replay matches .* bit for bit, but not all'
    assert_replays '.[0] | .ok and (.graph.types | keys == ["alloc", "batch_mem_op", "conditional", "empty",
        "event_record", "event_wait", "free", "graph", "kernel", "memcpy", "memset"])'
}

@test "capture: each kind of memory, through arguments, structs and other memory" {
    captured pointers nvcc
    assert_exact
    assert_written 0 'memory: managed'
    assert_written 0 'symbol: weights'
    assert_written 0 'function: store_address'
}

@test "capture: launch attributes, ports and flags" {
    captured attributes nvcc
    assert_exact
    local key
    for key in 'cluster: 16' 'shared: 102400' 'port: programmatic' 'cooperative: true' 'priority: -2' use_node_priority; do
        assert_written 0 "$key"
    done
    run -1 grep '^# Note' moved/graph-0/graph.yaml
}

@test "capture: kernels of one name in several modules, on two threads" {
    captured twins nvcc
    assert_exact
    assert_replays 'length == 2'
    assert_written 1 'module: module_3'
}

@test "capture: updates before the launch are in the graph" {
    captured updates nvcc
    assert_exact
    assert_written 0 'enabled: false'
    assert_written 0 'args: .*, 201\]'
    assert_written 0 'args: .*, 300\]'
    assert_written 1 'args: .*, 500\]'
}

@test "capture: --graph and --launch" {
    captured later nvcc
    assert_exact
    assert_replays 'length == 1'
    assert_written 0 'args: .*, 400\]'
}

@test "capture: child processes keep their records apart" {
    captured children nvcc
    assert_exact
    assert_replays 'length == 4'
}

@test "capture: only what is not deterministic gets a tolerance or is left out" {
    captured unsteady nvcc
    assert_faithful
    assert_stderr 'not deterministic: the replay matches 4 MiB bit for bit and 256 B within a tolerance, and 512 B is'
    assert_written 0 'dtype: f32, rtol'
}

@test "capture: a host callback is warned of, and so is the replay that it spoils" {
    captured unfaithful nvcc
    assert_status 0
    [[ $output == "$(<plain)" ]]
    assert_stderr 'graph-0/graph.yaml: warning: n0_host: a host callback'
    assert_stderr 'graph-0/graph.yaml: warning: the replay fails'
    assert_replays '.[] | .ok | not'
}

# assert_flat TEXT...: the flat form of the first graph, whose lines are not broken, has each text.
assert_flat() {
    local flat text
    flat=$("$CUGRAPHRUN" expand moved/graph-0/graph.yaml)
    for text; do
        [[ $flat == *"$text"* ]] || { printf 'expected: %s\n%s\n' "$text" "$flat" && return 1; }
    done
}

@test "capture: tensor maps, as arguments and in a struct" {
    captured tensor_maps nvcc
    assert_exact
    assert_flat 'dtype: f32, shape: [16, 24], strides: [64, 1], box: [4, 8], swizzle: 32B, l2_promotion: 128B}' \
        'args.bin, size: ' 'im2col: {lower: [0, -1], upper: [0, -2], channels: 4, pixels: 8}'
}

@test "capture: textures, surfaces and CUDA arrays, as arguments and in memory" {
    captured textures nvcc
    assert_exact
    assert_flat 'memory: array' '{surface: array_0}' 'to: array_0(1..3)(2..5)' 'channels: 4' \
        '{texture: array_0, filter: linear, address: [mirror, wrap], normalized: true}'
}

@test "capture: device-updatable nodes, with their handles as arguments and in memory" {
    captured device_nodes nvcc
    assert_faithful
    assert_stderr 'the replay matches 8 B bit for bit; races were not checked for 2 nodes$'
    assert_flat 'device_updatable: true' 'function: store_address'
}

@test "capture: the driver gives back each attribute that only changes the time, also from a replay" {
    captured hints nvcc
    assert_exact
    # A program that is captured has other addresses free than a replay has.
    "$CUGRAPHRUN" expand moved/graph-0/graph.yaml | sed -E 's/,? address: 0x[0-9a-f]+//' >anywhere.yaml
    tool capture -o "$BATS_TEST_TMPDIR/moved" --no-verify -- "$CUGRAPHRUN" run anywhere.yaml -n 0
    assert_status 0
    local folder
    for folder in . "$BATS_TEST_TMPDIR"; do
        cd "$folder"
        assert_flat 'hit_ratio: 0.25, hit: persisting, miss: normal' 'sync_domain: remote' 'carveout: 0' \
            'sync_domain_map: {default: 2, remote: 3}' 'cluster_scheduling: load_balancing' 'cache: prefer_l1' persisting_l2
    done
}

@test "capture: limits" {
    captured limits nvcc
    assert_exact
    assert_flat 'stack: 16384' 'heap: 134217728'
}

@test "capture: a graph of a green context meets as many SMs in a replay" {
    captured partition nvcc
    assert_exact
    assert_flat 'partition_0: {sms: 24}' 'partition: partition_0'
}

@test "capture: memory that is mapped twice, and pinned and managed memory under --all-memory" {
    captured memory nvcc
    assert_stderr 'warning: managed_0: this managed memory is device memory in the file'
    assert_stderr 'bit for bit, but not all of the graph was kept'
    assert_replays '.[0].ok'
    assert_flat 'alias: device_' 'memory: pinned, address:'
}

@test "capture: the launch that faulted is named though it shows later, and --launch failing saves it" {
    captured fault nvcc
    assert_stderr 'warning: launch 5 faulted with CUDA_ERROR_ILLEGAL_ADDRESS'
    assert_stderr 'launch 5 faulted, but for launch 0 the replay matches'
    captured failing nvcc
    assert_stderr 'graph.yaml: warning: launch 5 faulted'
    assert_stderr 'the replay faults in the same way$'
}

@test "capture: a freed pointer in a struct" {
    captured freed nvcc
    assert_stderr 'warning: n1_store: an argument points to memory that the program freed'
    refute_stderr n0_stray
}

@test "capture: check explains a refused instantiation and a refused update" {
    captured refused nvcc
    tool_json check moved/graph-0/graph.yaml
    assert_report 'any(.diagnostics[]; .code == "not-allowed" and .node == "n0_host")'
    captured update nvcc
    refute_stderr 'does not replay'
    assert_replays '.[0] | .ok and (.updates[0] | .result == "parameters_changed" and (.reason | test("height changed from 2 to 3")))'
}

@test "capture: work that missed a stream capture, the call that broke one, and NVTX ranges" {
    captured escaped nvcc
    assert_stderr 'warning: stray: this went to another stream'
    assert_flat 'label: step/own "op"'
    captured spoiled nvcc
    assert_stderr "a stream capture failed.*cuStreamSynchronize, in 'solver', gave CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"
}

@test "capture: a kernel that launches kernels brings none of the runtime's variables" {
    captured nested nvcc
    assert_exact
    (($(grep -c 'shape:' moved/graph-0/graph.yaml) == 1))
}

@test "capture: a Llama's decode step is a small file with its modules' names, and batch sizes share the weights" {
    captured llama transformers
    assert_status 0
    assert_replays 'length == 2 and all(.[]; .ok)'
    assert_written 0 'label: model/layers.3/mlp/down_proj'
    (($(wc -c <moved/graph-0/graph.yaml) < 100000 && $(wc -L <moved/graph-0/graph.yaml) <= 200))
    (($(du -sm moved | cut -f1) < $(du -sm moved/graph-0 | cut -f1) * 3 / 2))
    tool dot moved/graph-0/graph.yaml
    assert_stdout 'layers\.\*  ×4'
    (($(grep -c 'shape=' <<<"$output") <= 30))
}

@test "capture: a program whose CUPTI is held runs as ever, and is reported" {
    captured profiled nvcc
    assert_status 5
    [[ $output == "$(<plain)" ]]
    assert_stderr 'another tool, such as a profiler, holds CUPTI'
}

@test "capture: the examples replay, unless a warning names what a capture cannot hold" {
    local file
    for file in "$ROOT"/graphs/*.yaml; do
        captured "examples/$(basename "$file" .yaml)"
        echo "$file"
        assert_status 0
        grep -Eq 'warning: .*(host callback|external semaphores|launches graphs|proves nothing)' stderr ||
            assert_replays '.[].ok'
    done
}

@test "capture: a PyTorch transformer in bf16" {
    captured transformer torch
    assert_exact
}

@test "capture: --profile, --streams and dot take a captured graph" {
    captured transformer torch
    tool_json run moved/graph-0/graph.yaml -n 3 --profile --streams
    assert_status 0
    assert_report '.streams.wall_us.median > 0 and (.profile.nodes | length) == .graph.nodes'
    assert_report 'any(.profile.critical_path[]; test("layer_norm"))'
    tool dot moved/graph-0/graph.yaml
    assert_stdout 'layer_norm'
}

@test "capture: tune takes a captured graph, and what it writes elsewhere still holds" {
    captured transformer torch
    tool tune moved/graph-0/graph.yaml -o "$BATS_TEST_TMPDIR/tuned.yaml" --budget 1s
    assert_status 0
    tool_json run "$BATS_TEST_TMPDIR/tuned.yaml" -n 0
    assert_report '.ok and (.checks | length > 0)'
}

@test "capture: a decoder and a mixture of experts that are relaxed stay right for other tokens and positions" {
    local model
    for model in decoder experts; do
        captured $model yaml
        has_python_module torch || skip "needs torch"
        tool_json tune moved/graph-0/graph.yaml -o "$BATS_TEST_TMPDIR/tuned.yaml" --relax --budget 4s
        assert_status 0
        assert_report '.tune | .relax.bound > 1.1 and .relax.opaque_nodes == 0 and
            all(.trials[], .confirmation // empty; .verdict != "wrong" and .verdict != "refused")'
        python3 "$SOURCES/other_inputs.py" "$CUGRAPHRUN" moved/graph-0/graph.yaml "$BATS_TEST_TMPDIR/tuned.yaml" \
            "$(sed -n 's/^inputs //p' stderr)"
    done
}

@test "capture: a missing stream wait is a race, and the mended program has none" {
    captured without_wait torch
    assert_stderr "nothing orders them.*add 'after: .*\[race\]"
    captured with_wait torch
    assert_exact
    refute_stderr 'race'
}

@test "capture: a Triton kernel that makes its tensor maps on the device is observed rightly, or is opaque" {
    captured device_descriptor triton
    tool_json run moved/graph-0/graph.yaml -n 0 --observe
    assert_report '.observed.nodes[0] | .opaque or (.read_bytes >= 16384 and .written_bytes >= 16384)'
}

@test "capture: PyTorch's expandable segments" {
    captured expandable torch
    assert_exact
}

@test "capture: ResNet-18" {
    captured resnet torchvision
    assert_exact
}

@test "capture: a training step with backward and optimizer" {
    captured training torch
    assert_faithful
}

@test "capture: torch.compile in reduce-overhead mode" {
    captured compiled torch
    assert_exact
}

@test "capture: CuPy" {
    captured cupy_stencil cupy
    assert_exact
}

@test "capture: JAX" {
    captured jax_layers jax
    assert_exact
}
