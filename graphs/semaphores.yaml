# Frames that are handed between Vulkan and CUDA. The tool plays the Vulkan side: it signals 1 and waits for 2.
modules:
  frames: |
    __global__ void draw(int *frames) { ++*frames; }
buffers:
  frames: {dtype: i32, shape: 1}
semaphores:
  frame: {signal: 1, wait: 2}
nodes:
  acquire: {type: semaphore_wait, values: {frame: 1}}
  draw: {type: kernel, function: draw, args: frames, after: acquire}
  release: {type: semaphore_signal, values: {frame: 2}, after: draw}
launches: 3
expect:
  frames: 3
