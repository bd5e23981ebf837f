#!/usr/bin/env bats
# Files as people save them give the result of a clean one, or a message with the place and the cause.

load helpers
load format

setup() {
    common_setup
    graph clean.yaml <<'EOF'
# Größe
name: café
params: {n: 4}
modules:
  m: |
    #define TWICE(x) \
      (2 * (x))
    __global__ void twice(int *x) { x[threadIdx.x] = TWICE(x[threadIdx.x]); }
buffers:
  x: {dtype: i32, shape: n, init: i}
nodes:
  second: {type: kernel, function: twice, block: n, args: [x], after: first}
  first: {type: empty}
expect:
  x: 2 * i
EOF
    "$CUGRAPHRUN" expand clean.yaml >clean.flat
}

# Standard input means what clean.yaml does, both as a file and through a pipe.
same_as_clean() {
    tee variant.yaml | "$CUGRAPHRUN" expand - | diff clean.flat -
    "$CUGRAPHRUN" expand variant.yaml | diff clean.flat -
}

# fails_with FILE CODE LINE REGEX
fails_with() {
    tool_json check "$1"
    assert_status 2
    assert_diagnostic "${@:2}"
}

@test "line ends" {
    sed 's/$/\r/' clean.yaml | same_as_clean
    tr '\n' '\r' <clean.yaml | same_as_clean
    head -c -1 clean.yaml | same_as_clean
}

@test "a byte order mark, and UTF-16" {
    { printf '\xef\xbb\xbf' && cat clean.yaml; } | same_as_clean
    { printf '\xff\xfe' && sed 's/$/\r/' clean.yaml | iconv -f UTF-8 -t UTF-16LE; } | same_as_clean
    { printf '\xfe\xff' && iconv -f UTF-8 -t UTF-16BE clean.yaml; } | same_as_clean
}

@test "document markers" {
    { echo --- && cat clean.yaml; } | same_as_clean
    { printf '%%YAML 1.2\n---\n' && cat clean.yaml && echo ...; } | same_as_clean
}

@test "sorted keys and JSON, as other programs write them" {
    require_python yaml
    python -c 'import sys, yaml; yaml.safe_dump(yaml.safe_load(sys.stdin.buffer), sys.stdout)' <clean.yaml | same_as_clean
    reverse_keys clean.yaml | same_as_clean
    reverse_keys clean.yaml | jq --tab . | same_as_clean
}

@test "an error has the same place whatever the encoding" {
    printf 'name: é\r\nnodes: {é: {type: empty}}\r\n' | iconv -f UTF-8 -t UTF-16 >wide.yaml
    fails_with wide.yaml bad-value 2 "'é' cannot name"
    assert_report '.diagnostics[0].column == 9'
    assert_stderr '2 \| nodes: \{é: '
}

@test "paths with spaces and accents, in any locale" {
    mkdir 'mes données'
    printf abcd >'mes données/entrée 1.bin'
    echo '__global__ void f(const char *) {}' >'mes données/noyau à.cu'
    graph 'mes données/graphe é.yaml' <<<'{modules: {m: noyau à.cu}, buffers: {x: {shape: 4, init: {file: entrée 1.bin}}},
        nodes: {a: {type: kernel, function: f, args: x}}}'
    LC_ALL=C tool_json check 'mes données/graphe é.yaml'
    assert_report '.ok and .file == "mes données/graphe é.yaml"'
}

@test "a tab, and a Latin-1 byte" {
    printf 'nodes:\n\ta: {type: empty}\n' >tab.yaml
    fails_with tab.yaml syntax 2 tab
    iconv -f UTF-8 -t LATIN1 clean.yaml >latin.yaml
    fails_with latin.yaml syntax 1 UTF-8
}

@test "text that was copied from a web page or a chat" {
    sed 's/^name: /name:\xc2\xa0/' clean.yaml >space.yaml
    fails_with space.yaml syntax 2 'no-break space'
    { echo '```yaml' && cat clean.yaml; } >fenced.yaml
    fails_with fenced.yaml syntax 1 'Markdown fence'
}

@test "an empty file, a folder, a missing file and a binary" {
    touch empty.yaml
    fails_with empty.yaml syntax 1 empty
    mkdir folder
    fails_with folder file null 'folder.*(directory|folder)'
    fails_with gone.yaml file null 'gone.yaml.*No such file'
    fails_with "$CUGRAPHRUN" syntax 1
}

@test "a truncated .npy, and a data file of the wrong size" {
    require_python numpy
    python -c 'import numpy; numpy.save("whole.npy", numpy.zeros(100, "float32"))'
    graph <<<$'nodes: {}\nbuffers: {x: {init: {file: x.npy}}}'
    head -c 200 whole.npy >x.npy
    fails_with graph.yaml file 2 'x.npy.*400'
    head -c 20 whole.npy >x.npy
    fails_with graph.yaml file 2 'x.npy.*header'
    graph <<<$'nodes: {}\nbuffers: {x: {dtype: f32, shape: 4, init: {file: x.bin}}}'
    printf 12345 >x.bin
    fails_with graph.yaml file 2 "x.bin has 5 bytes, and 'x' needs 16"
}

@test "a truncated cubin" {
    graph <<<$'nodes: {a: {type: kernel, function: f}}\nmodules: {m: m.cubin}'
    head -c 300 "$CUGRAPHRUN" >m.cubin
    fails_with graph.yaml file 2 'm.cubin'
    assert_report '.diagnostics | length == 1'
}
