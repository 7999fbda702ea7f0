/* --dump for Intel PT. */
#pragma once

#include "job.h"

void ipt_dump(struct job *job);
