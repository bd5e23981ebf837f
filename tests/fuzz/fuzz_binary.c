// Any binary is refused with a message, or gives images whose kernels can be looked up.
#include "../../src/compile/inventory.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // A file that has been read has a NUL after it.
    char *copy = g_malloc0(size + 1);
    g_autoptr(GBytes) file = g_bytes_new_take(memcpy(copy, data, size), size);
    g_autoptr(GPtrArray) inventories = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free);
    const char *problem = images_read(inventories, file, true, 90);
    g_assert_true(!problem || *problem);
    for (uint32_t i = 0; !problem && i < inventories->len; i++) {
        Inventory *inventory = inventories->pdata[i];
        g_assert_cmpuint(inventory->image.codes->len, ==, 1);
        const char *symbol = inventory_find_symbol(inventory, "");
        g_assert_true(!symbol || inventory_kernel(inventory, symbol, NULL));
        inventory_variable(inventory, "total");
    }
    return 0;
}
