// Two modular powers of 1,024 bits at once, with AVX-512 IFMA: the two halves of an RSA-2048 signature.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TWIN_LIMBS = 20, TWIN_LIMB_BITS = 52, TWIN_NUMBER_BITS = 1024 };

// Two numbers side by side, the least significant limbs first.
typedef struct {
    _Alignas(64) uint64_t limbs[TWIN_LIMBS][2];
} Twin;

typedef struct {
    Twin modulus;   // odd, and below 2^TWIN_NUMBER_BITS
    Twin r_squared; // modulo that, where Montgomery's R is 2^(TWIN_LIMBS * TWIN_LIMB_BITS)
    Twin exponent;  // below 2^TWIN_NUMBER_BITS
} TwinPower;

bool twin_power_is_supported(void);
// Raises both numbers, which must be below their moduli and stay so.
void twin_power(Twin *number, const TwinPower *power);
