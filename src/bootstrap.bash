# Installs what is missing and builds, for quickstart, tests/run and .ci/. All that it prints goes to standard error.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build_dir=$(realpath -m "${CUGRAPHRUN_BUILD_DIR:-$root/build}")

has_header() {
    "${CC:-cc}" -E -x c - <<<"#include <$1>"
}

# Asks for the thing itself and not for a package, so the answer holds on any system.
is_installed() {
    case $1 in
    gcc) command -v "${CC:-cc}" ;;
    g++) [[ $("${CC:-cc}" -print-file-name=libsupc++.a) == /* ]] ;;
    libc6-dev) has_header stdio.h ;;
    libvulkan-dev) has_header vulkan/vulkan.h ;;
    libglib2.0-dev) pkg-config --exists glib-2.0 ;;
    libjansson-dev) pkg-config --exists jansson ;;
    libyaml-dev) pkg-config --exists yaml-0.1 ;;
    libzstd-dev | liblz4-dev) pkg-config --exists "${1%-dev}" ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" ;;
    dpkg-dev) command -v dpkg-shlibdeps || ! command -v dpkg ;;
    graphviz) command -v dot ;;
    gnuplot-nox) command -v gnuplot ;;
    python3-pip) python3 -m pip --version ;;
    python3-*) /usr/bin/python3 -c "import ${1#python3-}" ;;
    *) command -v "$1" ;;
    esac &>/dev/null
}

# install_packages DEBIAN_PACKAGE...
install_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    if ! is_installed apt-get || ! is_installed "${apt[0]}"; then
        echo "Install these packages, named as on Debian, and try again: ${missing[*]}"
        exit 1
    fi
    echo "Installing ${missing[*]}"
    # One broken source fails the update, though the packages may come from another.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
} >&2 </dev/null

# Some installations of the toolkit lack the headers of the Compute Sanitizer API. NVIDIA's package of them then goes into
# the build folder, where CMake looks too. Without a network, the build goes on without them.
install_sanitizer_headers() {
    local toolkit folder=$build_dir/sanitizer nvcc
    nvcc=$(command -v nvcc) || true
    for toolkit in "$folder" "${CUDA_HOME-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /opt/cuda; do
        if [[ -e $toolkit/compute-sanitizer/include/sanitizer_patching.h ]]; then return; fi
    done
    install_packages python3-pip
    if python3 -m pip install -q --no-deps --target "$folder/package" 'nvidia-cuda-sanitizer-api==13.0.*'; then
        mkdir -p "$folder/compute-sanitizer/include"
        cp "$folder"/package/nvidia/*/include/sanitizer*.h "$folder"/package/nvidia/*/include/generated_* \
            "$folder/compute-sanitizer/include"
    fi
    rm -rf "$folder/package"
} >&2 </dev/null

# build TARGET [CMAKE_OPTION...]
build() {
    install_packages gcc g++ libc6-dev make cmake pkg-config libglib2.0-dev libjansson-dev libyaml-dev libzstd-dev \
        liblz4-dev libvulkan-dev
    if is_installed ninja; then
        export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    fi
    cmake -S "$root" -B "$build_dir" --log-level=WARNING "${@:2}" >/dev/null
    cmake --build "$build_dir" --parallel "$(nproc)" --target "$1"
} >&2 </dev/null
