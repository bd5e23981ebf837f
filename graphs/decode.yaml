# A decoder launches one graph for each token, and each time the position is another. Which way to change it is
# cheapest? Compare update_us and wall_us:
#
#     cugraphrun graphs/decode.yaml --sweep how=nodes,graph,reinstantiate
#
# The position reaches two of the four kernels in a layer. The cache carries on from token to token.
name: decode
params: {layers: 64, width: 256, tokens: 32, pos: 0, how: nodes}

modules:
  model: ../kernels/decode.cu

buffers:
  x: {dtype: i32, shape: width}
  key: {dtype: i32, shape: width}
  context: {dtype: i32, shape: width}
  total: {dtype: i32, shape: width}
  cache: {dtype: i32, shape: [layers, tokens, width]}

x-layer: &layer {type: kernel, for: {l: layers}, block: width}

nodes:
  embed: {type: kernel, function: embed, block: width, args: [x, pos]}
  project: {<<: *layer, function: project, args: [x, key], after: [embed if l == 0, mix(l - 1) if l > 0]}
  store: {<<: *layer, function: store, args: [key, cache(l)(pos)], after: project(l)}
  attend: {<<: *layer, function: attend, args: [cache(l), pos + 1, context], after: store(l)}
  mix: {<<: *layer, function: mix, args: [context, x, total], after: attend(l)}

launches: tokens
each_launch: {params: {pos: launch}, method: $how}

expect:
  cache: 2 * (i % width + i // width % tokens + i // (width * tokens))
  total: layers * tokens * (tokens + 1) * (6 * i + 3 * (layers - 1) + 2 * (tokens - 1)) // 6
