# What kernels get through tensor maps, textures and surfaces.
load helpers
load gpu

# with_descriptors <<EOF: as `holds`, with the kernels of descriptors.cu, and as streams too.
with_descriptors() {
    { echo "modules: {m: $ROOT/tests/data/descriptors.cu}" && cat; } >whole.yaml
    holds --streams <whole.yaml
    assert_reports 'all(.[]; .streams.wall_us.median > 0)'
}

@test "tensor maps: a view, its own shape, element strides, a struct field and what lies outside" {
    with_descriptors <<'EOF'
buffers:
  x: {dtype: f32, shape: [16, 64], init: i}
  out: {dtype: f32, shape: [6, 32]}
nodes:
  view: {type: kernel, function: load, args: [{tensor_map: x(2..10)(8..40), box: [4, 8], l2_promotion: 128B}, out(0), 128, 4, 1]}
  own: {type: kernel, function: load, args: [{tensor_map: x, shape: [8, 8], strides: [12, 1], box: [4, 8]}, out(1), 128, 0, 0]}
  steps: {type: kernel, function: load, args: [{tensor_map: x, box: [12, 8], element_strides: [3, 1]}, out(2), 128, 0, 0]}
  field: {type: kernel, function: load_from_struct, args: {struct: {bytes: 128, map: {tensor_map: x, box: [2, 16]}, out: out(3)}}}
  zero: {type: kernel, function: load, args: [{tensor_map: x, box: [4, 8]}, out(4), 128, 60, 0]}
  nan: {type: kernel, function: load, args: [{tensor_map: x, box: [4, 8], fill: nan}, out(5), 128, 60, 0]}
expect:
  out(0): (3 + i // 8) * 64 + 12 + i % 8
  out(1): i // 8 * 12 + i % 8
  out(2): i // 8 * 192 + i % 8
  out(3): i // 16 * 64 + i % 16
  out(4): i // 8 * 64 + 60 + i % 8 if i % 8 < 4 else 0
  out(5)(4..8): {dtype: u32, min: 0x7f800001}
EOF
}

@test "tensor maps: each swizzle, interleave, and rounding to tf32" {
    with_descriptors <<'EOF'
buffers:
  x: {dtype: u32, shape: [64, 32], init: i}
  fine: {dtype: f32, shape: [1, 4], init: 1 + 2 ** -20}
  cube: {dtype: u32, shape: [2, 4, 4, 4], init: i}
  out: {dtype: u32, shape: [4, 256]}
  rounded: {dtype: f32, shape: 4}
nodes:
  by_32: {type: kernel, function: load, args: [{tensor_map: x(..)(0..8), box: [32, 8], swizzle: 32B}, out(0), 1024, 0, 0]}
  by_64: {type: kernel, function: load, args: [{tensor_map: x(..)(0..16), box: [16, 16], swizzle: 64B}, out(1), 1024, 0, 0]}
  by_128: {type: kernel, function: load, args: [{tensor_map: x, box: [8, 32], swizzle: 128B}, out(2), 1024, 0, 0]}
  interleaved:
    type: kernel
    function: load_3d
    args: [{tensor_map: cube, shape: [2, 4, 4], strides: [64, 16, 1], box: [1, 1, 4], interleave: 16B}, out(3), 64]
  tf32: {type: kernel, function: load, args: [{tensor_map: fine, box: [1, 4], convert: tf32}, rounded, 16, 0, 0]}
expect:
  out(0): i // 8 * 32 + (i ^ (i >> 3 & 4)) % 8
  out(1): i // 16 * 32 + (i ^ (i >> 3 & 12)) % 16
  out(2): i ^ (i >> 3 & 28)
  out(3)(0..16): i
  rounded: 1
EOF
}

@test "tensor maps: im2col has its corners in the order of the shape" {
    with_descriptors <<'EOF'
buffers:
  images: {dtype: u32, shape: [1, 3, 5, 4], init: i // 4 + 1}
  out: {dtype: u32, shape: [8, 4]}
nodes:
  k:
    type: kernel
    function: load_pixels
    args: [{tensor_map: images, im2col: {lower: [0, -1], upper: [0, -2], channels: 4, pixels: 8}}, out, 128, -1, 0]
expect:
  out(..)(0): [0, 1, 2, 3, 0, 6, 7, 8]
EOF
}

@test "textures: channels, filters, address modes, normalised coordinates and integers as fractions" {
    with_descriptors <<'EOF'
buffers:
  pixels: {dtype: f32, shape: [2, 4], init: i}
  image: {dtype: f32, shape: [4, 8], init: i}
  bytes: {dtype: u8, shape: [2, 32], init: 51}
  four: {dtype: f32, shape: [2, 4]}
  out: {dtype: f32, shape: 7}
nodes:
  channels: {type: kernel, function: fetch, block: 2, args: [{texture: pixels, channels: 4}, four]}
  linear: {type: kernel, function: sample, args: [{texture: image, filter: linear}, out(0), 1, 1]}
  clamp: {type: kernel, function: sample, args: [{texture: image}, out(1), 20, 1]}
  border: {type: kernel, function: sample, args: [{texture: image, address: border, border: -7}, out(2), 20, 1]}
  wrap: {type: kernel, function: sample, args: [{texture: image, address: wrap, normalized: true}, out(3), 1.2, 0.3]}
  mirror: {type: kernel, function: sample, args: [{texture: image, address: mirror, normalized: true}, out(4), 1.2, 0.3]}
  each: {type: kernel, function: sample, args: [{texture: image, address: [clamp, wrap], normalized: true}, out(5), 1.2, 1.3]}
  fraction: {type: kernel, function: sample, args: [{texture: bytes, read: normalized_float}, out(6), 0, 0]}
expect:
  four: i
  out: {equals: [4.5, 15, -7, 9, 14, 25, 0.2], ulp: 2}
EOF
}

@test "CUDA arrays: each layout, copies in and out, and a surface that starts afresh in every run" {
    with_descriptors <<'EOF'
buffers:
  volume: {dtype: f32, shape: [2, 3, 4], memory: array, init: i}
  layers: {dtype: f32, shape: [3, 4], memory: array, layout: layered, init: i}
  cube: {dtype: f32, shape: [6, 2, 2], memory: array, layout: cubemap, init: i // 4}
  canvas: {dtype: f32, shape: [4, 8], memory: array, init: i}
  patch: {dtype: f32, shape: [2, 3], init: -1}
  copied: {dtype: f32, shape: [4, 8], memory: pinned}
  out: {dtype: f32, shape: 3}
nodes:
  a: {type: kernel, function: sample_3d, args: [{texture: volume}, out(0), 3, 1, 1]}
  b: {type: kernel, function: sample_layer, args: [{texture: layers}, out(1), 1, 2]}
  c: {type: kernel, function: sample_cube, args: [{texture: cube, normalized: true}, out(2), 0, -1, 0]}
  upload: {type: memcpy, from: patch, to: canvas(1..3)(2..5)}
  paint: {type: kernel, function: increase_surface, block: [8, 4], args: {surface: canvas}, after: upload}
  download: {type: memcpy, from: canvas, to: copied, after: paint}
expect:
  out: [19, 9, 3]
  copied: 99 if i // 8 >= 1 and i // 8 < 3 and i % 8 >= 2 and i % 8 < 5 else i + 100
  canvas: copied(i // 8)(i % 8)
EOF
}

@test "an update gives a kernel another tensor map and another texture, by either method" {
    holds <<EOF
modules: {m: $ROOT/tests/data/descriptors.cu}
params: {row: 0}
buffers:
  x: {dtype: f32, shape: [8, 128], init: i}
  out: {dtype: f32, shape: 5}
nodes:
  a: {type: kernel, function: load, args: [{tensor_map: x(row..8), box: [1, 4]}, out(0..4), 16, 0, 0]}
  b: {type: kernel, function: sample, args: [{texture: x(row..8)}, out(4), 4, 0]}
expect: {out: 128 * row + i}
updates: [{params: {row: 2}, result: success}, {params: {row: 5}, method: nodes, result: success}]
EOF
}

@test "the TMA example holds for each size of tile, and for a matrix that is no multiple of it" {
    tool_json -n 0 "$ROOT/graphs/tma.yaml" -D n=200 --sweep tile=8:64:x2
    assert_status 0
    assert_reports 'length == 4 and all(.[]; .checks[0].ok)'
}
