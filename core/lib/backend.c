/* Chooses the back end, once. */
#include "backend.h"

#include "lb25519.h"

extern const lb_backend lb_portable_backend;

const lb_backend *lb_chosen_backend(void) {
    return &lb_portable_backend;
}

const char *lb25519_backend(void) {
    return lb_chosen_backend()->name;
}
