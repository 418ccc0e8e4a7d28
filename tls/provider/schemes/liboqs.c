#include "liboqs.h"

#include "keccak/keccak.h"
#ifdef LASTBYTE_LATTICE
#include "lattice/lattice.h"
#endif

#include <pthread.h>
#include <string.h>

static _Thread_local struct {
    const uint8_t *entropy;
    size_t length;
    bool overdrawn;
} loan;

static void take_from_loan(uint8_t *out, size_t length) {
    if (length > loan.length) {
        loan.overdrawn = true;
        memset(out, 0, length);
        return;
    }
    memcpy(out, loan.entropy, length);
    loan.entropy += length;
    loan.length -= length;
}

void liboqs_lend_entropy(const uint8_t *entropy, size_t length) {
    loan.entropy = entropy;
    loan.length = length;
    loan.overdrawn = false;
}

bool liboqs_succeeded(OQS_STATUS status) {
    bool exact = loan.length == 0 && !loan.overdrawn;
    liboqs_lend_entropy(NULL, 0);
    return status == OQS_SUCCESS && exact;
}

__attribute__((noinline)) void liboqs_wipe_stack(size_t bytes) {
    uint8_t frames[bytes];
    explicit_bzero(frames, bytes);
}

static const char *keccak_name = "liboqs";

static void start(void) {
    OQS_init();
#ifdef __x86_64__
    if (keccak_install())
        keccak_name = "avx512";
#endif
#ifdef LASTBYTE_LATTICE
    lattice_install();
#endif
    OQS_randombytes_custom_algorithm(take_from_loan);
}

void liboqs_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

const char *liboqs_keccak_name(void) {
    return keccak_name;
}
