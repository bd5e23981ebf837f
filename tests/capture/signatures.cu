// The kernels and variables that synthetic records name. Nothing runs them.
struct Inputs {
    int count;
    const float *data;
    double rest[2];
};

__device__ int counter;
__device__ int untouched;

namespace ops {
template <typename T> __global__ void scale(T *out, const T *in, T factor, int count, bool twice, Inputs inputs) {
    out[0] = in[0] * factor * count * twice * inputs.count + counter + untouched;
}
template __global__ void scale<float>(float *, const float *, float, int, bool, Inputs);
} // namespace ops

extern "C" __global__ void plain$1(float *out, int count, long long stride) {
    out[stride] = count;
}
