# Transposes a matrix with the Tensor Memory Accelerator of Hopper and later GPUs: one tensor map loads each tile into
# shared memory, and another stores it. Compare the sizes of tile with
#   cugraphrun graphs/tma.yaml --sweep tile=8:64:x2
# or those of the matrix with --sweep n=256:4096:x2.
params: {n: 2048, tile: 32}
modules:
  tiles:
    options: [-DTILE=$tile]
    source: |
      #include <cuda.h>
      #include <cuda/ptx>
      namespace ptx = cuda::ptx;

      __global__ void transpose(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
        __shared__ alignas(128) float loaded[TILE][TILE], turned[TILE][TILE];
        __shared__ cuda::std::uint64_t arrival;
        // The innermost coordinate comes first.
        const int source[] = {int(blockIdx.x * TILE), int(blockIdx.y * TILE)}, target[] = {source[1], source[0]};
        if (threadIdx.x == 0) {
          ptx::mbarrier_init(&arrival, 1);
          ptx::fence_proxy_async();
          ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrival, sizeof loaded);
          ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, loaded, &from, source, &arrival);
        }
        __syncthreads();
        while (!ptx::mbarrier_try_wait_parity(&arrival, 0)) {}
        for (int k = threadIdx.x; k < TILE * TILE; k += blockDim.x) {
          // Going along diagonals avoids bank conflicts.
          const int column = k % TILE, row = (k / TILE + column) % TILE;
          turned[column][row] = loaded[row][column];
        }
        ptx::fence_proxy_async();
        __syncthreads();
        if (threadIdx.x == 0) {
          ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &to, target, turned);
          ptx::cp_async_bulk_commit_group();
          ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
        }
      }
buffers:
  matrix: {dtype: f32, shape: [n, n], init: {random: normal}}
  transposed: {dtype: f32, shape: [n, n]}
nodes:
  transpose:
    type: kernel
    function: transpose
    grid: [ceil(n / tile), ceil(n / tile)]
    block: 64
    args: [{tensor_map: matrix, box: [tile, tile]}, {tensor_map: transposed, box: [tile, tile]}]
expect:
  transposed: matrix(i % n)(i // n)
