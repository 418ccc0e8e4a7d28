// The provider works from many threads, and each thread and forked child gets keys of its own.
#include "harness.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 8

static EVP_PKEY *signing_keys[COUNT(signature_names)];

static void *work(void *last_share) {
    for (size_t i = 0; i < 28; i++) {
        const char *name = agreement_names[i % COUNT(agreement_names)];
        EVP_PKEY *key = generate(ours, name, NULL), *shared = signing_keys[i % COUNT(signing_keys)];
        Blob share = part(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY), answer, sent, received, signature;
        CHECK(answer_share(ours, name, &share, &answer, &sent) &&
              finish_share(ours, key, &answer, &received));
        CHECK(same(&sent, &received));
        CHECK(sign(ours, shared, NULL, &share, &signature) && verify(ours, shared, NULL, &share, &signature));
        *(Blob *)last_share = share;
        EVP_PKEY_free(key);
    }
    return NULL;
}

static void check_threads(void) {
    pthread_t threads[THREADS];
    static Blob shares[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, &shares[i]) == 0);
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        for (size_t other = 0; other < i; other++)
            CHECK(!same(&shares[i], &shares[other]));
    }
}

static Blob fresh_share(void) {
    EVP_PKEY *key = generate(ours, "X25519MLKEM768", NULL);
    Blob share = part(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    EVP_PKEY_free(key);
    return share;
}

static void check_fork(void) {
    int ends[2], status;
    fresh_share();
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    Blob share = fresh_share(), childs = share;
    if (child == 0)
        _exit(write(ends[1], share.data, share.length) < 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(read(ends[0], childs.data, share.length) == (ssize_t)share.length);
    CHECK(memcmp(share.data, childs.data, 32) != 0 && memcmp(share.data + 1184, childs.data + 1184, 32) != 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    open_libraries(argv[1]);
    // Stock keys, as a key file gives, so that the threads race to export them to us.
    for (size_t i = 0; i < COUNT(signing_keys); i++)
        signing_keys[i] = generate(stock, signature_names[i], NULL);
    check_threads();
    check_fork();
    for (size_t i = 0; i < COUNT(signing_keys); i++)
        EVP_PKEY_free(signing_keys[i]);
    close_libraries();
}
