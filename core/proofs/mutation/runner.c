/* Usage: runner LIBRARY OFFSET. Calls the function at that distance from lb_x25519 on each record of standard
 * input, and writes the record back. An argument is a pointer to its buffer, unless it is marked as a number.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARGUMENTS = 4, BUFFER_WORDS = 384 };

static _Alignas(64) struct {
    uint64_t buffer[ARGUMENTS][BUFFER_WORDS];
    uint64_t is_number[ARGUMENTS];
} record;

static uintptr_t argument(int i) {
    return record.is_number[i] ? record.buffer[i][0] : (uintptr_t)record.buffer[i];
}

int main(int argc, char **argv) {
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): loading a given library is the point */
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) {
        return 2;
    }
    char *address = (char *)dlsym(library, "lb_x25519") + strtol(argv[2], NULL, 0);
    void (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t) = (void (*)())address;
    while (fread(&record, sizeof record, 1, stdin) == 1) {
        function(argument(0), argument(1), argument(2), argument(3));
        if (fwrite(&record, sizeof record, 1, stdout) != 1) {
            return 1;
        }
    }
    return 0;
}
