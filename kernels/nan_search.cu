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

    // An old NaN in untyped memory is marked by its last bit.
    __device__ bool is_computed_or_marked(Bits bits) const {
        return is_computed(bits) || is_computed(bits ^ 1);
    }

    // In the top eighth of the exponents, which random bits often reach, and real data only as it overflows.
    __device__ bool is_huge(Bits bits) const {
        return (bits & (sign - 1)) >= sign - sign / 8 && !is_computed_or_marked(bits);
    }

    // Masks are made of the lowest number and of infinity.
    __device__ bool is_wild(Bits bits) const {
        const Bits size = bits & (sign - 1);
        return is_huge(bits) && size != exponent && size != exponent - 1;
    }

    // What random bits often are, and data that overflows is not: a NaN that no arithmetic makes, or a number in the
    // bottom eighth of the exponents. In f16 those numbers are ordinary ones, from 0.0005 down.
    __device__ bool is_stray(Bits bits) const {
        const Bits size = bits & (sign - 1);
        const bool is_f16 = exponent == 0x7c00;
        return is_nan(bits) ? !is_computed_or_marked(bits) : !is_f16 && size && size < sign / 8;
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

// Untyped memory also holds integers and wider reals, whose bits can look like a NaN. The next three functions each
// know one way in which the elements around a true NaN differ from such bits.

// A matrix product or a normalisation makes whole rows of NaNs.
static __device__ bool is_in_run_of_nans(const NanChunk &chunk, const Format &format, Bits index) {
    const unsigned least = 3;
    unsigned count = 1;
    for (Bits k = index + 1; count < least && k < chunk.elements && format.is_computed_or_marked(load(chunk, k)); k++)
        count++;
    for (Bits k = index; count < least && k > 0 && format.is_computed_or_marked(load(chunk, k - 1)); k--)
        count++;
    return count == least;
}

// The low half of an f32 can look like a bf16 NaN, but then the low halves around it look like random bits.
static __device__ bool has_tame_neighbours(const NanChunk &chunk, const Format &format, Bits index) {
    const Bits reach = 128;
    unsigned seen = 0;
    unsigned wild = 0;
    for (Bits k = index > reach ? index - reach : index % 2; k < index + reach && k < chunk.elements; k += 2, seen++)
        wild += format.is_wild(load(chunk, k));
    return 40 * wild <= seen;
}

// Huge neighbours are numbers all the same if none is a stray, and they are not the low halves of wider reals alone.
static __device__ bool has_overflowing_neighbours(const NanChunk &chunk, const Format &format, Bits index) {
    const Bits reach = 256;
    bool has_huge_between = false;
    for (Bits k = index > reach ? index - reach : 0; k < index + reach && k < chunk.elements; k++) {
        const Bits bits = load(chunk, k);
        if (format.is_stray(bits))
            return false;
        has_huge_between |= (k ^ index) & 1 && format.is_huge(bits);
    }
    return has_huge_between;
}

static __device__ bool is_true_nan(const NanChunk &chunk, const Format &format, Bits index, Bits bits) {
    return format.is_computed(bits) &&
           (is_in_run_of_nans(chunk, format, index) || has_tame_neighbours(chunk, format, index) ||
            has_overflowing_neighbours(chunk, format, index));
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
        if (chunk.is_untyped ? !is_true_nan(chunk, format, index, bits) : bits == marker(chunk, format, index, bits))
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
