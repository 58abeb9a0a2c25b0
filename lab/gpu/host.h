/* A stand-in for libcuda, libnccl and libnvidia-ml: one library under all three names.
 *
 * A GPU's memory is the host's, and collectives move real data between processes over local
 * sockets. It refuses the wrong context, memory out of bounds, and ranks that are out of step.
 *
 * FAKE_GPU_HOST names a folder that stands for one host. Its files are read at every use:
 *
 *   gpus      how many GPUs it has; none means that no driver is loaded
 *   memory    the free bytes of each (80 MiB)
 *   busy      the index of a GPU on which somebody else's job runs
 *   rate      the most bus bandwidth, in bytes a second, of any collective that it takes part in
 *   hang      calls whose count comes to at least this many bytes never end
 *   wrong     such calls end in a wrong value, on its last rank
 *   network   what NCCL says it uses (Socket)
 *
 * It adds `environment`, with the NCCL_ and CUDA_ variables of the last process to join a
 * communicator, and `calls`, with a line for each operation of that process's first rank.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "nvidia.h"

enum { MAX_GPUS = 16 };

FILE *host_open(const char *file, const char *mode);
double host_number(const char *file, double otherwise);
void gpu_uuid(int gpu, char *uuid, size_t room);

/* A process counts as running on a GPU from this call to its death. */
void gpu_enter(int gpu);
unsigned gpu_processes(int gpu);

/* Work is done as it is queued, but a stream looks busy for as long as that should have taken. */
struct CUstream_st {
    int gpu;
    double idle_at;
};

double now(void);
void sleep_until(double time);

/* -1 without a context. */
int current_gpu(void);
bool gpu_holds(int gpu, const void *start, size_t bytes);
