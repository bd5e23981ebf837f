# --plot, with the stub's times.
# shellcheck disable=SC2154,SC2016 # bats' `run` sets stderr, and backquotes are the point of one test

load helpers

setup() {
    common_setup
    use_stub
    graph <<'END'
params: {n: 1, how: a}
nodes: {a: {type: kernel, function: nop, for: {k: n}, label: $how}}
END
}

# The texts of an SVG file, which must be well formed, one on each line.
texts_of() {
    /usr/bin/python3 -c 'import sys, xml.etree.ElementTree as tree
for text in tree.parse(sys.argv[1]).iterfind(".//{*}text"): print("".join(text.itertext()).strip())' "$1"
}

need_gnuplot() {
    command -v gnuplot >/dev/null || skip "needs gnuplot"
}

@test "the last param is the axis, and each other value and its streams have a curve" {
    need_gnuplot
    tool graph.yaml -n 8 --streams --sweep how=one,two --sweep n=1:64:x4 --plot out.svg
    assert_status 0
    run texts_of out.svg
    for text in n 'graph, how=one' 'streams, how=one' 'graph, how=two' 'streams, how=two' 'graph.yaml on Stub'; do
        grep -qxF "$text" <<<"$output"
    done
}

@test "texts stay texts, on the axis and in the title" {
    need_gnuplot
    local name='a_b^2 <&> `touch made` '\''; system "touch made" @x \.yaml'
    mv graph.yaml "$name"
    tool "$name" -n 1 --sweep 'how=x_1,50%d' --plot out.svg
    assert_status 0
    run texts_of out.svg
    [[ ! -e made ]]
    for text in "$name on Stub" x_1 '50%d'; do
        grep -qxF "$text" <<<"$output"
    done
}

@test "a point with a wrong result is not drawn" {
    need_gnuplot
    printf '%s\n' 'buffers: {x: {shape: 1}}' 'expect: {x: n - 1}' >>graph.yaml
    tool graph.yaml -n 1 --no-blame --sweep n=1,2 --sweep how=a,b --plot out.svg
    assert_status 1
    [[ $(texts_of out.svg | grep graph,) == 'graph, n=1' ]]
}

@test "without gnuplot nothing is run, and the message says what to install" {
    run --separate-stderr env PATH=/nowhere STUB_LOG=calls "$CUGRAPHRUN" graph.yaml --sweep n=1,2 --plot out.svg
    assert_status 5
    assert_stderr 'install gnuplot'
run ! grep -q cuGraphLaunch calls
}

@test "--plot needs a sweep, and overwrites no input" {
    tool graph.yaml --plot out.svg
    assert_status 2
    assert_stderr 'needs --sweep'
    tool graph.yaml --sweep n=1,2 --plot ./graph.yaml
    assert_status 2
    grep -q '^nodes' graph.yaml
}
