# `capture` around programs that need no GPU. synthetic_record stands in for the library; capture_gpu.bats has the rest.
# shellcheck disable=SC2016,SC2154 # the programs expand their own variables; bats' `run` sets stderr

load helpers

setup() {
    common_setup
    require_capture_library
}

# capture_scenes [OPTION...] -- SCENE...: into the folder `out`.
capture_scenes() {
    local cubin=$BATS_FILE_TMPDIR/signatures.cubin options=()
    command -v nvcc >/dev/null || skip "needs nvcc"
    [[ -e $cubin ]] || nvcc -cubin -arch=sm_90 -o "$cubin" "$ROOT/tests/capture/signatures.cu"
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    tool capture -o out --no-verify "${options[@]}" -- "$PROGRAMS/synthetic_record" "$cubin" "${@:2}"
}

assert_written() {
    grep -Fq -- "$1" out/graph-0/graph.yaml || { echo "expected: $1" && cat out/graph-0/graph.yaml && false; }
}

@test "capture: the program keeps its input, output, arguments and status" {
    tool capture -o out -- sh -c 'cat; echo "$1" >&2; exit 7' sh --json <<<"some input"
    assert_status 7
    [[ $output == "some input" ]]
    assert_stderr '^--json$'
}

@test "capture: a program that launches no graph gets a warning, and leaves nothing" {
    tool capture -o out -- true
    assert_status 0
    assert_stderr 'warning: true launched no CUDA graph: it never initialised CUDA'
    [[ -z $(ls -A out) ]]
    tool capture -o out --strict -- true
    assert_status 2
}

@test "capture: a program that cannot start ends as in a shell" {
    run -127 "$CUGRAPHRUN" capture -o out -- ./missing
    [[ $output == *"cannot run ./missing: No such file"* ]]
    touch plain
    tool capture -o out -- ./plain
    assert_status 126
}

@test "capture: a signal reaches the program, and one that ends it ends the tool" {
    tool capture -o out -- sh -c 'trap "exit 9" TERM; kill -TERM $PPID; while :; do sleep 0.1; done'
    assert_status 9
    tool capture -o out -- sh -c 'kill -USR1 $$'
    assert_status $((128 + $(kill -l USR1)))
    [[ -z $(ls -A out) ]]
}

@test "capture: a wrong command line starts nothing" {
    local options
    for options in "" "-o out --graph x" "-o out --graph 3..3" "-o out --graph 1,,2" "-o out --graph -1" \
        "-o out --launch -1" "-o out --launch first" "-o out --timeout 5" "-o out --samples 3"; do
        # shellcheck disable=SC2086 # several words
        tool capture $options -- touch started
        assert_status 2
    done
    [[ ! -e started ]]
    tool capture -o out
    assert_status 2
    tool capture -o "" -- true
    assert_status 2
}

@test "capture: a folder that cannot be written is an error before the program starts" {
    touch file
    tool capture -o file/out -- touch started
    assert_status 3
    assert_stderr 'cannot write in file/out'
    [[ ! -e started ]]
}

@test "capture: it refuses to start under another injected tool" {
    CUDA_INJECTION64_PATH=other.so tool capture -o out -- touch started
    assert_status 5
    assert_stderr 'another tool holds CUPTI'
    [[ ! -e started ]]
}

@test "capture: the library is found beside the binary, or in lib/cugraphrun of a moved installation" {
    mkdir -p prefix/bin prefix/lib/cugraphrun
    cp "$CUGRAPHRUN" prefix/bin
    CUGRAPHRUN=prefix/bin/cugraphrun tool capture -o out -- true
    assert_status 5
    assert_stderr 'libcugraphrun-capture.so is neither in'
    cp "$LIBRARY" prefix/lib/cugraphrun
    mv prefix moved
    ln -s moved/bin/cugraphrun link
    CUGRAPHRUN=./link tool capture -o out -- printenv CUDA_INJECTION64_PATH
    assert_status 0
    [[ $output == "$(realpath moved)/lib/cugraphrun/libcugraphrun-capture.so" ]]
}

@test "capture: the library brings nothing but libc into the program" {
    run -0 ldd "$LIBRARY"
    [[ $output == *libc.so* ]]
    run -1 grep -Ev 'linux-vdso|ld-linux|lib(c|dl|pthread)\.so' <<<"$output"
}

@test "capture: every file passes check, dot and expand after it has been moved" {
    capture_scenes -- kernels transfers structure arena obstacles freed mappings
    assert_status 0
    [[ $(ls -A out) == $(printf 'graph-%d\n' {0..6}) ]]
    mv out moved
    local file
    for file in moved/*/graph.yaml; do
        tool check "$file"
        assert_status 0
        tool dot "$file"
        assert_status 0
        "$CUGRAPHRUN" expand "$file" >"${file%/*}/flat.yaml"
        tool check "${file%/*}/flat.yaml"
        assert_status 0
    done
}

@test "capture: kernels keep their names, order, arguments and attributes" {
    capture_scenes -- kernels
    assert_stderr '^out/graph-0/graph.yaml: 3 nodes, .* written; not replayed$'
    [[ $(grep -Eo '^  n[0-9]_[a-z]+' out/graph-0/graph.yaml | xargs) == "n0_scale n1_scale n2_plain" ]]
    assert_written 'args: [device_0(1024), device_0(0), 0.1, -3, 1, {struct: [{bytes: 07000000 00000000}, pinned_0(32),'
    assert_written 'args: [device_0(1024), null, {bytes: 0000c07f},'
    assert_written 'args: [device_0(8), i32(-5), i64(8589934592)]'
    assert_written 'function: plain$$1'
    assert_written 'cluster: [2, 2]'
    assert_written 'priority: -1'
    assert_written 'enabled: false'
    assert_written 'after: [{node: n0_scale, port: programmatic}]'
    assert_written 'flags: [use_node_priority]'
}

@test "capture: memory becomes init, its changes expect, and addresses that move setup" {
    capture_scenes -- kernels
    assert_written 'device_0: {shape: 4096, address: 0x6a0000000000, init: {file: device_0.bin}}'
    assert_written 'pinned_0: {shape: 256, memory: pinned}'
    assert_written 'symbol: counter, module: module_0}'
    run -1 grep untouched out/graph-0/graph.yaml
    assert_written 'function: store_address'
    assert_written 'args: [device_0(64), pinned_0(16)]'
    assert_written 'device_0(1024..1032): {file: device_0.expect_1024.bin}'
    assert_written "'expect' leaves out 8 B"
    [[ $(od -An -tx8 -N8 out/graph-0/device_0.bin) == " 1122334455667788" ]]
    [[ $(od -An -tx8 out/graph-0/device_0.expect_1024.bin) == " 0807060504030201" ]]
}

@test "capture: copies, memsets and batches become views" {
    capture_scenes -- transfers
    assert_written 'from: pageable_0, to: device_0(1..5)(4..20)'
    assert_written 'to: device_1(4..44), dtype: u32, value: 0x3f800000'
    assert_written '{write: device_1(512..520), dtype: u64, value: 9}, {wait: device_1(512..516), dtype: u32,'
    assert_written ' eq: 9}'
    assert_stderr 'warning: n1_memcpy: .* one node a row'
    assert_written 'row_3: {type: memcpy, from: pageable_0(24..32), to: device_1(248..256)}'
}

@test "capture: an address that alloc nodes reuse means the one that is alive" {
    capture_scenes -- structure
    assert_written 'args: [n0_alloc(4),'
    assert_written 'type: free, buffer: n0_alloc'
    assert_written 'args: [n4_alloc(8),'
    assert_written 'n4_alloc(8..16): {file:'
}

@test "capture: the idle part of an arena takes no file" {
    capture_scenes -- arena
    assert_written 'device_0_at_4Mi: {shape: 61436Mi, address: 0x6a0000400000}'
    (($(du -sm --apparent-size out | cut -f1) <= 5))
}

@test "capture: a launch that changes nothing is expected to change nothing, at no cost in files" {
    capture_scenes --strict -- warm
    assert_status 0
    assert_written '  device_0: {file: device_0.bin}'
    assert_written '# Note: the launch left memory as it was'
    [[ $(echo out/graph-0/*.bin) == out/graph-0/device_0.bin ]]
}

@test "capture: what cannot be replayed is named in a warning and in the file" {
    capture_scenes -- obstacles
    assert_status 0
    local words
    for words in 'n0_host: a host callback' 'n1_semaphore_wait: external semaphores' \
        'n2_conditional: the driver does not tell' 'n3_memcpy: this copies a CUDA array that is gone' \
        'n4_scale: this kernel has a launch attribute' 'n6_plain_1: a texture or a surface is not kept: it has mipmaps' \
        'device_0: that this memory has advice' 'the program has set a limit' \
        'n4_scale: an argument points to memory that is not' 'the launch left memory as it was'; do
        assert_stderr "graph.yaml: warning: $words"
        assert_written "# Warning: $words"
    done
}

@test "capture: each node whose memory was freed after it was made is named, and the graph is written" {
    capture_scenes -- freed
    assert_status 0
    assert_stderr 'warning: n0_scale, n1_scale: an argument points to memory that the program freed'
    assert_stderr 'warning: n3_memcpy: this copies from memory that was freed or cannot be read'
    assert_stderr 'warning: n3_memcpy: this copies to memory that the program freed'
    refute_stderr 'n2_scale'
    assert_stderr "warning: launch 0 faulted with CUDA_ERROR_ILLEGAL_ADDRESS; there is no 'expect'"
    assert_stderr 'warning: custom: this went to another stream'
}

@test "capture: memory that is mapped twice is stored and checked once, and unreached memory keeps its address" {
    capture_scenes -- mappings
    assert_written 'device_0_at_2Mi: {shape: 2Mi, address: 0x6a0000200000, alias: device_0}'
    assert_written 'pinned_0: {shape: 4096, memory: pinned, address: 0x6b0000000000}'
    assert_written 'managed_0: {shape: 4096, address: 0x6c0000000000}'
    assert_stderr 'warning: managed_0: this managed memory is device memory in the file'
    [[ $(cd out/graph-0 && echo *.bin) == "device_0.bin device_0.expect_16.bin" ]]
}

@test "capture: labels and names stay text" {
    capture_scenes -- mappings
    assert_written "label: 'a: \"\$\$b\"'"
    assert_written $'name: ring \xef\xbf\xbd'
}

@test "capture: folders are their owner's alone, share equal files, and can each be moved" {
    umask 022
    capture_scenes -- arena mappings mappings
    [[ $(stat -c %a out/graph-{0,1,2} out/graph-0/{graph.yaml,device_0.bin} | xargs) == "700 700 700 600 600" ]]
    [[ out/graph-1/device_0.bin -ef out/graph-2/device_0.bin && $(stat -c %a out/graph-2/device_0.bin) == 400 ]]
    assert_stderr 'graph-2/graph.yaml: 2 nodes, never launched, 2 MiB shared, '
    mv out/graph-2 alone
    rm -rf out
    tool check alone/graph.yaml
    assert_status 0
}

@test "capture: a folder is replaced only with --force, and the others stay" {
    mkdir -p out/graph-0 out/graph-7
    touch out/graph-{0,7}/mine
    capture_scenes -- kernels
    assert_status 2
    assert_stderr 'out/graph-[07] already exists'
    [[ -e out/graph-0/mine ]]
    capture_scenes --force -- kernels
    assert_status 0
    [[ -e out/graph-0/graph.yaml && ! -e out/graph-0/mine && -e out/graph-7/mine ]]
}

@test "capture: --graph chooses by number" {
    capture_scenes --graph 0,2..4,9 -q -- kernels kernels kernels kernels kernels
    assert_status 0
    [[ $(ls -A out) == $(printf 'graph-%d\n' 0 2 3) ]]
    assert_stderr 'there is no graph 9: the program launched 5 graphs'
    refute_stderr 'written'
}

@test "capture: a graph that was cut off is an error, and leaves no folder" {
    tool capture -o out -- sh -c 'mkdir "$CUGRAPHRUN_CAPTURE/0" && touch "$CUGRAPHRUN_CAPTURE/0/begun"'
    assert_status 3
    assert_stderr 'out/graph-0: error: not captured: the program ended'
    [[ -z $(ls -A out) ]]
}
