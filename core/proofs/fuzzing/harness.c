/* Runs single instructions on the real processor. Reads trials from standard input, and writes back what each
 * left. The output starts with three addresses: the instruction's, a branch target's and the window's. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { CODE_BYTES = 16, PAGE_BYTES = 65536 };

/* The trampolines and trial.py share this layout. */
_Alignas(4096) struct {
    uint64_t window[64], vectors[32][8], registers[32], masks[8], flags, taken;
    char code[CODE_BYTES];
} state;

extern char slot[], branch_target[];
void trampoline(void);

int main(void) {
    const void *addresses[] = {slot, branch_target, state.window};
    /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): running given code is the point */
    if (mprotect(slot - (uintptr_t)slot % PAGE_BYTES, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
        fwrite(addresses, sizeof addresses, 1, stdout) != 1) {
        perror("harness");
        return 1;
    }
    while (fread(&state, sizeof state, 1, stdin) == 1) {
        if (memcmp(slot, state.code, CODE_BYTES) != 0) {
            memcpy(slot, state.code, CODE_BYTES);
            __builtin___clear_cache(slot, slot + CODE_BYTES);
        }
        trampoline();
        if (fwrite(&state, sizeof state, 1, stdout) != 1) {
            return 1;
        }
    }
    return 0;
}
