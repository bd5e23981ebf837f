// The code of --observe on the GPU. With PATCHES it is what the Compute Sanitizer API puts into kernels, and without
// it the helper kernels.

template <class T> __device__ __forceinline__ T *at(ObserveWord address) {
    return (T *)address;
}

__device__ __forceinline__ void set_marks(Tracking *tracking, ObserveWord word, int kind, unsigned bits) {
    unsigned *marks = at<unsigned>(tracking->marks) + word * MARK_KINDS + kind;
    if (!bits || !(bits & ~*(volatile unsigned *)marks) || atomicOr(marks, bits))
        return;
    const unsigned page = word / (PAGE_POSITIONS / 32);
    unsigned *flag = at<unsigned>(tracking->page_flags) + page;
    if (!*(volatile unsigned *)flag && !atomicExch(flag, 1))
        at<unsigned>(tracking->pages)[atomicAdd(&tracking->page_count, 1)] = page;
}

__device__ __forceinline__ void note(Tracking *tracking, unsigned found) {
    if (found & ~*(volatile unsigned *)&tracking->found)
        atomicOr(&tracking->found, found);
}

__device__ __forceinline__ void mark(Tracking *tracking, ObserveWord address, ObserveWord size, int kind) {
    while (tracking && size) {
        const TrackedRegion *region = at<TrackedRegion>(tracking->regions);
        for (unsigned count = tracking->region_count; count > 1;) {
            const unsigned half = count / 2;
            const bool is_above = region[half].start <= address;
            region += is_above ? half : 0;
            count = is_above ? count - half : half;
        }
        const ObserveWord offset = address - region->start;
        if (offset >= region->size) {
            note(tracking, kind == MARK_READ ? FOUND_FOREIGN_READ : kind == MARK_WRITE ? FOUND_FOREIGN_WRITE : FOUND_FOREIGN_ATOMIC);
            return;
        }
        const ObserveWord length = min(size, region->size - offset);
        const ObserveWord end = region->position + offset + length;
        for (ObserveWord first = region->position + offset; first < end; first = (first | 31) + 1) {
            const ObserveWord word = first / 32;
            const unsigned bits = ~0U << first % 32 & (end / 32 == word ? ~(~0U << end % 32) : ~0U);
            const unsigned own = kind == MARK_WRITE ? 0 : bits & at<volatile unsigned>(tracking->marks)[word * MARK_KINDS + MARK_WRITE];
            set_marks(tracking, word, MARK_REREAD, own);
            set_marks(tracking, word, kind, bits & ~own);
        }
        address += length;
        size -= length;
    }
}

#ifdef PATCHES
// Nothing calls them yet. Each returns SANITIZER_PATCH_SUCCESS, and the host defines the FLAG_ constants.
#define PATCH extern "C" __device__ __noinline__ __attribute__((used)) int

// The sizes of bulk copies are in units of this, in the low 16 bits of their argument.
enum { BULK_BYTES = 16 };

PATCH on_access(Tracking *tracking, ObserveWord, ObserveWord address, unsigned size, unsigned flags, const void *) {
    const bool reads = flags & FLAG_READ, writes = flags & FLAG_WRITE;
    if (!(flags & FLAG_PREFETCH) && (reads || writes))
        mark(tracking, address, size, !writes ? MARK_READ : reads ? MARK_ATOMIC : MARK_WRITE);
    return 0;
}

PATCH on_async_copy(Tracking *tracking, ObserveWord, ObserveWord from, unsigned, unsigned size) {
    mark(tracking, from, size, MARK_READ);
    return 0;
}

PATCH on_bulk_load(Tracking *tracking, ObserveWord, ObserveWord from, unsigned, unsigned, unsigned blocks, unsigned) {
    mark(tracking, from, (blocks & 0xffff) * BULK_BYTES, MARK_READ);
    return 0;
}

PATCH on_bulk_store(Tracking *tracking, ObserveWord, ObserveWord to, unsigned, unsigned blocks) {
    mark(tracking, to, (blocks & 0xffff) * BULK_BYTES, MARK_WRITE);
    return 0;
}

PATCH on_bulk_reduction(Tracking *tracking, ObserveWord, ObserveWord to, unsigned, unsigned blocks) {
    mark(tracking, to, (blocks & 0xffff) * BULK_BYTES, MARK_ATOMIC);
    return 0;
}
#else
// One thread for each word of marks in a page. Regions have pages without marks around them.
extern "C" __global__ void list_boundaries(Tracking *tracking) {
    for (unsigned i = blockIdx.x; i < tracking->page_count; i += gridDim.x) {
        const ObserveWord word = (ObserveWord)at<unsigned>(tracking->pages)[i] * blockDim.x + threadIdx.x;
        for (ObserveWord kind = 0; kind < MARK_KINDS; kind++) {
            const unsigned *marks = at<unsigned>(tracking->marks) + word * MARK_KINDS + kind;
            const unsigned sides[] = {*marks & ~(*marks << 1 | marks[-MARK_KINDS] >> 31),
                                      *marks & ~(*marks >> 1 | marks[MARK_KINDS] << 31)};
            for (ObserveWord is_end = 0; is_end < 2; is_end++) {
                unsigned bits = sides[is_end];
                const bool has_room = bits && *(volatile unsigned *)&tracking->boundary_count <= MOST_BOUNDARIES;
                unsigned slot = has_room ? atomicAdd(&tracking->boundary_count, __popc(bits)) : MOST_BOUNDARIES;
                for (; bits && slot < MOST_BOUNDARIES; bits &= bits - 1)
                    at<ObserveWord>(tracking->boundaries)[slot++] =
                        kind << BOUNDARY_KIND_SHIFT | is_end << BOUNDARY_END_BIT | (word * 32 + __ffs(bits) - 1 + is_end);
            }
        }
    }
}

extern "C" __global__ void clear_marks(Tracking *tracking) {
    for (unsigned i = blockIdx.x; i < tracking->page_count; i += gridDim.x) {
        const ObserveWord page = at<unsigned>(tracking->pages)[i];
        at<uint4>(tracking->marks)[page * blockDim.x + threadIdx.x] = {};
        at<unsigned>(tracking->page_flags)[page] = 0;
    }
}

union Granule {
    uint4 whole;
    unsigned words[4];
    unsigned char bytes[16];
};

// The first poison is a NaN in every type of real, and the second a tiny number. Both depend on their address, so that
// a copy of poison shows too.
__device__ Granule poison_at(ObserveWord address, bool is_second) {
    const unsigned hash = (address / 16 * 0x9e3779b97f4a7c15) >> 32;
    Granule poison;
    for (int k = 0; k < 4; k++)
        poison.words[k] = (0x7ff07ff0 | (hash >> 4 * k & 0x000f000f)) ^ (is_second ? ~0U : 0);
    return poison;
}

// The bytes from `low` to below `high` of the granule at that address; the others are 0.
__device__ Granule load(ObserveWord address, int low, int high) {
    Granule granule = {};
    if (high - low == 16)
        granule.whole = *at<uint4>(address);
    else
        for (int k = 0; k < 16; k++)
            granule.bytes[k] = k >= low && k < high ? at<unsigned char>(address)[k] : 0;
    return granule;
}

__device__ void store(ObserveWord address, int low, int high, const Granule &granule) {
    if (high - low == 16)
        *at<uint4>(address) = granule.whole;
    else
        for (int k = 0; k < 16; k++)
            if (k >= low && k < high)
                at<unsigned char>(address)[k] = granule.bytes[k];
}

// A bit for each byte.
__device__ unsigned differences(const Granule &a, const Granule &b, int low, int high) {
    unsigned bits = 0;
    for (int k = 0; k < 16; k++)
        bits |= (a.bytes[k] != b.bytes[k]) << k;
    return bits & ~(~0U << high) & ~0U << low;
}

__device__ bool is_ordinary(double value) {
    return fabs(value) > 1e-20 && fabs(value) < 1e20;
}

// Sums in another order change the last bits of reals, and poison that is read changes far more. `largest` is the
// largest ordinary f32 nearby, since a sum that nearly cancels has the error of its terms.
__device__ bool is_rounding(const Granule &a, const Granule &b, int word, float largest) {
    const float x = __uint_as_float(a.words[word]), y = __uint_as_float(b.words[word]);
    const double wide_x = __hiloint2double(a.words[word | 1], a.words[word & 2]);
    const double wide_y = __hiloint2double(b.words[word | 1], b.words[word & 2]);
    if (((is_ordinary(x) || is_ordinary(y)) && fabsf(x - y) <= 1e-4f * largest) ||
        (is_ordinary(wide_x) && fabs(wide_x - wide_y) <= 1e-10 * fabs(wide_x)))
        return true;
    for (int shift = 0; shift < 32; shift += 16) {
        const int half = a.words[word] >> shift & 0xffff, other = b.words[word] >> shift & 0xffff;
        if (half != other && (abs(half - other) > 2 || (half & 0x7fff) < 0x1000 || (half & 0x7fff) >= 0x7c00))
            return false;
    }
    return true;
}

__device__ bool is_mismatch(const Granule &live, const Granule &wanted, unsigned differing, ObserveWord copy,
                            ObserveWord size, ObserveWord near) {
    enum { NEARBY_BYTES = 512 };
    float largest = 0;
    const ObserveWord end = min(copy + size, near + NEARBY_BYTES);
    for (ObserveWord address = (max(copy, near - NEARBY_BYTES) + 3) / 4 * 4; differing && address + 4 <= end; address += 4)
        largest = is_ordinary(*at<float>(address)) ? fmaxf(largest, fabsf(*at<float>(address))) : largest;
    for (int word = 0; word < 4; word++)
        if (differing >> 4 * word & 0xf && !is_rounding(live, wanted, word, largest))
            return true;
    return false;
}

__device__ void mark_bytes(Tracking *tracking, ObserveWord address, unsigned bits) {
    if (bits == 0xffff)
        mark(tracking, address, 16, MARK_WRITE);
    for (; bits && bits != 0xffff; bits &= bits - 1)
        mark(tracking, address + __ffs(bits) - 1, 1, MARK_WRITE);
}

// One block for each piece, and one thread for each granule of 16 bytes.
extern "C" __global__ void act_on_pieces(Tracking *tracking, const Piece *pieces, int action, int is_second) {
    const Piece piece = pieces[blockIdx.x];
    const long long size = piece.size;
    for (long long offset = 16LL * threadIdx.x - (long long)(piece.live % 16); offset < size; offset += 16 * blockDim.x) {
        const int low = max(-offset, 0LL), high = min(size - offset, 16LL);
        const ObserveWord address = piece.live + offset;
        const Granule poison = poison_at(address, is_second);
        const Granule live = action == PIECE_POISON ? poison : load(address, low, high);
        const unsigned unpoisoned = differences(live, poison, low, high);
        if (action == PIECE_RECORD && piece.before)
            store(piece.before + offset, low, high, piece.after ? load(piece.shadow + offset, low, high) : live);
        if (action == PIECE_KEEP || (action == PIECE_RECORD && piece.after))
            store(piece.after + offset, low, high, live);
        if (action == PIECE_SAVE || (action == PIECE_RECORD && piece.after))
            store(piece.shadow + offset, low, high, live);
        if (action == PIECE_RESTORE || action == PIECE_PUT_BACK)
            store(address, low, high, load((action == PIECE_RESTORE ? piece.shadow : piece.after) + offset, low, high));
        if ((action == PIECE_SCAN || action == PIECE_LOAD) && unpoisoned)
            note(tracking, FOUND_STRAY);
        if (action == PIECE_LOAD && piece.before)
            store(address, low, high, load(piece.before + offset, low, high));
        if (action == PIECE_CHECK || action == PIECE_COMPARE) {
            const ObserveWord copy = piece.after ? piece.after : piece.before;
            const Granule wanted = load(copy + offset, low, high);
            const unsigned differing = differences(live, wanted, low, high) & (action == PIECE_CHECK ? ~0U : unpoisoned);
            if (differing && (!piece.after || is_mismatch(live, wanted, differing, copy, piece.size, copy + offset)))
                note(tracking, FOUND_MISMATCH);
        }
        if (action == PIECE_POISON || action == PIECE_CHECK || (action == PIECE_SCAN && unpoisoned))
            store(address, low, high, poison);
        if (action == PIECE_MARK_CHANGED)
            mark_bytes(tracking, address, differences(live, load(piece.shadow + offset, low, high), low, high));
        if (action == PIECE_MARK_UNPOISONED)
            mark_bytes(tracking, address, unpoisoned);
    }
}
#endif
