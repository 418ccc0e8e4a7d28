#include <string.h>

#include "contender.h"
#include "lb25519.h"

static lb_ed25519_key key;

OPERATION(ours_x25519_public) {
    lb_x25519_public_key(work->output, work->secret);
    return 1;
}

OPERATION(ours_x25519_shared) {
    return lb_x25519(work->output, work->secret, work->peer);
}

OPERATION(ours_ed25519_key) {
    lb_ed25519_key_from_seed(&key, work->secret);
    memcpy(work->output, key.public_key, sizeof key.public_key);
    return 1;
}

OPERATION(ours_ed25519_sign) {
    lb_ed25519_sign(work->output, &key, work->message, work->length);
    return 1;
}

OPERATION(ours_ed25519_verify) {
    return lb_ed25519_verify(work->signature, work->message, work->length, work->public_key);
}
