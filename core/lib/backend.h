/* What the protocols ask of a back end. They dispatch once for each scalar multiplication. */
#ifndef LB_BACKEND_H
#define LB_BACKEND_H

#include "scalar.h"
#include "sha512.h"

/* The claim [base_factor]B = [key_factor]A + [commitment_factor]R, with A and R as encoded. */
typedef struct {
    uint256 base_factor;  /* below 2^255 */
    lb_short_ratio ratio; /* key_factor / commitment_factor */
    uint256 key;
    uint256 commitment;
} lb_equation;

/* Scalars are below 2^255, and results are canonical encodings. */
typedef struct {
    const char *name;
    void (*montgomery_multiply)(uint256 *out, const uint256 *clamped_scalar, const uint256 *u);
    void (*montgomery_multiply_base)(uint256 *out, const uint256 *scalar);
    void (*edwards_multiply_base)(uint256 *out, const uint256 *scalar);
    bool (*equation_holds_vartime)(const lb_equation *equation);
    lb_sha512_blocks *sha512_blocks;
    /* Clears the scratch registers, and the stack that the caller's earlier callees used. */
    void (*wipe)(void);
} lb_backend;

const lb_backend *lb_chosen_backend(void);

/* Some files are compiled once for each back end, with LB_BACKEND set: LB_OWN(wipe) is then lb_adx_wipe, say.
 */
#define LB_PASTE(owner, name) lb_##owner##_##name
#define LB_SYMBOL(owner, name) LB_PASTE(owner, name)
#define LB_OWN(name) LB_SYMBOL(LB_BACKEND, name)

#ifdef LB_BACKEND
extern const lb_backend LB_OWN(backend);
lb_sha512_blocks LB_OWN(sha512_blocks);
void LB_OWN(wipe)(void);
#endif

#endif
