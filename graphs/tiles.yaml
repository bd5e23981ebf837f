# Views of rectangles make 2D copies and memsets. A named graph is the child that does one tile.
params: {n: 256, half: n // 2}
buffers:
  image: {dtype: u32, shape: [n, n], init: i}
  swapped: {dtype: u32, shape: [n, n], init: 1}
graphs:
  move_tile:
    nodes:
      copy: {type: memcpy, from: image(top..top + half)(..half), to: swapped(top..top + half)(half..)}
      clear: {type: memset, to: swapped(top..top + half)(..half)}
nodes:
  tile: {type: graph, for: {row: 2}, let: {top: row * half}, use: move_tile}
expect:
  swapped: i - half if i % n >= half else 0
