/* A socket from every rank to every rank. */
#pragma once

#include "host.h"

enum { MAX_RANKS = 2 * MAX_GPUS };

struct ncclComm {
    char id[NCCL_UNIQUE_ID_BYTES];
    int rank, ranks, gpu;
    int listener, to[MAX_RANKS], from[MAX_RANKS];
    ncclResult_t failure;
};

/* In this order, each for all of a process's ranks before the next. */
void mesh_listen(ncclComm_t comm);
void mesh_connect(ncclComm_t comm);
void mesh_accept(ncclComm_t comm);
void mesh_close(ncclComm_t comm);

/* Between two calls of mesh_move, at most one of each for a pair of ranks. */
void mesh_send(ncclComm_t comm, int peer, const void *data, size_t bytes);
void mesh_receive(ncclComm_t comm, int peer, void *data, size_t bytes);
/* False if a peer has gone. */
bool mesh_move(void);
