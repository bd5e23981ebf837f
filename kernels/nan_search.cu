// The kernel of --find-nan. It follows nan_search.h.
typedef unsigned long long Bits;

struct Format {
    Bits sign;
    Bits exponent;
    Bits quiet;
    Bits highest_number; // infinity, where there is one

    __device__ explicit Format(const NanChunk &chunk)
        : sign(1ull << (8 * chunk.size - 1)), exponent(sign - (1ull << chunk.fraction_bits)),
          quiet(1ull << (chunk.fraction_bits - 1)), highest_number(chunk.has_one_nan ? sign - 2 : exponent) {}

    __device__ bool is_nan(Bits bits) const {
        return (bits & (sign - 1)) > highest_number;
    }

    // As arithmetic makes it on a GPU or a CPU. The highest f64 NaN is far more likely to be an integer.
    __device__ bool is_computed(Bits bits) const {
        return (bits & (sign - 1)) == (exponent | quiet) || (bits == sign - 1 && sign >> 32 == 0);
    }

    // In the top eighth of the exponents, which random bits often reach and real data hardly does. Masks do use the
    // lowest number and infinity.
    __device__ bool is_wild(Bits bits) const {
        const Bits size = bits & (sign - 1);
        return size >= sign - sign / 8 && size != exponent && size != exponent - 1 && !is_computed(bits) &&
               !is_computed(bits ^ 1);
    }
};

static __device__ Bits load(const NanChunk &chunk, Bits index) {
    return chunk.size == 1   ? ((const unsigned char *)chunk.start)[index]
           : chunk.size == 2 ? ((const unsigned short *)chunk.start)[index]
           : chunk.size == 4 ? ((const unsigned *)chunk.start)[index]
                             : ((const Bits *)chunk.start)[index];
}

static __device__ void store(const NanChunk &chunk, Bits index, Bits bits) {
    for (unsigned k = 0; k < chunk.size; k++)
        ((unsigned char *)chunk.start)[index * chunk.size + k] = (unsigned char)(bits >> 8 * k);
}

// Untyped memory also holds integers and wider reals. The low half of an f32 can look like a bf16 NaN, but then the low
// halves around it look like random bits.
static __device__ bool has_tame_neighbours(const NanChunk &chunk, const Format &format, Bits index) {
    const Bits reach = 128;
    unsigned seen = 0;
    unsigned wild = 0;
    for (Bits k = index > reach ? index - reach : index % 2; k < index + reach && k < chunk.elements; k += 2, seen++)
        wild += format.is_wild(load(chunk, k));
    return 40 * wild <= seen;
}

// What an old NaN is turned into. It differs from place to place, so that a copy of one counts as new. In untyped
// memory it may be something else after all, so only its last bit changes.
static __device__ Bits marker(const NanChunk &chunk, const Format &format, Bits index, Bits bits) {
    if (chunk.is_untyped)
        return bits ^ 1;
    const Bits payload = (index + 37ull * chunk.buffer) << 1 | 1;
    return format.sign | format.exponent | format.quiet | (chunk.has_one_nan ? 7 : payload & (format.quiet - 1));
}

extern "C" __global__ void find_nan(const NanChunk *chunks, NanTally *tally, int marks) {
    const NanChunk chunk = chunks[blockIdx.x];
    const Format format(chunk);
    Bits first = ~0ull;
    Bits count = 0;
#pragma unroll 4
    for (Bits index = chunk.first + threadIdx.x; index < chunk.end; index += NAN_THREADS) {
        const Bits bits = load(chunk, index);
        if (!format.is_nan(bits))
            continue;
        if (chunk.is_untyped ? !format.is_computed(bits) || !has_tame_neighbours(chunk, format, index)
                             : bits == marker(chunk, format, index, bits))
            continue;
        first = count++ ? first : index;
        if (marks)
            store(chunk, index, marker(chunk, format, index, bits));
    }
    if (count) {
        atomicMin(&tally->first, (Bits)chunk.buffer << NAN_BUFFER_SHIFT | first);
        atomicAdd(&tally->count, count);
    }
}
