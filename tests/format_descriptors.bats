# Tensor maps, textures, surfaces, CUDA arrays and arguments from files, as far as they need no GPU.
load helpers
load format

setup() {
    common_setup
    given <<'EOF'
modules:
  m: |
    #include <cuda.h>
    struct Wide { long first; float *p; int count; int rest[11]; };
    __global__ void map(const __grid_constant__ CUtensorMap m) {}
    __global__ void look(cudaTextureObject_t t) {}
    __global__ void paint(cudaSurfaceObject_t s) { surf2Dwrite(1.0f, s, 0, 0); }
    __global__ void wide(Wide w) {}
    __global__ void put(float *p) {}
buffers:
  x: {dtype: f32, shape: [64, 512]}
  odd: {dtype: f32, shape: [8, 7]}
  whole: {dtype: i32, shape: [4, 8, 16]}
  array: {dtype: f32, shape: [8, 8], memory: array}
EOF
}

# call FUNCTION ARGUMENT
call() {
    echo "nodes: {k: {type: kernel, function: $1, args: [$2]}}"
}

@test "a tensor map keeps each option" {
    local options='box: [8, 16], element_strides: [2, 1], swizzle: 64B, l2_promotion: 256B, fill: nan, convert: tf32'
    means "$(call map "{tensor_map: x(8..16), $options}")" "{tensor_map: x(8..16), $options}"
    options='im2col: {lower: [-1], upper: [0], channels: 4, pixels: 8}'
    means "$(call map "{tensor_map: whole, $options}")" "$options"
}

@test "each rule of a tensor map is named" {
    rejects "$(call map '{tensor_map: x}')" missing-key "'box' or 'im2col'"
    rejects "$(call map '{tensor_map: x, box: 8}')" bad-value 'needs 2 numbers'
    rejects "$(call map '{tensor_map: x, box: [1, 260]}')" bad-value 256
    rejects "$(call map '{tensor_map: x, box: [1, 6]}')" bad-value 'multiple of 16 bytes, not 24'
    rejects "$(call map '{tensor_map: x(..)(1..9), box: [1, 4]}')" bad-value 'address must be a multiple of 16 bytes'
    rejects "$(call map '{tensor_map: odd, box: [1, 4]}')" bad-value 'strides must be multiples of 16 bytes'
    rejects "$(call map '{tensor_map: x, box: [1, 16], swizzle: 32B}')" bad-value 'at most 32 bytes, not 64'
    rejects "$(call map '{tensor_map: x, box: [1, 4], element_strides: [9, 1]}')" bad-value element_strides
    rejects "$(call map '{tensor_map: x, box: [1, 4], interleave: 16B}')" bad-value 'at least 3 dimensions'
    rejects "$(call map '{tensor_map: whole, box: [1, 1, 8], interleave: 32B}')" bad-value 'needs a swizzle of 32B'
    rejects "$(call map '{tensor_map: whole, box: [1, 1, 2], interleave: 16B}')" bad-value 'multiple of 16 bytes, not 8'
    rejects "$(call map '{tensor_map: whole, box: [1, 1, 4], fill: nan}')" bad-value 'filled with NaN'
    rejects "$(call map '{tensor_map: x, box: [256, 256]}')" bad-value 'shared memory'
    rejects "$(call map '{tensor_map: x, im2col: {channels: 4, pixels: 8}}')" bad-value '3 to 5 dimensions'
    rejects "$(call map '{tensor_map: whole, im2col: {lower: 8, channels: 4, pixels: 8}}')" bad-value 'must not be empty'
    rejects "$(call map '{tensor_map: odd, shape: [8, 8], box: [1, 4]}')" bounds 'reaches over 256 bytes'
}

@test "each rule of a texture and a surface is named" {
    rejects "$(call look '{texture: odd}')" bad-value 'multiple of 32 bytes apart'
    rejects "$(call look '{texture: x(..)(8..16)}')" bad-value 'multiple of 512 bytes'
    rejects "$(call look '{texture: whole}')" bad-value 'needs a CUDA array'
    rejects "$(call look '{texture: whole(0), filter: linear}')" bad-value 'needs reals'
    rejects "$(call look '{texture: x, address: wrap}')" bad-value 'normalized: true'
    rejects "$(call look '{texture: x(0), filter: linear}')" bad-value tex1Dfetch
    rejects "$(call look '{texture: x, box: [1, 4]}')" bad-value "'box' does not go with 'texture'"
    rejects "$(call paint '{surface: x}')" bad-value 'no CUDA array'
    rejects "$(call put array)" arguments 'has no address'
}

@test "a parameter that takes a descriptor gets no address, however it is written" {
    local argument
    for argument in x '{struct: [x]}'; do
        rejects "$(call look "$argument")" arguments 'an address'
        assert_report '.diagnostics[0].help | contains("{texture: x}")'
    done
    rejects "$(call map x)" arguments 'an address'
}

@test "the views of descriptors count in races" {
    local reader
    for reader in 'map, args: {tensor_map: x(0..8), box: [1, 4]}' 'look, args: {texture: x(0..8)}'; do
        accepts "nodes: {a: {type: kernel, function: $reader}, b: {type: memset, to: x(7)}}" '.diagnostics[0].code == "race"'
        accepts "nodes: {a: {type: kernel, function: $reader}, b: {type: memset, to: x(8)}}" '.diagnostics == []'
    done
    accepts 'nodes: {a: {type: kernel, function: paint, args: {surface: array}}, b: {type: memcpy, from: array(0), to: x(0)(0..8)}}' \
        '.diagnostics[0].code == "race"'
}

@test "an argument's bytes can come from a file, with values at some offsets" {
    head -c 100 /dev/zero >args.bin
    means "$(call wide '{file: args.bin, offset: 36}')" 'args.bin, offset: 36, size: 64}'
    means "$(call wide '{at: {16: i32(3), 8: x(1)}, size: 64, file: args.bin}')" 'size: 64, at: {8: x(1), 16: '
    rejects "$(call wide '{file: none.bin}')" file 'cannot read none.bin'
    rejects "$(call wide '{file: args.bin, offset: 40, size: 64}')" file 'has 100 bytes, and this argument needs 104'
    rejects "$(call wide '{file: args.bin}')" arguments 'is given 100 bytes'
    rejects "$(call wide '{file: args.bin, size: 64, at: {4: x}}')" arguments 'aligned to 8 bytes'
    rejects "$(call wide '{file: args.bin, size: 64, at: {16: 3}}')" arguments 'typed number'
    rejects "$(call wide '{file: args.bin, size: 64, at: {8: x, 12: i32(1)}}')" arguments 'overlaps the one at offset 8'
    rejects "$(call wide '{file: args.bin, size: 64, at: {62: {bytes: 00 00 00}}}')" arguments 'ends past'
    rejects "$(call wide '{file: args.bin, size: 64}')"$'\nsave: {x: args.bin}' bad-value 'would overwrite an input' 2
}
