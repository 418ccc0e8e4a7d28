// Has the guest's kernel charge the CPU time of each end's processes to the virtual clock: see kernel.patch.
// On any other kernel these do nothing.
#pragma once

#include <stdint.h>

#include "namespaces.h"

void meter_open(void);
// Thousandths of what each end uses from now on.
void meter_charge(const uint32_t shares[ENDS]);
// How many processes the kernel has killed for spinning since meter_open.
int64_t meter_spinners(void);
