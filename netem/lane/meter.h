// Has the guest's kernel charge the CPU time of each end's processes to the virtual clock: see kernel.patch.
// On any other kernel these do nothing.
#pragma once

#include <stdint.h>

#include "namespaces.h"

void meter_open(void);
// A sample begins, in which each end pays these thousandths of the CPU time that it uses.
void meter_start(const uint32_t shares[ENDS]);
// Gives what each end has paid since, or -1 on another kernel.
void meter_stop(int64_t charged_ns[ENDS]);
// How many processes the kernel has killed for spinning since meter_open.
int64_t meter_spinners(void);
