# One clone of this repository is built, installed and packed. It is then deleted, and the installed tree is moved.
load helpers

setup_file() {
    command -v cmake && git -C "$ROOT" rev-parse HEAD && pkg-config glib-2.0 yaml-0.1 jansson || return 0
    # The sanitized run would only repeat the plain one.
    ! grep -q __asan_init "$CUGRAPHRUN" || return 0
    cd "$BATS_FILE_TMPDIR" || return
    git clone -q "file://$ROOT" clone
    cmake -S clone -B build -DBUILD_TESTING=OFF
    cmake --build build --parallel "$(nproc)"
    cmake --install build --prefix first
    cpack --config build/CPackConfig.cmake -G TGZ -B packages
    ! command -v dpkg-shlibdeps || cpack --config build/CPackConfig.cmake -G DEB -B packages
    cp build/CMakeCache.txt .
    find build -name 'test_*' -type f -executable >test_programs
    mv first 'moved here'
    rm -rf clone build
}

setup() {
    common_setup
    PREFIX="$BATS_FILE_TMPDIR/moved here"
    [[ -d $PREFIX ]] || skip "needs cmake, the libraries' headers and a git checkout, and is not repeated under sanitizers"
    SHARE=$PREFIX/share/cugraphrun
    PATH=$PREFIX/bin:$PATH
    CUGRAPHRUN=$PREFIX/bin/cugraphrun
}

@test "a plain configure is optimised, and BUILD_TESTING=OFF builds no test" {
    grep -x 'CMAKE_BUILD_TYPE:STRING=Release' "$BATS_FILE_TMPDIR/CMakeCache.txt"
    [[ ! -s $BATS_FILE_TMPDIR/test_programs && -z $(find "$PREFIX" -name 'libcuda*') ]]
}

@test "the moved tree has its manual and schema, and its examples find their kernels" {
    for page in "$ROOT"/man/*.[1-9]; do
        [[ -s $PREFIX/share/man/man${page##*.}/${page##*/} ]]
    done
    cugraphrun schema | cmp - "$SHARE/cugraphrun.schema.json"
    tool check --strict "$SHARE"/graphs/*.yaml
    assert_status 0
}

@test "the moved tool finds its capture library" {
    # shellcheck disable=SC2016 # the inner shell expands it
    tool capture -o out -- sh -c 'echo "$CUDA_INJECTION64_PATH"'
    [[ $(realpath "${lines[0]}") == "$PREFIX/lib/cugraphrun/libcugraphrun-capture.so" ]]
}

@test "the installed bats helper skips without a GPU, and fails a report that is not as asserted" {
    {
        echo "load '$SHARE/bats-helper'"
        printf '@%s\n' 'test "gpu" { STUB_FAIL=cuInit require_gpu; }' \
            'test "true" { run_graph check graph.yaml; assert_report ".graph.nodes == 0"; }' \
            'test "false" { run_graph check graph.yaml; assert_report ".graph.nodes == 1"; }'
    } >user.bats
    graph <<<'nodes: {}'
    use_stub
    CUGRAPHRUN_REQUIRE_GPU='' run bats --tap user.bats
    [[ $output == *'ok 1 gpu # skip needs a GPU'*$'\nok 2 true\nnot ok 3 false'* ]]
}

complete_bash() {
    COMP_WORDS=(cugraphrun "$@") COMP_CWORD=$# COMPREPLY=()
    _cugraphrun cugraphrun "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
    echo "${COMPREPLY[*]}"
}

@test "bash completes commands, files, each command's options, and flags" {
    # shellcheck source=src/package/completion.bash
    source "$PREFIX/share/bash-completion/completions/cugraphrun"
    touch chain.yaml
    [[ $(complete_bash ch) == 'chain.yaml check' ]]
    [[ $(complete_bash chain.yaml --swe) == --sweep ]]
    [[ $(complete_bash check --swe) == '' ]]
    [[ $(complete_bash red) == reduce && $(complete_bash expo) == export && $(complete_bash reduce --no) == *--node* ]]
    [[ $(complete_bash check --flags up) == upload ]]
}

@test "zsh completes commands and each command's options" {
    command -v zsh || skip "needs zsh"
    # shellcheck disable=SC2016 # zsh expands these
    run zsh -fc '
        _describe() { print -l -- ${(P)2} }; _files() {}
        fpath=($1); autoload _cugraphrun
        words=(cugraphrun "") CURRENT=2 PREFIX=; _cugraphrun
        words=(cugraphrun check -) CURRENT=3 PREFIX=-; _cugraphrun' - "$PREFIX/share/zsh/site-functions"
    assert_stdout '^devices:list the GPUs'
    assert_stdout '^--strict:Make warnings errors'
    [[ $output != *--sweep* ]]
}

@test "the tarball carries each library that it needs, with its licence" {
    tar -xzf "$BATS_FILE_TMPDIR"/packages/*.tar.gz --strip-components 1
    run ldd bin/cugraphrun
    assert_stdout "libyaml.* => $PWD/bin/../lib/cugraphrun/"
    while read -r name _ path _; do
        [[ $name =~ ^(libc|libm|linux-vdso)\.so|ld-linux ]] || [[ $path == "$PWD"/* && -n $(ls share/doc/*/licences/"$name") ]]
    done <<<"$output"
    bin/cugraphrun check share/cugraphrun/graphs/jacobi.yaml
}

@test "the Debian package depends on the libraries, and carries none" {
    command -v dpkg-shlibdeps || skip "needs dpkg-dev"
    run dpkg --field "$BATS_FILE_TMPDIR"/packages/*.deb Depends
    assert_stdout 'libglib2.0-0.*libjansson4.*libyaml'
    run dpkg --contents "$BATS_FILE_TMPDIR"/packages/*.deb
    assert_stdout './usr/bin/cugraphrun$'
    assert_stdout './usr/lib/cugraphrun/libcugraphrun-capture.so$'
    [[ $output != *libyaml* ]]
}
