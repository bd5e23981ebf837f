// Keeps a copy of each loaded cubin, and finds the one that a module came from.

#include "cubin.h"
#include "driver.h"

#include <pthread.h>

typedef struct {
    uint32_t id;
    CUmodule module; // NULL if unknown
    Blob cubin;
} Image;

// The driver holds locks of its own while it reports a module, so no driver call is made under this one.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Blob images;

void images_add(uint32_t id, const char *cubin, size_t size) {
    Image image = {.id = id};
    blob_add(&image.cubin, cubin, size);
    image.cubin.size = size;
    pthread_mutex_lock(&lock);
    blob_add(&images, &image, sizeof image);
    pthread_mutex_unlock(&lock);
}

void images_remove(uint32_t id) {
    pthread_mutex_lock(&lock);
    BLOB_EACH(&images, Image, image) {
        if (image->id == id) {
            blob_free(&image->cubin);
            BLOB_REMOVE(&images, image);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

void images_bind(uint32_t id, CUmodule module) {
    pthread_mutex_lock(&lock);
    BLOB_EACH(&images, Image, image) {
        if (image->id == id)
            image->module = module;
    }
    pthread_mutex_unlock(&lock);
}

// How well an image fits, from FIT_NONE up.
typedef enum { FIT_NONE, FIT_OTHER_MODULE, FIT_NAME, FIT_KERNEL_COUNT, FIT_MODULE } Fit;

static Fit fit_of(const Image *image, CUmodule module, size_t kernel_count, const char *symbol, CubinSymbol *code) {
    Blob kernels = cubin_kernels(&image->cubin);
    const bool has_same_count = kernels.size / sizeof(CubinSymbol) == kernel_count;
    *code = (CubinSymbol){0};
    BLOB_EACH(&kernels, const CubinSymbol, kernel) {
        if (!strcmp(kernel->name, symbol))
            *code = *kernel;
    }
    blob_free(&kernels);
    if (!code->contents)
        return FIT_NONE;
    if (image->module)
        return image->module == module ? FIT_MODULE : FIT_OTHER_MODULE;
    return has_same_count ? FIT_KERNEL_COUNT : FIT_NAME;
}

Blob images_find(CUmodule module, const char *symbol, bool *is_certain) {
    unsigned kernel_count = 0;
    driver.cuModuleGetFunctionCount(&kernel_count, module);
    const Image *best = NULL;
    Fit best_fit = FIT_NONE;
    CubinSymbol best_code = {0};
    *is_certain = true;
    pthread_mutex_lock(&lock);
    BLOB_EACH(&images, const Image, image) {
        CubinSymbol code;
        const Fit fit = fit_of(image, module, kernel_count, symbol, &code);
        if (fit == FIT_NONE || fit < best_fit)
            continue;
        if (fit > best_fit)
            *is_certain = true;
        else if (code.size != best_code.size || memcmp(code.contents, best_code.contents, code.size) != 0)
            *is_certain = false;
        best = image;
        best_fit = fit;
        best_code = code;
    }
    Blob copy = {0};
    if (best)
        copy.size = blob_add(&copy, best->cubin.bytes, best->cubin.size).size;
    pthread_mutex_unlock(&lock);
    return copy;
}
