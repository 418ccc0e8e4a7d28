/* Reads requests (a name in 32 bytes, a 64-bit length, the input) and writes replies (a length, the output).
 */
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>

#include "lb25519.h"

enum { MOST_INPUT_BYTES = 2 << 20 };

/* BACKENDS lists X(id) for each back end that was built. */
#define X(id)                                                                                                \
    probe_field lb_##id##_probe_field;                                                                       \
    extern const lb_backend lb_##id##_backend;
BACKENDS
#undef X

static bool answer_field(const probe_request *request) {
#define X(id)                                                                                                \
    if (lb_chosen_backend() == &lb_##id##_backend) {                                                         \
        return lb_##id##_probe_field(request);                                                               \
    }
    BACKENDS
#undef X
    return false;
}

bool probe_asks_for(const probe_request *request, const char *name) {
    return strcmp(request->name, name) == 0;
}

void probe_reply(const void *bytes, size_t length) {
    fwrite(&length, sizeof length, 1, stdout);
    fwrite(bytes, 1, length, stdout);
    fflush(stdout);
}

static bool answer_public(const probe_request *request) {
    const uint8_t *in = request->input;
    uint8_t out[96];
    if (probe_asks_for(request, "backend")) {
        probe_reply(lb25519_backend(), strlen(lb25519_backend()));
    } else if (probe_asks_for(request, "x25519_public_key")) {
        lb_x25519_public_key(out, in);
        probe_reply(out, 32);
    } else if (probe_asks_for(request, "x25519")) {
        out[32] = lb_x25519(out, in, in + 32);
        probe_reply(out, 33);
    } else if (probe_asks_for(request, "sign")) {
        lb_ed25519_key key;
        lb_ed25519_key_from_seed(&key, in);
        memcpy(out, key.public_key, 32);
        lb_ed25519_sign(out + 32, &key, in + 32, request->length - 32);
        probe_reply(out, 96);
    } else if (probe_asks_for(request, "verify")) {
        out[0] = lb_ed25519_verify(in + 32, in + 96, request->length - 96, in);
        probe_reply(out, 1);
    } else {
        return false;
    }
    return true;
}

static bool answer_internal(const probe_request *request) {
    uint256 in[4], out[3] = {0};
    memcpy(in, request->input, sizeof in);
    lb_equation equation = {.base_factor = in[1], .key = in[2], .commitment = in[3]};
    if (probe_asks_for(request, "scalar_reduce")) {
        uint64_t wide[8];
        memcpy(wide, in, sizeof wide);
        lb_scalar_reduce(out, wide);
    } else if (probe_asks_for(request, "scalar_multiply_add")) {
        lb_scalar_multiply_add(out, &in[0], &in[1], &in[2]);
    } else if (probe_asks_for(request, "short_ratio")) {
        lb_short_ratio_vartime(&equation.ratio, in);
        out[0] = equation.ratio.numerator;
        out[1] = equation.ratio.denominator;
        out[2].word[0] = equation.ratio.negative;
    } else if (probe_asks_for(request, "multiply_base")) {
        lb_chosen_backend()->edwards_multiply_base(out, in);
    } else if (probe_asks_for(request, "equation")) { /* for a challenge that no known hash gives */
        lb_short_ratio_vartime(&equation.ratio, in);
        lb_scalar_multiply_add(&equation.base_factor, &equation.ratio.denominator, &in[1], out);
        out[0].word[0] = lb_chosen_backend()->equation_holds_vartime(&equation);
    } else {
        return false;
    }
    probe_reply(out, sizeof out);
    return true;
}

int main(void) {
    static uint8_t input[MOST_INPUT_BYTES];
    struct {
        char name[32];
        size_t length;
    } header;
    while (fread(&header, sizeof header, 1, stdin) == 1) {
        header.name[sizeof header.name - 1] = 0;
        probe_request request = {header.name, input, header.length};
        if (header.length > sizeof input || fread(input, 1, header.length, stdin) != header.length ||
            !(answer_public(&request) || answer_internal(&request) || answer_field(&request))) {
            fprintf(stderr, "bad request: %s\n", header.name);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
