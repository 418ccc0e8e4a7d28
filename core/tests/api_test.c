/* What only C can test: overlapping and unaligned buffers, and threads that race to choose the back end.
 * With an argument, it asks for that back end, and skips if the CPU lacks it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lb25519.h"

enum { SKIPPED = 77, THREADS = 4, LONGEST_MESSAGE = 300 };

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *text) {
    if (!holds) {
        fprintf(stderr, "%s: failed: %s\n", lb25519_backend(), text);
        abort();
    }
}

/* RFC 7748 section 5.2: the first of the iterated results. */
static void test_known_answer(void) {
    const uint8_t nine[32] = {9};
    const uint8_t expected[32] = {0x42, 0x2c, 0x8e, 0x7a, 0x62, 0x27, 0xd7, 0xbc, 0xa1, 0x35, 0x0b,
                                  0x3e, 0x2b, 0xb7, 0x27, 0x9f, 0x78, 0x97, 0xb8, 0x7b, 0xb6, 0x85,
                                  0x4b, 0x78, 0x3c, 0x60, 0xe8, 0x03, 0x11, 0xae, 0x30, 0x79};
    uint8_t out[32];
    CHECK(lb_x25519(out, nine, nine) && memcmp(out, expected, 32) == 0);
    lb_x25519_public_key(out, nine);
    CHECK(memcmp(out, expected, 32) == 0);
}

static void fill(uint8_t *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)(i * i + 7 * i + 1);
    }
}

static void test_x25519_overlaps(void) {
    uint8_t inputs[96], public_key[32], shared[32];
    fill(inputs, sizeof inputs);
    lb_x25519_public_key(public_key, inputs + 17);
    CHECK(lb_x25519(shared, inputs + 17, inputs + 49));
    for (size_t at = 0; at <= 64; at++) {
        fill(inputs, sizeof inputs);
        lb_x25519_public_key(inputs + at, inputs + 17);
        CHECK(memcmp(inputs + at, public_key, 32) == 0);
        fill(inputs, sizeof inputs);
        CHECK(lb_x25519(inputs + at, inputs + 17, inputs + 49) && memcmp(inputs + at, shared, 32) == 0);
    }
}

static void test_ed25519_overlaps(void) {
    struct {
        lb_ed25519_key key;
        uint8_t message[100];
    } original, copy;
    fill(original.message, sizeof original.message);
    lb_ed25519_key_from_seed(&original.key, original.message);
    uint8_t signature[64];
    lb_ed25519_sign(signature, &original.key, original.message, sizeof original.message);
    for (size_t at = 0; at + 64 <= sizeof copy; at += 3) {
        uint8_t *inside = (uint8_t *)&copy + at;
        copy = original;
        lb_ed25519_sign(inside, &copy.key, copy.message, sizeof copy.message);
        CHECK(memcmp(inside, signature, 64) == 0);
        memcpy(inside, original.message, 32);
        lb_ed25519_key_from_seed(&copy.key, inside);
        CHECK(memcmp(&copy.key, &original.key, sizeof copy.key) == 0);
    }
}

/* Each message has an allocation of its own size, so that ASan sees any read past it. */
static void test_message_lengths(void) {
    lb_ed25519_key key;
    uint8_t signature[64];
    lb_ed25519_key_from_seed(&key, (const uint8_t[32]){1});
    lb_ed25519_sign(signature, &key, NULL, 0);
    CHECK(lb_ed25519_verify(signature, NULL, 0, key.public_key));
    for (size_t length = 1; length <= LONGEST_MESSAGE; length++) {
        uint8_t *message = malloc(length);
        CHECK(message);
        fill(message, length);
        lb_ed25519_sign(signature, &key, message, length);
        CHECK(lb_ed25519_verify(signature, message, length, key.public_key));
        message[length - 1] ^= 1;
        CHECK(!lb_ed25519_verify(signature, message, length, key.public_key));
        free(message);
    }
}

static void *test_in_thread(void *start) {
    pthread_barrier_wait(start);
    test_known_answer();
    test_x25519_overlaps();
    test_ed25519_overlaps();
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 1 || setenv("LB25519_BACKEND", argv[1], 1) == 0);
    pthread_barrier_t start;
    pthread_t threads[THREADS];
    CHECK(pthread_barrier_init(&start, NULL, THREADS) == 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, test_in_thread, &start) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
    if (argc > 1 && strcmp(argv[1], lb25519_backend()) != 0) {
        printf("unsupported here: this CPU cannot run %s\n", argv[1]);
        return SKIPPED;
    }
    test_message_lengths();
    puts(lb25519_backend());
    return 0;
}
