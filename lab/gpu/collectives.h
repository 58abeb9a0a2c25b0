/* What the calls of one group do. */
#pragma once

#include "mesh.h"

enum kind { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, BROADCAST, SEND, RECEIVE };

struct call {
    enum kind kind;
    const float *send;
    float *receive;
    size_t count;
    int peer; /* or the root */
    ncclComm_t comm;
    CUstream stream;
};

/* A group is one collective for each rank, or sends and receives of one size. */
void perform(struct call *calls, int count);

/* What ncclGetLastError returns. */
extern const char *last_warning;
