# Launch 0 of a graph of nodes, captured on NVIDIA H100 80GB HBM3. Its cubins need compute capability 9.0.
# When it was captured: not replayed.
# Note: n01_scale, n04_scale, n05_scale, n08_scale, n09_scale, n21_count_down, n23_scale: the cluster scheduling policy is not kept, which may change the time but not the results
# Warning: n17_memcpy: no view of its buffer has this pitch, so it is one node a row: the same result, in another time

modules:
  module_0: module_0.cubin

buffers:
  device_0: {shape: 4096, address: 0x6e4cbde00000, init: {file: device_0.bin}}
  device_1: {shape: 4096, address: 0x6e4cbde01000, init: {file: device_1.bin}}
  device_2: {shape: [16, 4096], address: 0x6e4cbde02000, init: {file: device_2.bin}}
  device_3: {shape: 4100, address: 0x6e4cbde12000, init: {file: device_3.bin}}
  device_4: {shape: 16, address: 0x6e4cbde13200, init: {file: device_4.bin}}
  pageable_0: {shape: 4096, memory: pageable}

nodes:
  n00_child:
    type: graph
    nodes:
      n01_scale:
        type: kernel
        module: module_0
        function: _Z5scalePfPKff
        grid: 1
        block: 1024
        args: [device_0(0), device_0(0), 3.0]
  n02_empty: {type: empty, after: n00_child}
  n03_alloc: {type: alloc, shape: 4096, after: n02_empty}
  n04_scale:
    type: kernel
    module: module_0
    function: _Z5scalePfPKff
    grid: 1
    block: 1024
    args: [n03_alloc(0), device_0(0), 0.1]
    after: n03_alloc
  n05_scale:
    type: kernel
    module: module_0
    function: _Z5scalePfPKff
    grid: 1
    block: 1024
    args: [device_0(0), n03_alloc(0), -7.0]
    after: n04_scale
  n06_free: {type: free, buffer: n03_alloc, after: n05_scale}
  n07_alloc: {type: alloc, shape: 4096, after: n06_free}
  n08_scale:
    type: kernel
    module: module_0
    function: _Z5scalePfPKff
    grid: 1
    block: 1024
    args: [n07_alloc(0), device_0(0), 0.1]
    after: n07_alloc
  n09_scale:
    type: kernel
    module: module_0
    function: _Z5scalePfPKff
    grid: 1
    block: 1024
    args: [device_0(0), n07_alloc(0), -7.0]
    after: n08_scale
  n10_free: {type: free, buffer: n07_alloc, after: n09_scale}
  n11_event_record: {type: event_record, after: n10_free}
  n12_event_wait: {type: event_wait, event: n11_event_record, after: n11_event_record}
  n13_memset: {type: memset, to: device_1(12..412), dtype: u32, value: 0x3f800000, after: n12_event_wait}
  n14_memset: {type: memset, to: device_1(800..833), value: 0x11, after: n13_memset}
  n15_memcpy: {type: memcpy, from: device_0(0..512), to: device_2(1..9)(20..84), after: n14_memset}
  n16_memset: {type: memset, to: device_2(10..13)(36..76), value: 0x22, after: n15_memcpy}
  n17_memcpy: {type: graph, nodes: {rows: {for: [{row: 4}], type: memcpy, from: device_0(row * 16 + 0..row * 16 + 16), to: device_3(row * 48 + 4..row * 48 + 20)}}, after: n16_memset}
  n18_batch: {type: batch_mem_op, ops: [{write: device_4(8..12), dtype: u32, value: 9}], after: n17_memcpy}
  n19_batch: {type: batch_mem_op, ops: [{wait: device_4(8..12), dtype: u32, eq: 9}], after: n18_batch}
  n20_conditional:
    type: conditional
    while: 1
    body:
      n21_count_down:
        type: kernel
        module: module_0
        function: _Z10count_downPfy
        grid: 1
        block: 1
        args: [device_4(0), n20_conditional]
    after: n19_batch
  n22_alloc: {type: alloc, shape: 4096, after: n20_conditional}
  n23_scale:
    type: kernel
    module: module_0
    function: _Z5scalePfPKff
    grid: 1
    block: 1024
    args: [n22_alloc(0), device_1(0), 2.0]
    after: n22_alloc
  n24_memcpy: {type: memcpy, from: n22_alloc, to: pageable_0, after: n23_scale}

expect:
  device_0: {file: device_0.expect_0.bin}
  device_1(8..832): {file: device_1.expect_8.bin}
  device_2(1..13): {file: device_2.expect_4096.bin}
  device_3(0..168): {file: device_3.expect_0.bin}
  device_4: {file: device_4.expect_0.bin}
  pageable_0: {file: pageable_0.expect_0.bin}
  n22_alloc: {file: n22_alloc.expect_0.bin}
