// What the code of --observe on the GPU shares with the host. It comes before observe.cu when that is compiled.

typedef unsigned long long ObserveWord;

enum {
    // Each tracked byte has a position, and for each of these a bit: the first four of SeenKind.
    MARK_READ,
    MARK_REREAD,
    MARK_WRITE,
    MARK_ATOMIC,
    MARK_KINDS,

    PAGE_POSITIONS = 4096,
    MOST_BOUNDARIES = 1 << 23,
    // A boundary is a position, under a bit that is set for an end, under the kind.
    BOUNDARY_END_BIT = 56,
    BOUNDARY_KIND_SHIFT = 57,
};

// What kernels have done, or the helpers have found.
enum {
    FOUND_FOREIGN_READ = 1, // these three are of memory that is not tracked
    FOUND_FOREIGN_WRITE = 2,
    FOUND_FOREIGN_ATOMIC = 4,
    FOUND_MISMATCH = 8,
    FOUND_STRAY = 16, // a change to memory that held poison
};

typedef struct {
    ObserveWord start;
    ObserveWord size;
    ObserveWord position;
} TrackedRegion;

// The counts come first, and are cleared together.
typedef struct {
    unsigned found;
    unsigned page_count;
    unsigned boundary_count;
    unsigned region_count;
    ObserveWord regions;    // TrackedRegion, by address
    ObserveWord marks;      // for each 32 positions, MARK_KINDS words
    ObserveWord page_flags; // a word for each page, which is 1 while it has marks
    ObserveWord pages;      // the numbers of those pages
    ObserveWord boundaries;
} Tracking;

// Some bytes of a buffer, and where copies of them lie. All four addresses are equal modulo 16.
typedef struct {
    ObserveWord live;
    ObserveWord shadow;
    ObserveWord before; // 0 if the node does not need them
    ObserveWord after;  // 0 if it does not write them
    ObserveWord size;
} Piece;

// What a helper kernel does with each piece. There are two poisons, which differ in every bit.
typedef enum {
    PIECE_SAVE,            // shadow = live
    PIECE_RESTORE,         // live = shadow
    PIECE_KEEP,            // after = live
    PIECE_PUT_BACK,        // live = after
    PIECE_RECORD,          // fills `before` and `after` once the node has run, and brings the shadow up to date
    PIECE_POISON,          // live = poison
    PIECE_SCAN,            // likewise, and finds strays
    PIECE_LOAD,            // finds strays, and live = before
    PIECE_CHECK,           // finds a mismatch with `after`, or else `before`, and live = poison
    PIECE_COMPARE,         // finds a mismatch with `after`, where live is no poison
    PIECE_MARK_CHANGED,    // marks as written what differs from the shadow
    PIECE_MARK_UNPOISONED, // marks as written what is no poison
} PieceAction;
