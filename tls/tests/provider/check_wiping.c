// After use, a private key is gone from the stack and the heap. Sanitizers move stack frames, so this runs on
// the provider as it ships.
#include "harness.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#define NEEDLE_BYTES 16
#define STACK_BYTES ((size_t)1024 * 1024)
#define SHALLOW_BYTES ((size_t)20 * 1024) // the thread's own data, and libcrypto's frames

static struct {
    const char *algorithm;
    Blob private_key;
    size_t offset; // of a part of the private key that is secret
    bool searching, freed_unwiped;
} hunt;

static bool holds_secret(const void *memory, size_t length) {
    return memmem(memory, length, hunt.private_key.data + hunt.offset, NEEDLE_BYTES);
}

static void inspect_and_free(void *memory, const char *file, int line) {
    (void)file, (void)line;
    if (memory && hunt.searching && holds_secret(memory, malloc_usable_size(memory)))
        hunt.freed_unwiped = true;
    free(memory);
}

static void *use_key(void *key) {
    static Blob share, answer, secret;
    if (EVP_PKEY_can_sign(key)) {
        CHECK(sign(ours, key, NULL, &share, &answer));
    } else {
        share = part(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
        CHECK(answer_share(ours, hunt.algorithm, &share, &answer, &secret) &&
              finish_share(ours, key, &answer, &secret));
    }
    return NULL;
}

static void check_wiping(const char *algorithm) {
    EVP_PKEY *key = generate(ours, algorithm, NULL);
    bool is_ml_dsa = strncmp(algorithm, "ML-DSA", 6) == 0;
    hunt.algorithm = algorithm;
    hunt.private_key = part(key, OSSL_PKEY_PARAM_PRIV_KEY);
    // ML-DSA's signing seed follows a public one. The others end in a scalar or in ML-KEM's rejection secret.
    hunt.offset = is_ml_dsa ? 32 : hunt.private_key.length - NEEDLE_BYTES - 1;
    hunt.searching = true;

    uint8_t *stack = calloc(1, STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, use_key, key) == 0 && pthread_join(thread, NULL) == 0);
    EVP_PKEY_free(key);
    CHECK(!holds_secret(stack, STACK_BYTES) && !hunt.freed_unwiped);
    // liboqs's frames also hold the key unpacked, where no search would know it, so they must be blank.
    size_t left_behind = 0;
    for (size_t i = 0; is_ml_dsa && i < STACK_BYTES - SHALLOW_BYTES; i++)
        left_behind += stack[i] != 0;
    CHECK(left_behind < 64); // the return addresses of the wiping itself
    free(stack);

    OPENSSL_free(OPENSSL_memdup(hunt.private_key.data, hunt.private_key.length));
    CHECK(hunt.freed_unwiped); // the search does find what is there
    explicit_bzero(&hunt, sizeof hunt);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && CRYPTO_set_mem_functions(NULL, NULL, inspect_and_free));
    open_libraries(argv[1]);
    for (size_t i = 0; i < COUNT(agreement_names); i++)
        check_wiping(agreement_names[i]);
    for (size_t i = 0; i < COUNT(signature_names); i++)
        check_wiping(signature_names[i]);
    close_libraries();
}
