// What the host and the kernel of --find-nan share. Both include this file.
enum { NAN_THREADS = 256, NAN_BUFFER_SHIFT = 40 };

// The work of one block.
typedef struct {
    unsigned long long start;    // the address of the buffer's first whole element
    unsigned long long elements; // of the whole buffer
    unsigned long long first;
    unsigned long long end;
    unsigned buffer;
    unsigned char size;
    unsigned char fraction_bits;
    unsigned char has_one_nan; // f8e4m3, whose other values with the highest exponent are finite
    unsigned char is_untyped;
} NanChunk;

typedef struct {
    unsigned long long first; // buffer << NAN_BUFFER_SHIFT | element
    unsigned long long count;
} NanTally;
