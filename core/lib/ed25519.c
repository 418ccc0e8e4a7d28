/* Ed25519, RFC 8032 section 5.1. The work is done in frames below the public functions, which then wipe them.
 */
#include "backend.h"
#include "lb25519.h"

/* SHA-512(head || message) mod L. */
static void hash_to_scalar(const lb_backend *backend, uint256 *scalar, const uint256 *head, size_t head_count,
                           const uint8_t *message, size_t length) {
    uint64_t digest[8];
    lb_sha512(backend->sha512_blocks, digest, head, head_count, message, length);
    lb_scalar_reduce(scalar, digest);
}

/* Section 5.1.5. The secret is the seed's hash: the scalar before clamping, then the prefix. */
static LB_NOINLINE void expand_seed(const lb_backend *backend, lb_ed25519_key *key, const uint8_t seed[32]) {
    uint256 head = uint256_load(seed);
    uint64_t digest[8];
    lb_sha512(backend->sha512_blocks, digest, &head, 1, NULL, 0);
    memcpy(key->secret, digest, sizeof key->secret);

    uint256 scalar = scalar_clamped(key->secret);
    uint256 public_key;
    backend->edwards_multiply_base(&public_key, &scalar);
    uint256_store(key->public_key, &public_key);
}

/* Section 5.1.6: R = [r]B and S = r + k * s, for the nonce r and the challenge k. */
static LB_NOINLINE void sign(const lb_backend *backend, uint8_t signature[64], const lb_ed25519_key *key,
                             const uint8_t *message, size_t length) {
    uint256 prefix = uint256_load(key->secret + 32);
    uint256 nonce;
    hash_to_scalar(backend, &nonce, &prefix, 1, message, length);

    uint256 commitment_and_key[2];
    backend->edwards_multiply_base(&commitment_and_key[0], &nonce);
    commitment_and_key[1] = uint256_load(key->public_key);
    uint256 challenge;
    hash_to_scalar(backend, &challenge, commitment_and_key, 2, message, length);

    uint256 scalar = scalar_clamped(key->secret);
    uint256 response;
    lb_scalar_multiply_add(&response, &challenge, &scalar, &nonce);
    uint256_store(signature, &commitment_and_key[0]);
    uint256_store(signature + 32, &response);
}

void lb_ed25519_key_from_seed(lb_ed25519_key *key, const uint8_t seed[32]) {
    const lb_backend *backend = lb_chosen_backend();
    expand_seed(backend, key, seed);
    backend->wipe();
}

void lb_ed25519_sign(uint8_t signature[64], const lb_ed25519_key *key, const uint8_t *message,
                     size_t length) {
    const lb_backend *backend = lb_chosen_backend();
    sign(backend, signature, key, message, length);
    backend->wipe();
}

/* Section 5.1.7, without the cofactor: [S]B = [k]A + R. Both sides are multiplied by a v that makes v * k
 * short, which halves the doublings. No verdict changes, since v is coprime to the order 8L of the whole
 * curve. */
bool lb_ed25519_verify(const uint8_t signature[64], const uint8_t *message, size_t length,
                       const uint8_t public_key[32]) {
    const lb_backend *backend = lb_chosen_backend();
    uint256 response = uint256_load(signature + 32);
    if (!uint256_less_vartime(&response, &lb_group_order)) {
        return false;
    }
    const uint256 commitment_and_key[2] = {uint256_load(signature), uint256_load(public_key)};
    uint256 challenge;
    hash_to_scalar(backend, &challenge, commitment_and_key, 2, message, length);

    lb_equation equation = {.commitment = commitment_and_key[0], .key = commitment_and_key[1]};
    lb_short_ratio_vartime(&equation.ratio, &challenge);
    lb_scalar_multiply_add(&equation.base_factor, &equation.ratio.denominator, &response, &(uint256){{0}});
    return backend->equation_holds_vartime(&equation);
}
