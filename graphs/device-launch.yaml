# The GPU launches graphs itself: a scheduler starts a worker, and then starts itself again, ten times in all.
params: {rounds: 10}
modules:
  scheduler: |
    __global__ void schedule(cudaGraphExec_t worker, int *round, int rounds) {
      cudaGraphLaunch(worker, cudaStreamGraphFireAndForget);
      if (++*round < rounds) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);
    }
    __global__ void work(int *done) { ++*done; }
buffers:
  round: {dtype: i32, shape: 1}
  done: {dtype: i32, shape: 1}
graphs:
  worker:
    nodes:
      work: {type: kernel, function: work, args: done}
nodes:
  schedule: {type: kernel, function: schedule, args: [worker, round, rounds]}
flags: [device_launch, upload]
expect:
  done: rounds
