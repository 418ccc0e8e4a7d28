/* The field contract on raw limbs: two elements and a word in, three elements out. Compiled for each back
 * end. */
#include "field.h"
#include "probe.h"

probe_field LB_OWN(probe_field);

bool LB_OWN(probe_field)(const probe_request *request) {
    struct {
        fe a, b;
        uint64_t word;
    } in;
    memcpy(&in, request->input, sizeof in);
    fe out[3] = {0};
    if (probe_asks_for(request, "add")) {
        fe_add(out, &in.a, &in.b);
    } else if (probe_asks_for(request, "sub")) {
        fe_sub(out, &in.a, &in.b);
    } else if (probe_asks_for(request, "add_sub")) {
        fe_add_sub(&out[0], &out[1], &in.a, &in.b);
    } else if (probe_asks_for(request, "mul")) {
        fe_mul(out, &in.a, &in.b);
    } else if (probe_asks_for(request, "square")) {
        fe_square(out, &in.a);
    } else if (probe_asks_for(request, "mul_a24_add")) {
        fe_mul_a24_add(out, &in.a, &in.b);
    } else if (probe_asks_for(request, "invert")) {
        fe_invert(out, &in.a);
    } else if (probe_asks_for(request, "select")) {
        fe_select(out, &in.a, &in.b, in.word);
    } else if (probe_asks_for(request, "lookup")) {
        fe_lookup(out, &lb_comb_table[in.word / 64], in.word % 64);
    } else if (probe_asks_for(request, "canonical")) {
        uint256 words;
        fe_to_words(&words, &in.a);
        fe_from_words(out, &words);
    } else {
        return false;
    }
    probe_reply(out, sizeof out);
    return true;
}
