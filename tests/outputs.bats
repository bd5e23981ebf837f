#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats' `run` sets stderr
# No output costs the user a file, and no text of theirs reaches the terminal as a control code.

load helpers

setup() {
    common_setup
    use_stub
    echo '// precious' | tee kernel.h host.h >original
    printf 'data' | tee data-1.bin data-2.bin >later.bin
    graph <<'EOF'
params: {n: 1, to: saved.bin}
modules:
  k: "#define NAME \"kernel.h\"\n#include NAME\n__global__ void k() {}"
  h: {language: c, source: "void f(void **args) {}", options: [-include, host.h]}
buffers: {x: {shape: 4, init: {file: "data-${n}.bin"}}}
nodes: {a: {type: kernel, function: k}, b: {type: host, function: f}}
updates: [{buffers: {x: {init: {file: later.bin}}}}]
save: {x: $to}
EOF
}

assert_refused() {
    tool "$@"
    assert_status 2
    assert_stderr 'would overwrite an input'
}

@test "no output replaces a header or an update's data, under any name" {
    ln kernel.h hard.h
    ln -s . here
    for path in kernel.h hard.h here/host.h later.bin; do
        assert_refused dot graph.yaml -o $path
        assert_refused expand graph.yaml -o $path
        assert_refused tune graph.yaml -o $path --no-profile --budget 1s
        assert_refused -n 0 graph.yaml -D to=$path
        assert_refused -n 0 graph.yaml --trace $path
    done
    cmp kernel.h original
    cmp host.h original
    [[ $(<later.bin) == data ]]
}

@test "no output replaces a library, or what only one launch reads" {
    echo '__global__ void f(int) {}' | tee k0.cu >k1.cu
    cp original libown.so
    graph <<'EOF'
modules: {k: k0.cu, h: {language: c, source: "void g(void **args) {}", libraries: [libown.so]}}
nodes: {a: {type: kernel, function: f, args: 1}}
each_launch: {patches: [{}, {modules: {k: k1.cu}, nodes: {a: {args: [{file: later.bin}]}}}]}
EOF
    for path in libown.so k1.cu later.bin; do
        assert_refused dot graph.yaml -o $path
        assert_refused expand graph.yaml -o $path
    done
}

@test "no output replaces the file on standard input, or the report that is drawn" {
    cp graph.yaml copy
    # shellcheck disable=SC2094 # that is the mistake
    assert_refused expand - -o graph.yaml <graph.yaml
    cmp graph.yaml copy
    # shellcheck disable=SC2094 # likewise
    assert_refused expand graph.yaml --update - -o copy <copy
    echo '{"profile": {"nodes": [{"node": "a", "count": 1, "total_us": 1}]}}' >report.json
    assert_refused dot graph.yaml --report report.json -o ./report.json
}

@test "no point of a sweep replaces the input of another" {
    # shellcheck disable=SC2016 # a param
    sed -i 's/x: $to/x: "data-${next}.bin"/; s/to: saved.bin/next: n + 1/' graph.yaml
    printf DATA >data-2.bin
    assert_refused -n 0 graph.yaml --sweep n=1,2
    [[ $(<data-2.bin) == DATA && ! -e data-3.bin ]]
}

@test "two saves to one new file are found through links" {
    ln -s . here
    ln -s new.bin link.bin
    for other in here/new.bin link.bin; do
        echo "{buffers: {x: {shape: 2}}, nodes: {}, save: {x(0): new.bin, x(1): $other}}" >two.yaml
        tool_json check two.yaml
        assert_diagnostic bad-value 1 'saved to twice'
    done
}

@test "a write-protected file is refused, even for root, and another keeps its mode" {
    install -m 444 original locked
    for command in 'expand graph.yaml -o locked' '-n 0 graph.yaml -D to=locked' 'tune graph.yaml -o locked'; do
        # shellcheck disable=SC2086 # several words
        tool $command
        assert_status 3
        assert_stderr 'cannot write .*locked: Permission denied'
    done
    cmp locked original
    umask 077
    install -m 775 original shared
    tool expand graph.yaml -o shared
    [[ $(stat -c %a shared) == 775 ]]
    grep -q nodes shared
}

@test "a signal leaves no temporary file, during a save or a compile" {
    mkdir out tmp
    echo '{buffers: {x: {shape: 300Mi, memory: pageable}}, nodes: {}, save: {x: out/x.bin}}' >large.yaml
    "$CUGRAPHRUN" -q -n 0 large.yaml 3>&- &
    while kill -0 $! && [[ ! $(find "/proc/$!/fd" -lname "$PWD/out/*") ]]; do :; done 2>/dev/null
    kill -TERM $! || true
    wait $! || true
    [[ ! $(find out -type f ! -name x.bin) ]]

    printf '#!/bin/sh\ntouch started\nexec sleep 2\n' >slow-cc
    chmod +x slow-cc
    TMPDIR=$PWD/tmp CC=$PWD/slow-cc "$CUGRAPHRUN" -q -n 0 graph.yaml 3>&- &
    until [[ -e started ]]; do kill -0 $!; done
    [[ $(ls tmp) ]]
    kill -TERM $!
    wait $! || (($? == 143))
    [[ ! $(ls tmp) ]]
}

@test "names and paths reach the terminal without control codes" {
    local name=$'x\e[2J.yaml' control=$'[\e\a]|\xc2\x9b'
    graph "$name" <<'EOF'
name: "a\e]0;title\a\u009b"
params: {word: "b\e[2J", n: 1}
buffers: {x: {shape: 1}}
nodes: {a: {type: empty}}
save: {x: "${n}${word}.bin"}
updates: [{name: "c\e[2J"}]
EOF
    for options in check '-n 1' '-n 1 --csv' '-n 1 --sweep n=1,2' $'-D wrong\e=1' $'--flags \e[2J'; do
        # shellcheck disable=SC2086 # several words
        tool $options "$name"
        [[ $output$stderr == *'\x1b'* && ! $output$stderr =~ $control ]]
    done
    tool tune "$name" -o $'out\e[2J.yaml' --no-profile
    [[ $output == *'out\x1b'* && ! $output$stderr =~ $control ]]
}
