/* X25519, RFC 7748 section 5. The work is done in frames below the public functions, which then wipe them. */
#include "backend.h"
#include "lb25519.h"

static LB_NOINLINE void derive_public_key(const lb_backend *backend, uint8_t public_key[32],
                                          const uint8_t private_key[32]) {
    uint256 scalar = scalar_clamped(private_key);
    uint256 u;
    backend->montgomery_multiply_base(&u, &scalar);
    uint256_store(public_key, &u);
}

static LB_NOINLINE bool derive_shared_secret(const lb_backend *backend, uint8_t shared[32],
                                             const uint8_t private_key[32], const uint8_t peer[32]) {
    uint256 scalar = scalar_clamped(private_key);
    uint256 peer_u = uint256_load(peer);
    peer_u.word[3] &= UINT64_MAX >> 1;
    uint256 u;
    backend->montgomery_multiply(&u, &scalar, &peer_u);
    uint256_store(shared, &u);
    return !uint256_is_zero(&u);
}

void lb_x25519_public_key(uint8_t public_key[32], const uint8_t private_key[32]) {
    const lb_backend *backend = lb_chosen_backend();
    derive_public_key(backend, public_key, private_key);
    backend->wipe();
}

bool lb_x25519(uint8_t shared[32], const uint8_t private_key[32], const uint8_t peer[32]) {
    const lb_backend *backend = lb_chosen_backend();
    bool nonzero = derive_shared_secret(backend, shared, private_key, peer);
    backend->wipe();
    return nonzero;
}
